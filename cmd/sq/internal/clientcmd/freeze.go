package clientcmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/services/config"
	freezes "github.com/submitqueue/submitqueue/submitqueue/freeze"
)

func freeze() *cobra.Command {
	cmd := &cobra.Command{
		Use: "freeze", Short: "Hold back every landing but hotfixes; builds go on", Args: takes(0, 0),
		Example: `  sq freeze --reason "release day"
  sq freeze --until 2h
  sq freeze --until "Mon 08:00"`,
	}
	reason := cmd.Flags().String("reason", "", "why, for those who wait")
	until := cmd.Flags().String("until", "", `when it ends by itself: 2h, 3d, a local time such as "Mon 08:00", or RFC 3339`)
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		request := &pb.FreezeRequest{Queue: c.queue, Reason: *reason, Actor: actor()}
		if cmd.Flags().Changed("until") {
			end, err := parseUntil(*until, time.Now())
			if err != nil {
				return err
			}
			request.Until = timestamppb.New(end)
		}
		answer, err := c.gateway.Freeze(ctx, request)
		if err != nil {
			return err
		}
		end := "sq unfreeze"
		if until := answer.GetQueue().GetFreeze().GetUntil(); until != nil {
			end = view.FreezeTime(until)
		}
		c.showPause(answer, "freeze", "is frozen: it accepts and builds requests, and lands only hotfixes until "+end)
		return nil
	})
	return withQueueFlag(cmd)
}

func parseUntil(text string, now time.Time) (time.Time, error) {
	if length, err := config.ParseDuration(text); err == nil {
		return now.Add(length), nil
	}
	if end, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text))); err == nil {
		return end, nil
	}
	end, err := freezes.ParseEnd(text, now)
	if err != nil {
		err = fmt.Errorf("--until: %w, or as a length of time such as 2h or 3d", err)
	}
	return end, err
}

func unfreeze() *cobra.Command {
	cmd := &cobra.Command{Use: "unfreeze", Short: "End the freeze that is in force, even a scheduled one", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.Unfreeze(ctx, &pb.UnfreezeRequest{Queue: c.queue, Actor: actor()})
		if err != nil {
			return err
		}
		state := "is not frozen"
		if answer.GetQueue().GetPause() != nil {
			state += ", but it is still paused"
		}
		if next := answer.GetQueue().GetNextFreeze(); next != nil {
			state += ". Its next scheduled freeze begins " + view.FreezeTime(next.GetAt())
		}
		c.showPause(answer, "unfreeze", state)
		return nil
	})
	return withQueueFlag(cmd)
}
