package democmd

import (
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// catchLate lands a change that only the slow suite can fault, and shows stovepipe
// finding it and having it reverted.
func (s show) catchLate(ctx context.Context) error {
	s.heading("After landing")
	s.view.Print("  Stovepipe runs a slower suite on trunk, which " + late + " is about to break.")
	if _, err := s.awaitTrunk(ctx, func(t *pb.TrunkResponse) bool { return t.GetGreen() != "" }); err != nil {
		return err
	}
	r, err := s.gateway.Land(ctx, &pb.LandRequest{Changes: []string{late}, Actor: "demo"})
	if err == nil {
		err = s.awaitLanding(ctx, r)
	}
	if err != nil {
		return err
	}
	t, err := s.awaitTrunk(ctx, func(t *pb.TrunkResponse) bool { return len(t.GetCulprits()) > 0 && t.Culprits[0].GetRevert() != nil })
	if err != nil {
		return err
	}
	culprit := t.Culprits[0]
	s.view.Printf("  Trunk is red, and the culprit is %s.", view.Short(culprit.GetCommit().GetCommit()))
	if err := s.awaitLanding(ctx, culprit.GetRevert()); err != nil {
		return err
	}
	if t, err = s.awaitTrunk(ctx, func(t *pb.TrunkResponse) bool { return t.GetHealth() == "green" && t.GetPromoted() == t.GetGreen() }); err != nil {
		return err
	}
	s.heading("sq trunk -n 3")
	s.view.Trunk(t)
	return nil
}

func (s show) awaitLanding(ctx context.Context, r *pb.Request) error {
	for next, err := range s.gateway.Follow(ctx, "", r.GetId(), s.view.Board().Connected) {
		if err != nil {
			return err
		}
		r = next
	}
	if entity.Status(r.GetStatus()) != entity.Landed {
		return exit.Errorf(exit.Failed, "the demo could not work here: %s", r.GetReason())
	}
	s.view.Printf("  %s  %s  %s", r.GetId(), s.view.Status(r.GetStatus(), false), view.Name(r))
	return nil
}

func (s show) awaitTrunk(ctx context.Context, ready func(*pb.TrunkResponse) bool) (*pb.TrunkResponse, error) {
	for {
		t, err := s.gateway.Stovepipe.Trunk(ctx, &pb.TrunkRequest{Limit: 3})
		if err != nil || ready(t) {
			return t, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
