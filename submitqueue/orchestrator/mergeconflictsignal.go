package orchestrator

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// checked handles runway's answers to whether requests apply to trunk.
func (d Deps) checked(ctx context.Context, in consumer.Delivery, results []*pb.CheckResult) error {
	return stepEach(ctx, d, in, results, (*step).checked)
}

func (s *step) checked(ctx context.Context, m *pb.CheckResult) error {
	s.sawTrunk(entity.SHA(m.KnownTrunk), entity.SHA(m.Trunk))
	r, err := s.request(ctx, m.Request)
	if err != nil || r.Status.Terminal() || r.Status == entity.Waiting {
		return err
	}
	if r.Admitted || r.Place != "" {
		// The request was checked again, after one that it conflicted with may have landed.
		// Only a rejection ends it. After any other result it keeps its place in the plan.
		if entity.Status(m.Fault.GetStatus()) != entity.Rejected {
			return nil
		}
		return s.end(ctx, m.Request, endingOf(wire.ParseFault(m.Fault)))
	}
	if m.LandedAs != "" {
		return s.land(ctx, r, entity.SHA(m.LandedAs), 0)
	}

	commits := wire.Strings[entity.SHA](m.Commits)
	if err := s.store.SaveCommits(ctx, r.ID, commits); err != nil {
		return err
	}
	below, err := s.below(ctx, r)
	if err != nil {
		return err
	}
	if refusal, err := s.refuseRevival(ctx, r, commits, below); err != nil {
		return err
	} else if refusal != nil {
		return s.end(ctx, m.Request, *refusal)
	}
	for _, lower := range below {
		// It ended while r was waiting, before it was known that r is stacked on it.
		if lower.Status.Terminal() && lower.Status != entity.Landed && lower.UpdatedAt.After(r.AcceptedAt) {
			return s.end(ctx, m.Request, endingAbove(lower))
		}
	}
	if m.Fault != nil {
		return s.end(ctx, m.Request, endingOf(wire.ParseFault(m.Fault)))
	}
	if reason := waitBeneath(r, below); reason != "" {
		return s.wait(ctx, m.Request, reason)
	}
	return s.planOrDefer(ctx, r, below, m.Trunk)
}

func (d Deps) checkedFailed(ctx context.Context, in consumer.Delivery, m *pb.CheckResult) error {
	return d.giveUp(ctx, in, m.Request, "record the request's check")
}
