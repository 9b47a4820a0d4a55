package clientcmd

import (
	"context"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

func gate() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "gate",
		Short: "Stop and start one stage of the pipeline",
		Long: `A closed gate stops a consumer group, named <service>-<stage>, for one queue or
for all. Its messages wait in order, and none is lost.`,
		Example: `  sq gate close runway-merge --partition main --reason "the remote is being moved"
  sq gate open runway-merge --partition main`,
	}, gateClose(), gateOpen(), gateList())
}

func gateClose() *cobra.Command {
	cmd := &cobra.Command{Use: "close GROUP", Short: "Stop a consumer group", Args: takes(1, 1)}
	partition := partitionFlag(cmd)
	reason := cmd.Flags().String("reason", "", "why, for those who wait")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.CloseGate(ctx, &pb.CloseGateRequest{Group: c.args[0], Partition: *partition, Reason: *reason, Actor: actor()})
		if err != nil {
			return err
		}
		c.showGate("Closed", answer.GetGate())
		return nil
	})
	return cmd
}

func gateOpen() *cobra.Command {
	cmd := &cobra.Command{Use: "open GROUP", Short: "Start a consumer group again", Args: takes(1, 1)}
	partition := partitionFlag(cmd)
	reason := cmd.Flags().String("reason", "", "why, for the record")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.OpenGate(ctx, &pb.OpenGateRequest{Group: c.args[0], Partition: *partition, Reason: *reason, Actor: actor()})
		if err != nil {
			return err
		}
		c.showGate("Opened", answer.GetGate())
		if *partition != "" {
			return nil
		}
		// A gate on one queue is a gate of its own, and outlasts the one on all.
		left, err := c.gateway.ListGates(ctx, &pb.ListGatesRequest{})
		for _, g := range left.GetGates() {
			if g.GetGroup() == c.args[0] && g.GetPartition() != "" {
				c.note("It is still closed for queue %s. To open that too: sq gate open %s --partition %[1]s", g.GetPartition(), g.GetGroup())
			}
		}
		return err
	})
	return cmd
}

func gateList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the closed gates and the messages parked at them", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.ListGates(ctx, &pb.ListGatesRequest{})
		if err != nil {
			return err
		}
		c.show(answer, func() { c.view.Gates(answer) })
		return nil
	})
	return cmd
}

func partitionFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("partition", "", "a queue's name (default: all queues)")
}

func (c *call) showGate(verb string, g *pb.Gate) {
	c.show(g, func() {
		scope := "all queues"
		if g.GetPartition() != "" {
			scope = "queue " + g.GetPartition()
		}
		c.view.Print(safetext.Line(verb + " the " + g.GetBackend() + " gate on " + g.GetGroup() + " for " + scope + "."))
	})
}
