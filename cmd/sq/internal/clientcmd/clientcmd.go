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
)

// RequestCommands returns the commands for someone with a change to land.
func RequestCommands() []*cobra.Command {
	return withClientFlags(land(), try(), status(), list(), watch(), logs(), explain(), cancel(), retry(), revert())
}

// QueueCommands returns the commands for someone who looks after a queue.
func QueueCommands() []*cobra.Command {
	return withClientFlags(health(), queues(), builds(), stats(), flakes(), quarantine(), audit(), trunk(), green(), freeze(), unfreeze(), pause(), resume(), gate(), dlq(), reload())
}

func withClientFlags(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.PersistentFlags().String("server", "", "host:port or http(s) URL of the server (default $SQ_SERVER, or "+client.DefaultServer+")")
		cmd.PersistentFlags().Bool("json", false, "print JSON")
		addCompletions(cmd)
	}
	return commands
}

// picksQueue marks the --queue of a command that works on one queue.
const picksQueue = "picks"

func withQueueFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringP("queue", "q", "", "the queue (default $SQ_QUEUE, or the one for this clone's remote)")
	_ = cmd.Flags().SetAnnotation("queue", picksQueue, nil) // it fails only for a flag that does not exist
	return cmd
}

// A call holds what one run of a command needs.
type call struct {
	gateway *client.Client
	// server is how gateway was reached.
	server client.Config
	view   view.View
	stderr io.Writer
	json   bool
	// queue is empty if it is left to the server. queueFlag is set if it comes from --queue.
	queue     string
	queueFlag bool
	args      []string
}

// run turns do into a cobra handler, as [withCall] does, and picks the queue first. A command that
// is given requests leaves that to [call.id], since an id names its own queue.
func run(do func(context.Context, *call) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return withCall(func(ctx context.Context, c *call) error {
			if worksOnQueue(cmd) && (len(args) == 0 || !takesRequests(cmd)) {
				if err := c.pickQueue(ctx); err != nil {
					return err
				}
			}
			return do(ctx, c)
		})(cmd, args)
	}
}

func worksOnQueue(cmd *cobra.Command) (marked bool) {
	if flag := cmd.Flags().Lookup("queue"); flag != nil {
		_, marked = flag.Annotations[picksQueue]
	}
	return marked
}

// withCall turns do into a cobra handler. It reads the common flags, connects to the gateway,
// and gives any error its exit code.
func withCall(do func(context.Context, *call) error) func(*cobra.Command, []string) error {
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
		queue := flags["queue"]
		if worksOnQueue(cmd) {
			queue = cmp.Or(queue, strings.TrimSpace(os.Getenv("SQ_QUEUE")))
		}
		if !utf8.ValidString(queue) {
			return errors.New("SQ_QUEUE is not valid UTF-8")
		}
		server := client.Config{Server: cmp.Or(flags["server"], os.Getenv("SQ_SERVER"), client.DefaultServer), CACert: os.Getenv("SQ_CA_CERT")}
		gateway, err := connect(server)
		if err != nil {
			return err
		}
		defer gateway.Close()

		out := screen.New(cmd.OutOrStdout())
		err = do(cmd.Context(), &call{
			gateway:   gateway,
			server:    server,
			view:      view.View{Screen: out},
			stderr:    cmd.ErrOrStderr(),
			json:      flags["json"] == "true",
			queue:     queue,
			queueFlag: flags["queue"] != "",
			args:      args,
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
