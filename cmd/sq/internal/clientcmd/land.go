package clientcmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
)

func land() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "land [CHANGE...]",
		Short: "Submit a change, or a stack that lands whole",
		Long: `Submit one request. A change is a branch on the remote, a pull request's number
or URL, a revision such as D123, or a pinned URI. Several changes, lowest first,
form a stack that lands whole or not at all. With none, the current branch is
submitted. In a clone, a branch that differs from the local one of its name is
refused.`,
		Example: `  sq land --wait
  sq land fix-login --strategy squash --message "Fix the login form"
  sq land add-api use-api`,
	}
	request, wait := &pb.LandRequest{}, waitFlag(cmd)
	cmd.Flags().StringVar(&request.Strategy, "strategy", "", "rebase, squash or merge (default: the queue's)")
	cmd.Flags().Int32Var(&request.Priority, "priority", 0, "a higher priority goes first")
	cmd.Flags().StringVarP(&request.Message, "message", "m", "", "the message of the squashed or merge commit")
	cmd.Flags().StringVar(&request.IdempotencyKey, "idempotency-key", "", "repeating the command with this key returns the same request")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		request.Queue, request.Changes, request.Actor = c.queue, c.args, actor()
		request.IdempotencyKey = cmp.Or(request.IdempotencyKey, rand.Text())
		request.PriorityGiven = cmd.Flags().Changed("priority")
		if len(c.args) == 0 {
			branch, head, err := currentBranch(ctx)
			if err != nil {
				return err
			}
			request.Changes, request.ExpectedHeads = []string{branch}, map[string]string{branch: head}
		} else {
			request.ExpectedHeads = localHeads(ctx, c.args)
		}
		r, err := c.gateway.Land(ctx, request)
		if err != nil && ctx.Err() != nil {
			return exit.Errorf(exit.Interrupted, "interrupted before the server answered; sq list shows whether it took the request")
		} else if err != nil {
			return err
		}
		return c.submitted(ctx, r, *wait)
	})
	return withQueueFlag(cmd)
}

func retry() *cobra.Command {
	cmd := &cobra.Command{Use: "retry ID", Short: "Submit the commits of a request that did not land again", Args: takes(1, 1)}
	wait := waitFlag(cmd)
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		r, err := c.gateway.Retry(ctx, &pb.RetryRequest{Id: c.id(), Actor: actor()})
		if err != nil {
			return err
		}
		return c.submitted(ctx, r, *wait)
	})
	return withQueueFlag(cmd)
}

func (c *call) submitted(ctx context.Context, r *pb.Request, wait bool) error {
	if wait {
		return c.wait(ctx, r)
	}
	c.show(r, func() {
		c.view.Request(r)
		if c.view.Terminal() && !client.Ended(r) {
			c.view.Hint("Follow it", "sq status "+r.GetId()+" --wait")
		}
	})
	return nil
}

func cancel() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel ID", Short: "Withdraw a request", Args: takes(1, 1)}
	reason := cmd.Flags().String("reason", "", "why, for the record")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.Cancel(ctx, &pb.CancelRequest{Id: c.id(), Reason: *reason, Actor: actor()})
		if err != nil {
			return err
		}
		r := answer.GetRequest()
		c.show(r, func() { c.view.Request(r) })
		switch answer.GetVerdict() {
		case "too_late":
			return exit.Errorf(exit.Failed, "too late to cancel %s: its status is %s", r.GetId(), r.GetStatus())
		case "pending":
			c.note("The cancel is pending: it is recorded, and has no answer yet. See: sq status %s --wait", r.GetId())
		case "cancelled":
			if !strings.Contains(r.GetReason(), *reason) {
				c.note("%s had been cancelled already, so this --reason is not recorded.", r.GetId())
			}
		}
		return nil
	})
	return withQueueFlag(cmd)
}
