package clientcmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
)

func flakes() *cobra.Command {
	cmd := &cobra.Command{Use: "flakes", Short: "List the flaky tests, the costliest first", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.ListFlakes(ctx, &pb.ListFlakesRequest{Queue: c.queue})
		if err != nil {
			return err
		}
		showList(c, answer.GetTests(), c.view.Flakes, "No test has been seen to flake. Tests are known by name if sq.yaml has build.reports.")
		return nil
	})
	return withQueueFlag(cmd)
}

func quarantine() *cobra.Command {
	return parent(&cobra.Command{Use: "quarantine", Short: "Choose the tests whose failures sq test excuses"}, quarantineAdd(), quarantineRemove(), quarantineList())
}

func quarantineAdd() *cobra.Command {
	cmd := &cobra.Command{Use: "add TEST", Short: "Put a test, named <classname>.<name>, in quarantine", Args: takes(1, 1)}
	reason := cmd.Flags().String("reason", "", "why, such as a link to the bug")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		q, err := c.gateway.AddQuarantine(ctx, &pb.AddQuarantineRequest{Queue: c.queue, Test: c.args[0], Reason: *reason, Actor: actor()})
		if err != nil {
			return err
		}
		c.show(q, func() {
			c.view.Printf("%s is in quarantine. It still runs, and sq test excuses its failures in builds that start from now on.", safetext.Line(q.GetTest()))
			warnOfUnknownTest(ctx, c, q.GetTest())
		})
		return nil
	})
	return withQueueFlag(cmd)
}

// warnOfUnknownTest says if a name is not that of a flaky test, since it may be misspelled. The
// queue keeps no list of all tests, so it cannot refuse the name.
func warnOfUnknownTest(ctx context.Context, c *call, name string) {
	answer, err := c.gateway.ListFlakes(ctx, &pb.ListFlakesRequest{Queue: c.queue})
	if err != nil || slices.ContainsFunc(answer.GetTests(), func(t *pb.FlakyTest) bool { return t.GetTest() == name }) {
		return
	}
	c.view.Print("No test of that name has been seen to flake. Check that it is exactly as sq explain shows it, letter case included.")
}

func quarantineRemove() *cobra.Command {
	cmd := &cobra.Command{Use: "remove TEST", Short: "End a test's quarantine", Args: takes(1, 1)}
	reason := cmd.Flags().String("reason", "", "why, for the record")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		q, err := c.gateway.RemoveQuarantine(ctx, &pb.RemoveQuarantineRequest{Queue: c.queue, Test: c.args[0], Reason: *reason, Actor: actor()})
		if err != nil {
			return err
		}
		c.show(q, func() {
			c.view.Printf("%s is out of quarantine, and its failures count again. Pending requests that have passed are built again.", safetext.Line(q.GetTest()))
		})
		return nil
	})
	return withQueueFlag(cmd)
}

func quarantineList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tests in quarantine, and say which have become steady", Args: takes(0, 0)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		answer, err := c.gateway.ListQuarantine(ctx, &pb.ListQuarantineRequest{Queue: c.queue})
		if err != nil {
			return err
		}
		showList(c, answer.GetTests(), c.view.Quarantine, "No test is in quarantine.")
		return nil
	})
	return withQueueFlag(cmd)
}
