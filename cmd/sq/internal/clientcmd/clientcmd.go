// Package clientcmd holds the commands that call a running server.
package clientcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// RequestCommands returns the commands for someone with a change to land.
func RequestCommands() []*cobra.Command {
	return withClientFlags(land(), status(), list(), watch(), logs(), explain(), cancel(), retry(), revert())
}

// QueueCommands returns the commands for someone who looks after a queue.
func QueueCommands() []*cobra.Command {
	return withClientFlags(health(), queues(), builds(), flakes(), quarantine(), audit(), trunk(), green(), pause(), resume(), gate(), dlq())
}

func withClientFlags(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.PersistentFlags().String("server", "", "host:port or http(s) URL of the server (default $SQ_SERVER, or "+client.DefaultServer+")")
		cmd.PersistentFlags().Bool("json", false, "print JSON")
		addCompletions(cmd)
	}
	return commands
}

func withQueueFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringP("queue", "q", "", "the queue, if the server has several")
	return cmd
}

// A call holds what one run of a command needs.
type call struct {
	gateway *client.Client
	view    view.View
	stderr  io.Writer
	json    bool
	queue   string
	args    []string
}

// run turns do into a cobra handler. It reads the common flags, connects to the gateway,
// and gives any error its exit code.
func run(do func(context.Context, *call) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		flags := map[string]string{}
		valid := utf8.ValidString(strings.Join(args, " "))
		cmd.Flags().Visit(func(f *pflag.Flag) {
			flags[f.Name] = f.Value.String()
			valid = valid && utf8.ValidString(flags[f.Name])
		})
		if !valid {
			return errors.New("an argument is not valid UTF-8")
		}
		if err := checkQueue(cmd, args, flags["queue"]); err != nil {
			return err
		}
		gateway, err := client.New(client.Config{
			Server: cmp.Or(flags["server"], os.Getenv("SQ_SERVER"), client.DefaultServer),
			Token:  os.Getenv("SQ_TOKEN"),
			CACert: os.Getenv("SQ_CA_CERT"),
		})
		if err != nil {
			return err
		}
		defer gateway.Close()

		out := screen.New(cmd.OutOrStdout())
		err = do(cmd.Context(), &call{
			gateway: gateway,
			view:    view.View{Screen: out},
			stderr:  cmd.ErrOrStderr(),
			json:    flags["json"] == "true",
			queue:   flags["queue"],
			args:    args,
		})
		switch {
		case out.Err() != nil:
			return exit.Error{Code: exit.Failed, Err: out.Err()}
		case err != nil && cmd.Context().Err() != nil && exit.Code(err) != exit.Interrupted:
			return exit.Error{Code: exit.Interrupted}
		default:
			return gateway.Translate(err)
		}
	}
}

// checkQueue refuses a --queue that contradicts the request's id, for a command whose
// first argument is one.
func checkQueue(cmd *cobra.Command, args []string, queue string) error {
	if queue == "" || len(args) == 0 || argumentForm(cmd) != "ID" {
		return nil
	}
	if id, err := entity.ParseRequestID(args[0]); err == nil && id.Queue != "" && id.Queue != queue {
		return fmt.Errorf("%s is a request of queue %s, but --queue says %s; leave one of them out", id, id.Queue, queue)
	}
	return nil
}

// id returns the request that the first argument names.
func (c *call) id() string {
	if c.queue != "" && !strings.Contains(c.args[0], "/") {
		return c.queue + "/" + c.args[0]
	}
	return c.args[0]
}

// show prints m as JSON if that was asked for, and otherwise calls asText.
func (c *call) show(m proto.Message, asText func()) {
	if c.json {
		c.view.Print(view.JSON(m))
	} else {
		asText()
	}
}

func showList[M proto.Message](c *call, items []M, table func([]M), empty string) {
	switch {
	case c.json:
		c.view.Print(view.JSONArray(items))
	case len(items) == 0:
		c.view.Print(empty)
	default:
		table(items)
	}
}

// note tells the user something that is no part of the command's output.
func (c *call) note(format string, args ...any) {
	fmt.Fprintln(c.stderr, safetext.Line(fmt.Sprintf(format, args...)))
}

// takes accepts between least and most arguments, and answers any other number
// with the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// parent returns a command that only holds others. Left to itself, cobra would
// answer a misspelt one with help and success.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.RunE = func(*cobra.Command, []string) error {
		names := make([]string, len(children))
		for i, child := range children {
			names[i] = child.Name()
		}
		return fmt.Errorf("usage: %s %s", cmd.CommandPath(), strings.Join(names, "|"))
	}
	return cmd
}

func actor() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	// A container may run under an id that has no account.
	return cmp.Or(os.Getenv("USER"), fmt.Sprint("uid ", os.Getuid()))
}
