package clientcmd

import (
	"context"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

func queues() *cobra.Command {
	cmd := &cobra.Command{Use: "queues", Short: "List the queues, with the health of each trunk", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.ListQueues(ctx, &pb.ListQueuesRequest{})
		if err != nil {
			return err
		}
		showList(c, answer.GetQueues(), c.view.Queues, "No queues.")
		return nil
	})
	return cmd
}

func builds() *cobra.Command {
	cmd := &cobra.Command{Use: "builds", Short: "List a queue's builds", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		builds, err := c.gateway.Builds(ctx, c.queue)
		if err != nil {
			return err
		}
		showList(c, builds, c.view.Builds, "No builds yet.")
		return nil
	})
	return withQueueFlag(cmd)
}

func audit() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "Check trunk's history against the recorded evidence", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		findings, err := c.gateway.Audit(ctx, &pb.AuditRequest{Queue: c.queue})
		if err != nil {
			return err
		}
		c.show(findings, func() { c.view.Audit(findings) })
		if len(findings.GetProblems()) > 0 {
			return exit.Error{Code: exit.Failed}
		}
		return nil
	})
	return withQueueFlag(cmd)
}

func pause() *cobra.Command {
	cmd := &cobra.Command{Use: "pause", Short: "Hold back a queue's landings; builds go on", Args: takes(0, 0)}
	reason := cmd.Flags().String("reason", "", "why, for those who wait")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.Pause(ctx, &pb.PauseRequest{Queue: c.queue, Reason: *reason, Actor: actor()})
		if err != nil {
			return err
		}
		c.showPause(answer, "pause", "is paused: it accepts and builds requests, and lands none until sq resume")
		return nil
	})
	return withQueueFlag(cmd)
}

func resume() *cobra.Command {
	cmd := &cobra.Command{Use: "resume", Short: "Let a paused queue land again", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.Resume(ctx, &pb.ResumeRequest{Queue: c.queue, Actor: actor()})
		if err != nil {
			return err
		}
		state := "is running"
		if answer.GetQueue().GetFreeze() != nil {
			state = "is not paused, but it is still frozen"
		}
		c.showPause(answer, "resume", state)
		return nil
	})
	return withQueueFlag(cmd)
}

func (c *call) showPause(answer *pb.PauseResponse, action, state string) {
	c.show(answer, func() {
		name := safetext.Line(answer.GetQueue().GetName())
		if answer.GetPending() {
			c.view.Printf("The order to %s %s is pending: it is recorded, and not yet in force. See: sq queues", action, name)
		} else {
			c.view.Printf("Queue %s %s.", name, state)
		}
	})
}
