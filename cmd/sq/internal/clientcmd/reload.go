package clientcmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
)

func reload() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have every node read its config again",
		Long: `Has every node read its config file and its secrets again, with no restart.
Exits 2, and changes nothing, if a node refuses its file. Exits 1 if a node was not
reached, or if the nodes are left with different configs.`,
		Args: takes(0, 0),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would change, and change nothing")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.Config.Reload(ctx, &pb.ReloadRequest{DryRun: *dryRun})
		if err != nil {
			return err
		}
		c.show(answer, func() { c.view.Reload(answer.GetNodes()) })
		return reloadFailure(answer.GetNodes())
	})
	return cmd
}

func reloadFailure(nodes []*pb.NodeReload) error {
	first := func(outcome string) *pb.NodeReload {
		if i := slices.IndexFunc(nodes, func(n *pb.NodeReload) bool { return n.GetOutcome() == outcome }); i >= 0 {
			return nodes[i]
		}
		return nil
	}
	refused, reloaded, unreachable := first("refused"), first("reloaded"), first("unreachable")
	switch {
	case refused != nil && reloaded == nil:
		return exit.Errorf(exit.Usage, "nothing was reloaded: %s", refused.GetReason())
	case refused != nil:
		return exit.Errorf(exit.Failed, "only some nodes were reloaded: %s", refused.GetReason())
	case unreachable != nil:
		return exit.Errorf(exit.Failed, "%s was not reached: %s", unreachable.GetId(), unreachable.GetReason())
	case reloaded != nil && slices.ContainsFunc(nodes, func(n *pb.NodeReload) bool { return n.GetConfig() != reloaded.GetConfig() }):
		return exit.Errorf(exit.Failed, "the nodes have read different files; give them all the same one, and reload again")
	}
	return nil
}
