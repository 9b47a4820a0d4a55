package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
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

// wait records what a request waits for, and takes it out of the plan or the backlog. The
// planner would end the requests that are stacked on one that leaves, so they wait too.
func (s *step) wait(ctx context.Context, number int64, reason string) error {
	r, err := s.request(ctx, number)
	switch {
	case err != nil || r.Status.Terminal() || s.handedOver(number):
		return ignorePruned(err)
	case r.Status == entity.Waiting && s.now.Sub(r.AcceptedAt) > maxWait:
		return s.end(ctx, number, ending{status: entity.Cancelled, reason: "it was submitted over 14 days ago, and " + reason})
	case r.Status == entity.Waiting && r.Reason == wire.Text(reason):
		return nil
	}
	admitted := r.Admitted
	s.releasePlace(&r)
	r.Status, r.Reason, r.Admitted, r.Build, r.Tested = entity.Waiting, reason, false, 0, nil
	if err := s.save(ctx, r); err != nil || !admitted {
		return err
	}

	if s.inPush(number) {
		s.callOffPush()
	}
	s.tellPlanner(planner.Event{Withdrawn: planner.ChangeID(number)})
	above, err := s.above(ctx, r)
	if err != nil {
		return err
	}
	for _, upper := range above {
		if err := s.wait(ctx, upper.ID.Number, waitsAbove(r)); err != nil {
			return err
		}
	}
	return nil
}

func waitsAbove(lower storage.Request) string {
	return fmt.Sprintf("it is stacked on %s (%s), which is waiting", lower.ID, lower.Changes[len(lower.Changes)-1].Name)
}

// waitBeneath returns why r must wait for one of the requests that it is stacked on, or "".
// One that was submitted after r does not hold it up.
func waitBeneath(r storage.Request, below []storage.Request) string {
	for _, lower := range below {
		if lower.Status == entity.Waiting && lower.ID.Number < r.ID.Number {
			return waitsAbove(lower)
		}
	}
	return ""
}

// stillBeneath returns a fault for each waiting request that has to wait for one beneath it.
func stillBeneath(ctx context.Context, store storage.Orchestrator, requests []storage.Request) (faults []entity.Fault, _ error) {
	for _, r := range requests {
		below, err := readBelow(ctx, store, r)
		if err != nil {
			return nil, err
		}
		if reason := waitBeneath(r, below); reason != "" {
			faults = append(faults, entity.Fault{Request: r.ID.Number, Status: entity.Waiting, Reason: reason})
		}
	}
	return faults, nil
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
