package clientcmd

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
)

// completeWithin is as long as a shell may seem to hang.
const completeWithin = 3 * time.Second

// addCompletions goes by the names of a command's flags and first argument, so
// that a new command needs nothing here.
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
		case len(args) == 0 && form == "ID" && cmd.Name() != "retry": // which wants one that has ended
			return fromServer(activeRequests)(cmd, args, prefix)
		case len(args) == 0 && form == "GROUP":
			return offer(prefix, slices.Concat(groups(gateway.Stages), groups(orchestrator.Stages), groups(runway.Stages), groups(stovepipe.Stages)))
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

// fromServer offers nothing if the server cannot be asked: a shell has nowhere to
// show an error.
func fromServer(ask func(context.Context, *call) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		var words []string
		_ = run(func(ctx context.Context, c *call) error {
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
			offered = append(offered, screen.Line(word))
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
			ids = append(ids, r.GetId())
		}
	}
	return ids
}

func groups[D pipeline.Deps](stages []pipeline.Stage[D]) (names []string) {
	var deps D
	for _, stage := range stages {
		names = append(names, pipeline.Group(deps.Runtime().Service, stage.Key))
	}
	return names
}
