package clientcmd

import (
	"context"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

func status() *cobra.Command {
	cmd := &cobra.Command{Use: "status ID", Short: "Show where a request stands", Args: takes(1, 1)}
	wait := waitFlag(cmd)
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		r, err := c.request(ctx, c.args[0])
		if err != nil {
			return err
		}
		if wait.wanted() {
			return c.wait(ctx, wait, r)
		}
		c.show(r, func() {
			c.view.Request(r)
			c.view.Details(r)
		})
		return nil
	})
	return withQueueFlag(cmd)
}

func explain() *cobra.Command {
	cmd := &cobra.Command{Use: "explain ID", Short: "Say what a request waits for, or why it ended", Args: takes(1, 1)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		id, err := c.id(ctx, c.args[0])
		if err != nil {
			return err
		}
		explanation, err := c.gateway.Explain(ctx, &pb.ExplainRequest{Id: id})
		if err != nil {
			return err
		}
		c.show(explanation, func() { c.view.Explanation(explanation) })
		return nil
	})
	return withQueueFlag(cmd)
}

func list() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the active requests", Args: takes(0, 0)}
	all := cmd.Flags().BoolP("all", "a", false, "include requests that have ended")
	author := cmd.Flags().String("author", "", "only those whose submitter, or a commit's author, has this in their name or address")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		requests, err := c.gateway.Requests(ctx, c.queue, *all, *author)
		if err != nil {
			return err
		}
		var by string
		if *author != "" {
			by = " by " + safetext.Line(*author)
		}
		empty := "No active requests" + by + "; --all shows those that have ended."
		if *all {
			empty = "No requests" + by + " yet."
		}
		showList(c, requests, c.view.Requests, empty)
		return nil
	})
	return withQueueFlag(cmd)
}
