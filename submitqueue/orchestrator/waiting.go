package orchestrator

import (
	"context"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A request that lacks something which may still come, such as an approval, waits outside the
// plan. The watch stage asks about it at each poll, and lets it in when nothing is missing.

// maxWait is how long after it was accepted a request may still be waiting.
const maxWait = 14 * 24 * time.Hour

// applyObstacles ends each request that has a fault, or has it wait if that is the fault's status.
func (s *step) applyObstacles(ctx context.Context, faults []entity.Fault) error {
	for _, f := range faults {
		var err error
		if f.Status == entity.Waiting {
			err = s.wait(ctx, f.Request, f.Reason)
		} else {
			err = s.end(ctx, f.Request, endingOf(&f))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wait takes a request out of the plan, if it is in it, and records what it waits for.
func (s *step) wait(ctx context.Context, number int64, reason string) error {
	r, err := s.request(ctx, number)
	switch {
	case err != nil || r.Status.Terminal() || s.handedOver(number):
		return ignorePruned(err)
	case r.Status != entity.Waiting:
		if err := s.leavePlan(ctx, &r); err != nil {
			return err
		}
	case s.now.Sub(r.AcceptedAt) > maxWait:
		return s.end(ctx, number, ending{status: entity.Cancelled, reason: "it was submitted over 14 days ago, and " + reason})
	case r.Reason == wire.Text(reason):
		return nil
	}
	r.Status, r.Reason = entity.Waiting, reason
	return s.save(ctx, r)
}

// leavePlan takes r out of the plan or the backlog. The caller saves it. The planner would end
// the requests that are stacked on r, so they leave too, and start again on their own merits.
func (s *step) leavePlan(ctx context.Context, r *storage.Request) error {
	admitted := r.Admitted
	s.releasePlace(r)
	if r.Admitted, r.Build, r.Tested = false, 0, nil; !admitted {
		return nil
	}
	if s.inPush(r.ID.Number) {
		s.callOffPush()
	}
	s.tellPlanner(planner.Event{Withdrawn: planner.ChangeID(r.ID.Number)})
	above, err := s.above(ctx, *r)
	if err != nil {
		return err
	}
	for _, listed := range above {
		upper, err := s.request(ctx, listed.ID.Number) // It may have left with an earlier one.
		if err != nil {
			return err
		}
		if !upper.Admitted || s.handedOver(upper.ID.Number) {
			continue
		}
		if err := s.leavePlan(ctx, &upper); err != nil {
			return err
		}
		s.send(topickey.Validate, &pb.ValidateOrder{Request: upper.ID.Number})
		upper.Status, upper.Reason = entity.Checking, "checking it again, since "+r.ID.String()+" beneath it has left the plan"
		if err := s.save(ctx, upper); err != nil {
			return err
		}
	}
	return nil
}

// listIfWaiting keeps the queue's list of waiting requests true of r.
func (s *step) listIfWaiting(r storage.Request) {
	if i := slices.Index(s.queue.Waiting, r.ID.Number); i < 0 && r.Status == entity.Waiting {
		s.queue.Waiting = append(s.queue.Waiting, r.ID.Number)
	} else if i >= 0 && r.Status != entity.Waiting {
		s.queue.Waiting = slices.Delete(s.queue.Waiting, i, i+1)
	}
}

// rotateWaiting gives the next poll the waiting requests that this one had no room for.
func (s *step) rotateWaiting() {
	if waiting := s.queue.Waiting; len(waiting) > watchedRequests {
		s.queue.Waiting = slices.Concat(waiting[watchedRequests:], waiting[:watchedRequests])
	}
}
