package clientcmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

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
  sq land add-api use-api
  sq land --dry-run`,
	}
	request, wait := &pb.LandRequest{}, waitFlag(cmd)
	cmd.Flags().StringVar(&request.Strategy, "strategy", "", "rebase, squash or merge (default: the queue's)")
	cmd.Flags().Int32Var(&request.Priority, "priority", 0, "a higher priority goes first; this also changes an active request")
	hotfix := cmd.Flags().Bool("hotfix", false, "go first, take a worker at once, and pass a freeze; this also changes an active request")
	cmd.Flags().StringVarP(&request.Message, "message", "m", "", "the message of the squashed or merge commit")
	cmd.Flags().StringVar(&request.IdempotencyKey, "idempotency-key", "", "repeating the command with this key returns the same request")
	dryRun := cmd.Flags().BoolP("dry-run", "n", false, "show what would land, where, and any obstacle; submit nothing")
	cmd.RunE = run(func(ctx context.Context, c *call) (err error) {
		if *dryRun && wait.wanted() {
			return errors.New("--dry-run makes no request to wait for; to build a change and land nothing, use sq try")
		}
		request.Queue, request.Actor = c.queue, actor()
		request.IdempotencyKey = cmp.Or(request.IdempotencyKey, rand.Text())
		request.PriorityGiven = cmd.Flags().Changed("priority")
		if cmd.Flags().Changed("hotfix") {
			request.Hotfix = hotfix
		}
		if request.Changes, request.ExpectedHeads, err = c.changes(ctx); err != nil {
			return err
		}
		if *dryRun {
			return c.preview(ctx, request)
		}
		r, err := c.gateway.Land(ctx, request)
		if err != nil {
			return unanswered(ctx, err)
		}
		return c.submitted(ctx, wait, r)
	})
	return withQueueFlag(cmd)
}

// changes returns those that the arguments name, or else the current branch, with the commits
// at which the user has them.
func (c *call) changes(ctx context.Context) (names []string, heads map[string]string, _ error) {
	if len(c.args) > 0 {
		return c.args, localHeads(ctx, c.args), nil
	}
	branch, head, err := currentBranch(ctx)
	return []string{branch}, map[string]string{branch: head}, err
}

// unanswered returns the error of a call that may have made a request all the same.
func unanswered(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return exit.Errorf(exit.Interrupted, "interrupted before the server answered; sq list shows whether it took the request")
	}
	return err
}

// preview shows what a call to land would do. It fails if the request would not land.
func (c *call) preview(ctx context.Context, request *pb.LandRequest) error {
	answer, err := c.gateway.Preview(ctx, request)
	if err != nil {
		return err
	}
	c.show(answer, func() { c.view.Preview(answer) })
	if slices.ContainsFunc(answer.GetObstacles(), (*pb.Obstacle).GetFatal) {
		return exit.Error{Code: exit.Failed}
	}
	return nil
}

func try() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try [CHANGE...]",
		Short: "Build a change on trunk, and land nothing",
		Long: `Build a change once, on top of trunk as it is, and land nothing. Changes are named
as for sq land. A try needs no review, unless it comes from a fork. It has an id
like any request, and ends as passed or failed.`,
		Example: `  sq try --wait
  sq try '#42' --wait --timeout 30m`,
	}
	request, wait := &pb.TryRequest{}, waitFlag(cmd)
	cmd.Flag("wait").Usage = "follow the try to its end, and exit 0 only if it passes"
	cmd.Flags().StringVar(&request.Strategy, "strategy", "", "rebase, squash or merge (default: the queue's)")
	cmd.RunE = run(func(ctx context.Context, c *call) (err error) {
		request.Queue, request.Actor, request.IdempotencyKey = c.queue, actor(), rand.Text()
		if request.Changes, request.ExpectedHeads, err = c.changes(ctx); err != nil {
			return err
		}
		r, err := c.gateway.Try(ctx, request)
		if err != nil {
			return unanswered(ctx, err)
		}
		return c.submitted(ctx, wait, r)
	})
	return withQueueFlag(cmd)
}

func retry() *cobra.Command {
	cmd := &cobra.Command{Use: "retry ID...", Short: "Submit the commits of requests that did not land again", Args: takes(1, math.MaxInt)}
	wait := waitFlag(cmd)
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		var retries []*pb.Request
		refused := c.eachRequest(ctx, func(id string) error {
			r, err := c.gateway.Retry(ctx, &pb.RetryRequest{Id: id, Actor: actor()})
			if err == nil {
				retries = append(retries, r)
			}
			return err
		})
		return c.worstOf([]error{c.submitted(ctx, wait, retries...), refused})
	})
	return withQueueFlag(cmd)
}

// countWithin is how long a command that does not wait gives the queue to count a request's commits.
const countWithin = 3 * time.Second

// submitted reports the requests that a command has made, or waits for them.
func (c *call) submitted(ctx context.Context, wait *waitFlags, requests ...*pb.Request) error {
	if wait.wanted() {
		return c.wait(ctx, wait, requests...)
	}
	ctx, cancel := context.WithTimeout(ctx, countWithin)
	defer cancel()
	for _, r := range requests {
		c.show(r, func() {
			c.view.Request(r)
			queues, _ := c.gateway.ListQueues(ctx, &pb.ListQueuesRequest{}) // The request has been made, whatever this says.
			c.view.Taken(c.gateway.Checked(ctx, r))
			c.view.Held(r, queues.GetQueues())
			if c.view.Terminal() && !client.Ended(r) {
				c.view.Hint("Follow it", "sq status "+r.GetId()+" --wait")
			}
		})
	}
	return nil
}

func cancel() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel ID...", Short: "Withdraw requests", Args: takes(1, math.MaxInt)}
	reason := cmd.Flags().String("reason", "", "why, for the record")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		return c.eachRequest(ctx, func(id string) error { return c.cancel(ctx, id, *reason) })
	})
	return withQueueFlag(cmd)
}

func (c *call) cancel(ctx context.Context, id, reason string) error {
	answer, err := c.gateway.Cancel(ctx, &pb.CancelRequest{Id: id, Reason: reason, Actor: actor()})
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
		if !strings.Contains(r.GetReason(), reason) {
			c.note("%s had been cancelled already, so this --reason is not recorded.", r.GetId())
		}
	}
	return nil
}
