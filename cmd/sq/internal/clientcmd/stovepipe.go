package clientcmd

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

func green() *cobra.Command {
	cmd := &cobra.Command{
		Use: "green", Short: "Print the newest commit that stovepipe found green", Args: takes(0, 0),
		Example: `  git checkout "$(sq green --target app)"`,
	}
	target := cmd.Flags().StringP("target", "t", "", "one of the analyzer's targets (default: the whole repository)")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.Stovepipe.Green(ctx, &pb.GreenRequest{Queue: c.queue, Target: *target})
		if err != nil {
			return err
		}
		c.show(answer, func() {
			if answer.GetCommit() != "" {
				c.view.Print(safetext.Line(answer.GetCommit()))
			}
		})
		if answer.GetCommit() == "" {
			return exit.Errorf(exit.Failed, "no commit of %s has been found green yet; see: sq trunk", answer.GetQueue())
		}
		return nil
	})
	return withQueueFlag(cmd)
}

func trunk() *cobra.Command {
	cmd := &cobra.Command{Use: "trunk", Short: "Show trunk's newest commits and its culprits", Args: takes(0, 0)}
	limit := cmd.Flags().Int32P("limit", "n", 20, "how many commits or builds")
	builds := cmd.Flags().Bool("builds", false, "list stovepipe's builds")
	log := cmd.Flags().Int64("log", 0, "print the output of this build")
	cmd.MarkFlagsMutuallyExclusive("builds", "log")
	cmd.MarkFlagsMutuallyExclusive("limit", "log")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		if *limit < 1 {
			return errors.New("--limit must be 1 or more")
		}
		if cmd.Flags().Changed("log") {
			output, err := c.gateway.OpenTrunkLog(ctx, &pb.TrunkLogsRequest{Queue: c.queue, Build: *log})
			if err != nil {
				return err
			}
			return c.printLog(output, false)
		}
		answer, err := c.gateway.Stovepipe.Trunk(ctx, &pb.TrunkRequest{Queue: c.queue, Limit: *limit})
		switch {
		case err != nil:
		case *builds:
			showList(c, answer.GetBuilds(), c.view.TrunkBuilds, "No builds yet.")
		default:
			c.show(answer, func() { c.view.Trunk(answer) })
		}
		return err
	})
	return withQueueFlag(cmd)
}

func revert() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revert ID|COMMIT", Short: "Submit the revert of a request or a trunk commit", Args: takes(1, 1),
		Long: `Submit the revert of a landed request or of a trunk commit, at high priority. It is
built like any other request. A merge is reverted against its first parent. If a
request landed the commit, everything that it landed is reverted. Seven or more
hexadecimal digits are taken for a commit.`,
	}
	hotfix := cmd.Flags().Bool("hotfix", false, "make the revert a hotfix, so that it passes a freeze")
	wait := waitFlag(cmd)
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		request := &pb.RevertRequest{Hotfix: *hotfix, Actor: actor()}
		if err := c.nameReverted(ctx, request); err != nil {
			return err
		}
		r, err := c.gateway.Revert(ctx, request)
		if err != nil {
			return err
		}
		return c.submitted(ctx, wait, r)
	})
	return withQueueFlag(cmd)
}

var commitID = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)

// nameReverted sets the commit or the request that the argument names, and its queue.
func (c *call) nameReverted(ctx context.Context, request *pb.RevertRequest) error {
	if commitID.MatchString(c.args[0]) {
		err := c.pickQueue(ctx)
		request.Queue, request.Commit = c.queue, c.args[0]
		return err
	}
	r, err := c.request(ctx, c.args[0])
	if err = c.gateway.Translate(err); err != nil && exit.Code(err) == exit.Usage {
		return fmt.Errorf("%w; to name a commit, give 7 to 40 of its hexadecimal digits", err)
	} else if err != nil {
		return err
	}
	id, err := entity.ParseRequestID(r.GetId())
	request.Queue, request.Request = id.Queue, id.Number
	return err
}
