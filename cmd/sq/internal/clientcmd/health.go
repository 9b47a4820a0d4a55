package clientcmd

import (
	"context"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
)

func health() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Say whether the fleet is well, and which node is not",
		Long:  "Prints each check as ok, watch or bad, and then the nodes. Exits 1 if a check is bad.",
		Args:  takes(0, 0),
	}
	stages := cmd.Flags().Bool("stages", false, "also print each stage's backlog and flow")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.Health(ctx, &pb.HealthRequest{})
		if err != nil {
			return err
		}
		c.show(answer, func() {
			c.view.Health(answer)
			if *stages {
				c.view.Stages(answer.GetStages())
			}
		})
		if answer.GetVerdict() == "bad" {
			return exit.Error{Code: exit.Failed}
		}
		return nil
	})
	return cmd
}
