package clientcmd

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// tailLines is how much of a failed build's log a rejection shows.
const tailLines = 15

// waitFlags say whether a command waits for its requests to end, and for how long at most.
type waitFlags struct {
	wait    bool
	timeout timeout
}

// A timeout is a flag's duration, which must be above zero.
type timeout time.Duration

func (t *timeout) Type() string { return "duration" }

func (t *timeout) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (t *timeout) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("give a time above zero, such as 90s or 30m")
	}
	*t = timeout(d)
	return nil
}

func waitFlag(cmd *cobra.Command) *waitFlags {
	w := &waitFlags{}
	cmd.Flags().BoolVarP(&w.wait, "wait", "w", false, "follow the request to its end, and exit 0 only if it lands")
	cmd.Flags().Var(&w.timeout, "timeout", "wait no longer than this, and then exit 124; it implies --wait")
	return w
}

func (w *waitFlags) wanted() bool { return w.wait || w.timeout > 0 }

// wait follows each request to its end, and reports that.
func (c *call) wait(ctx context.Context, flags *waitFlags, requests ...*pb.Request) error {
	if flags.timeout > 0 {
		// A deadline would be passed on to the server, which might then end the stream first.
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx)
		defer stop(nil)
		defer time.AfterFunc(time.Duration(flags.timeout), func() { stop(errTimedOut) }).Stop()
	}
	failures := []error{nil}
	for _, r := range requests {
		failures = append(failures, c.waitFor(ctx, r))
	}
	return c.worstOf(failures)
}

var errTimedOut = errors.New("timed out")

func (c *call) waitFor(ctx context.Context, r *pb.Request) error {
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
		c.view.Extent(r)
		c.showFailure(ctx, r)
	})
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errTimedOut):
		return exit.Errorf(exit.TimedOut, "timed out, but %s is still running; see: sq status %[1]s --wait, or: sq cancel %[1]s", r.GetId())
	case err != nil && ctx.Err() != nil:
		return exit.Errorf(exit.Interrupted, "stopped waiting, but %s is still running; see: sq status %[1]s --wait, or: sq cancel %[1]s", r.GetId())
	case err != nil:
		err = c.gateway.Translate(err)
		return exit.Errorf(exit.Code(err), "%w (%s is not cancelled; see: sq status %[2]s --wait)", err, r.GetId())
	case entity.Status(r.GetStatus()) != entity.Landed && entity.Status(r.GetStatus()) != entity.Passed:
		return exit.Error{Code: exit.Failed}
	default:
		return nil
	}
}

// showFailure quotes the end of the build that r was rejected for or failed in, if any.
// That has been reported already, so a log that cannot be read is not an error.
func (c *call) showFailure(ctx context.Context, r *pb.Request) {
	if status := entity.Status(r.GetStatus()); status != entity.Rejected && status != entity.Failed || r.GetBuild() == 0 {
		return
	}
	build, lines, err := c.gateway.Tail(ctx, r.GetId(), tailLines)
	if err == nil && entity.BuildStatus(build.GetStatus()) != entity.BuildFailed {
		return
	}
	c.view.Excerpt("  ", lines)
	c.view.Hint("The whole log", cmp.Or(build.GetUrl(), "sq logs "+r.GetId()))
}
