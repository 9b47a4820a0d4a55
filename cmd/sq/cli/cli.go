// Package cli assembles the sq command from its subcommands. It is apart from package
// main so that tests can run the command. It is not an API for other programs.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/clientcmd"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/democmd"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/servercmd"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/simcmd"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/platform/version"
)

// Main runs sq and returns the status to exit with. The first SIGINT or SIGTERM
// cancels the command's context, and a second one ends the process.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := newRoot()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err != nil && err.Error() != "" {
		fmt.Fprintln(os.Stderr, "sq:", safetext.Line(err.Error()))
	}
	return exit.Code(err)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "sq",
		Short: "A speculative merge queue",
		Long: `SubmitQueue builds changes against the trunk they will meet, many at once,
and lands those that pass. To see it work, run: sq demo`,
		Args:                       knownCommand,
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	// Without this, cobra would take the command in "sq --json list" for a value.
	asJSON := root.Flags().Bool("json", false, "print JSON, where the command can")
	showVersion := root.Flags().BoolP("version", "v", false, "print the version")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *asJSON:
			return errors.New("--json needs a command, as in: sq version --json")
		case *showVersion:
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "sq version", version.String())
			return err
		default:
			return cmd.Help()
		}
	}
	addGroup(root, "Start here", []*cobra.Command{democmd.Command()})
	addGroup(root, "Requests", clientcmd.RequestCommands())
	addGroup(root, "Queues", clientcmd.QueueCommands())
	addGroup(root, "People", clientcmd.PeopleCommands())
	addGroup(root, "Inside a build", []*cobra.Command{clientcmd.TestCommand()})
	addGroup(root, "Server", servercmd.Commands())
	addGroup(root, "Planning", []*cobra.Command{simcmd.Command()})
	root.AddCommand(versionCommand(), schemaCommand())
	addCompletion(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// knownCommand stands in for cobra's own check, whose answer takes several lines.
func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %q; see sq --help", args[0])
}
