package clientcmd

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

func dlq() *cobra.Command {
	return parent(&cobra.Command{Use: "dlq", Short: "Show and replay the messages that a stage gave up on"}, dlqList(), dlqReplay())
}

func dlqList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the dead letters", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		letters, err := c.gateway.DeadLetters(ctx)
		if err != nil {
			return err
		}
		showList(c, letters, c.view.DeadLetters, "No dead letters.")
		return nil
	})
	return cmd
}

func dlqReplay() *cobra.Command {
	cmd := &cobra.Command{Use: "replay ID...", Short: "Hand dead letters to their stages again", Args: takes(1, math.MaxInt)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		replays := make([]*pb.ReplayDeadLetterRequest, len(c.args))
		for i, arg := range c.args {
			id, err := strconv.ParseInt(arg, 10, 64)
			if err != nil {
				return fmt.Errorf("%q is not a dead letter's id; sq dlq list shows them", arg)
			}
			replays[i] = &pb.ReplayDeadLetterRequest{Id: id, Actor: actor()}
		}
		for _, replay := range replays {
			if _, err := c.gateway.ReplayDeadLetter(ctx, replay); err != nil {
				return err
			}
			c.show(replay, func() { c.view.Printf("Replayed dead letter %d.", replay.GetId()) })
		}
		return nil
	})
	return cmd
}
