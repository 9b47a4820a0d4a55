package clientcmd

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// completeWithin limits how long the shell waits for the server.
const completeWithin = 3 * time.Second

// addCompletions sets up shell completion for a command. It chooses by the names of the
// command's flags and first argument, so a new command needs no code here.
func addCompletions(cmd *cobra.Command) {
	for name, complete := range map[string]cobra.CompletionFunc{
		"queue":     fromServer(queueNames),
		"partition": fromServer(queueNames),
		"strategy":  cobra.FixedCompletions([]string{"rebase", "squash", "merge"}, cobra.ShellCompDirectiveNoFileComp),
	} {
		_ = cmd.RegisterFlagCompletionFunc(name, complete) // it fails if the command has no such flag
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		switch form := argumentForm(cmd); {
		case cmd.Name() == "cancel" || len(args) == 0 && form == "ID": // retry and revert want one that has ended
			return fromServer(activeRequests)(cmd, args, prefix)
		case len(args) == 0 && form == "GROUP":
			return offer(prefix, wiring.Groups())
		}
		return offer(prefix, nil)
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

// argumentForm returns what a command's usage calls its arguments, such as ID.
func argumentForm(cmd *cobra.Command) string {
	_, form, _ := strings.Cut(cmd.Use, " ")
	return strings.Trim(form, "[]")
}

// takesRequests reports whether a command's arguments may name requests.
func takesRequests(cmd *cobra.Command) bool { return strings.HasPrefix(argumentForm(cmd), "ID") }

// fromServer offers nothing if the server cannot be asked: a shell has nowhere to
// show an error.
func fromServer(ask func(context.Context, *call) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		var words []string
		_ = withCall(func(ctx context.Context, c *call) error {
			ctx, cancel := context.WithTimeout(ctx, completeWithin)
			defer cancel()
			words = ask(ctx, c)
			return nil
		})(cmd, args)
		return offer(prefix, words)
	}
}

func offer(prefix string, words []string) (offered []string, _ cobra.ShellCompDirective) {
	for _, word := range words {
		if strings.HasPrefix(word, prefix) {
			offered = append(offered, safetext.Line(word))
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

func queueNames(ctx context.Context, c *call) (names []string) {
	answer, _ := c.gateway.ListQueues(ctx, &pb.ListQueuesRequest{})
	for _, q := range answer.GetQueues() {
		names = append(names, q.GetName())
	}
	return names
}

func activeRequests(ctx context.Context, c *call) (ids []string) {
	queues := []string{c.queue}
	if c.queue == "" {
		queues = queueNames(ctx, c)
	}
	for _, queue := range queues {
		page, _ := c.gateway.List(ctx, &pb.ListRequest{Queue: queue})
		for _, r := range page.GetRequests() {
			if !slices.Contains(c.args, r.GetId()) {
				ids = append(ids, r.GetId())
			}
		}
	}
	return ids
}
