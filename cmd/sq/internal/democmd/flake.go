package democmd

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// showFlake lands a good change whose test fails at first, and shows what the queue made of that.
func (d demo) showFlake(ctx context.Context) error {
	d.heading("A flaky test")
	d.view.Print("  The test that "+branchForFlake+" adds fails whenever the printer has gone to sleep.",
		"  The queue builds the same content again, so the change is not blamed.")
	r, err := d.gateway.Land(ctx, &pb.LandRequest{Changes: []string{branchForFlake}, Actor: "demo"})
	if err == nil {
		err = d.awaitLanding(ctx, r)
	}
	if err != nil {
		return err
	}
	flakes, err := d.gateway.ListFlakes(ctx, &pb.ListFlakesRequest{})
	if err != nil {
		return err
	}
	d.heading("sq flakes")
	d.view.Flakes(flakes.GetTests())
	return nil
}
