package clientcmd

import (
	"context"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

func status() *cobra.Command {
	cmd := &cobra.Command{Use: "status ID", Short: "Show where a request stands", Args: takes(1, 1)}
	wait := waitFlag(cmd)
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		r, err := c.gateway.Get(ctx, &pb.GetRequest{Id: c.id()})
		if err != nil {
			return err
		}
		if *wait {
			return c.wait(ctx, r)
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
		explanation, err := c.gateway.Explain(ctx, &pb.ExplainRequest{Id: c.id()})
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
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		requests, err := c.gateway.Requests(ctx, c.queue, *all)
		if err != nil {
			return err
		}
		empty := "No active requests; --all shows those that have ended."
		if *all {
			empty = "No requests yet."
		}
		showList(c, requests, c.view.Requests, empty)
		return nil
	})
	return withQueueFlag(cmd)
}
