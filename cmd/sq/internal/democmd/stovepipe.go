package democmd

import (
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// showStovepipe lands a change that fails only the slow suite, and shows stovepipe
// finding it and having it reverted.
func (d demo) showStovepipe(ctx context.Context) error {
	d.heading("After landing")
	d.view.Print("  Stovepipe runs a slower suite on trunk, which " + branchForStovepipe + " is about to break.")
	if _, err := d.awaitTrunk(ctx, func(t *pb.TrunkResponse) bool { return t.GetGreen() != "" }); err != nil {
		return err
	}
	r, err := d.gateway.Land(ctx, &pb.LandRequest{Changes: []string{branchForStovepipe}, Actor: "demo"})
	if err == nil {
		err = d.awaitLanding(ctx, r)
	}
	if err != nil {
		return err
	}
	t, err := d.awaitTrunk(ctx, func(t *pb.TrunkResponse) bool { return len(t.GetCulprits()) > 0 && t.Culprits[0].GetRevert() != nil })
	if err != nil {
		return err
	}
	culprit := t.Culprits[0]
	d.view.Printf("  Trunk is red, and the culprit is %s.", view.Short(culprit.GetCommit().GetCommit()))
	if err := d.awaitLanding(ctx, culprit.GetRevert()); err != nil {
		return err
	}
	if t, err = d.awaitTrunk(ctx, func(t *pb.TrunkResponse) bool { return t.GetHealth() == "green" && t.GetPromoted() == t.GetGreen() }); err != nil {
		return err
	}
	d.heading("sq trunk -n 3")
	d.view.Trunk(t)
	return nil
}

func (d demo) awaitLanding(ctx context.Context, r *pb.Request) error {
	for next, err := range d.gateway.Follow(ctx, "", r.GetId(), d.view.Tracker().Connected) {
		if err != nil {
			return err
		}
		r = next
	}
	if entity.Status(r.GetStatus()) != entity.Landed {
		return exit.Errorf(exit.Failed, "the demo could not work here: %s", r.GetReason())
	}
	d.view.Printf("  %s  %s  %s", r.GetId(), d.view.Status(r.GetStatus(), false), view.Name(r))
	return nil
}

func (d demo) awaitTrunk(ctx context.Context, ready func(*pb.TrunkResponse) bool) (*pb.TrunkResponse, error) {
	for {
		t, err := d.gateway.Stovepipe.Trunk(ctx, &pb.TrunkRequest{Limit: 3})
		if err != nil || ready(t) {
			return t, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
