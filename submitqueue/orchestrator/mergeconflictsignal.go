package orchestrator

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// checked handles runway's answers to whether requests apply to trunk.
func (d Deps) checked(ctx context.Context, in consumer.Delivery, results []*pb.CheckResult) error {
	analyzes := d.analyzes(in.Partition)
	return stepEach(ctx, d, in, results, func(s *step, ctx context.Context, m *pb.CheckResult) error { return s.checked(ctx, m, analyzes) })
}

func (s *step) checked(ctx context.Context, m *pb.CheckResult, analyzes bool) error {
	known, seen := entity.SHA(m.KnownTrunk), entity.SHA(m.Trunk)
	s.sawTrunk(known, seen)
	r, err := s.request(ctx, m.Request)
	if err != nil || r.Status.Terminal() {
		return err
	}
	if described := wire.ParseCommits(m.Listed, m.CommitCount, m.Authors); r.Commits == nil && described != nil {
		// The gateway learns of the commits with the request's next status, unless that may be long in coming.
		r.Commits = described
		if r.Status == entity.Waiting {
			return s.save(ctx, r)
		}
		if analyzes && m.Fault == nil && m.LandedAs == "" {
			r.Reason = "it applies to trunk; working out what it affects"
			if err := s.save(ctx, r); err != nil {
				return err
			}
			r.Version, r.UpdatedAt = r.Version+1, s.now
		}
	}
	switch {
	case r.Status == entity.Waiting:
		return nil
	case r.Admitted || r.Place != "":
		// The request was checked again, after one that it conflicted with may have landed.
		// Only a rejection ends it. After any other result it keeps its place in the plan.
		if entity.Status(m.Fault.GetStatus()) != entity.Rejected {
			return nil
		}
		return s.end(ctx, m.Request, endingOf(wire.ParseFault(m.Fault)))
	case m.Fault == nil && m.LandedAs == "" && seen != known && seen != s.queue.Trunk:
		// Trunk may have an outside push that could not be recorded. The request may need
		// that push, and so must not be built without it.
		s.orderCheck(r)
		return nil
	case r.Try:
		return s.checkedTry(ctx, r, m)
	case m.LandedAs != "":
		return s.land(ctx, r, entity.SHA(m.LandedAs), 0)
	}

	if err := s.store.SaveCommits(ctx, r.ID, wire.Strings[entity.SHA](m.Commits)); err != nil {
		return err
	}
	below, err := s.below(ctx, r)
	if err != nil {
		return err
	}
	how, err := s.whyNotPlanned(ctx, r, m, below)
	if err != nil {
		return err
	} else if how == nil {
		return s.planOrDefer(ctx, r, below, m.Trunk)
	}
	if err := s.store.SaveRequest(ctx, r); err != nil {
		return err
	}
	return s.applyObstacles(ctx, []entity.Fault{{Request: m.Request, Status: how.status, Reason: how.reason}})
}

// whyNotPlanned says why a checked request ends or has to wait, or returns nil.
func (s *step) whyNotPlanned(ctx context.Context, r storage.Request, m *pb.CheckResult, below []storage.Request) (*ending, error) {
	if refusal, err := s.refuseRevival(ctx, r, wire.Strings[entity.SHA](m.Commits), below); err != nil || refusal != nil {
		return refusal, err
	}
	for _, lower := range below {
		// It ended while r was waiting, before it was known that r is stacked on it.
		if lower.Status.Terminal() && lower.Status != entity.Landed && lower.UpdatedAt.After(r.AcceptedAt) {
			return new(endingAbove(lower)), nil
		}
	}
	if m.Fault != nil {
		return new(endingOf(wire.ParseFault(m.Fault))), nil
	}
	if reason := waitBeneath(r, below); reason != "" {
		return &ending{status: entity.Waiting, reason: reason}, nil
	}
	return nil, nil
}

func (d Deps) checkedFailed(ctx context.Context, in consumer.Delivery, m *pb.CheckResult) error {
	return d.giveUp(ctx, in, m.Request, "record the request's check")
}
