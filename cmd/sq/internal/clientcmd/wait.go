package clientcmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// tailLines is how much of a failed build's log a rejection shows.
const tailLines = 15

func waitFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("wait", "w", false, "follow the request to its end, and exit 0 only if it lands")
}

// wait follows r to its end and reports that.
func (c *call) wait(ctx context.Context, r *pb.Request) error {
	tracker := c.view.Tracker()
	if !c.json {
		tracker.Update(r)
	}
	var err error
	if !client.Ended(r) {
		err = c.follow(ctx, r.GetId(), tracker, tracker.Summaries, func(next *pb.Request) bool {
			// The stream starts with the request's past.
			newer := next.GetVersion() > r.GetVersion()
			if newer {
				r = next
			}
			return newer
		})
	}

	// Even a wait that was cut short gives a script the request's id.
	c.show(r, func() {
		if c.view.Terminal() {
			c.view.Request(r)
		}
		c.showFailure(ctx, r)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return exit.Errorf(exit.Interrupted, "stopped waiting, but %s is still running; see: sq status %[1]s --wait, or: sq cancel %[1]s", r.GetId())
	case err != nil:
		err = c.gateway.Translate(err)
		return exit.Errorf(exit.Code(err), "%w (%s is not cancelled; see: sq status %[2]s --wait)", err, r.GetId())
	case entity.Status(r.GetStatus()) != entity.Landed:
		return exit.Error{Code: exit.Failed}
	default:
		return nil
	}
}

// showFailure quotes the end of the build that r was rejected for, if any. The
// rejection has been reported already, so a log that cannot be read is not an error.
func (c *call) showFailure(ctx context.Context, r *pb.Request) {
	if entity.Status(r.GetStatus()) != entity.Rejected || r.GetBuild() == 0 {
		return
	}
	build, lines, err := c.gateway.Tail(ctx, r.GetId(), tailLines)
	if err == nil && entity.BuildStatus(build.GetStatus()) != entity.BuildFailed {
		return
	}
	c.view.Excerpt("  ", lines)
	c.view.Hint("The whole log", cmp.Or(build.GetUrl(), "sq logs "+r.GetId()))
}
