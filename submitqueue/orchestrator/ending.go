package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// save stores a request whose status or reason has changed, and tells the gateway.
func (s *step) save(ctx context.Context, r storage.Request) error {
	r.Version++
	if slices.Contains(s.queue.Waiting, r.ID.Number) { // it has been waiting since it was last saved
		r.ReviewWait += s.now.Sub(r.UpdatedAt)
	}
	r.UpdatedAt = s.now
	r.Reason = wire.Text(r.Reason)
	s.listIfWaiting(r)
	if err := s.unlistTry(ctx, r); err != nil {
		return err
	}
	if r.Status.Terminal() {
		s.releasePlace(&r)
		s.ended = append(s.ended, r.ID.Number)
		if !r.Try {
			s.announce(hook.Ended(r.Request))
		}
	} else {
		s.updated = append(s.updated, toWire(r))
	}
	return s.store.SaveRequest(ctx, r)
}

// An ending is how a request leaves the queue unlanded.
type ending struct {
	status entity.Status
	reason string
	// build is the build whose log shows the cause, or 0.
	build int64
	// broken is set if that build ran and failed.
	broken bool
}

func endingOf(f *entity.Fault) ending { return ending{status: f.Status, reason: f.Reason} }

// end ends a request without landing it, and cancels the requests that are stacked on it.
// It does nothing to a request that has already ended. Nor does it end one that runway may
// be pushing, because only git can show how that one ends.
func (s *step) end(ctx context.Context, number int64, how ending) error {
	r, err := s.request(ctx, number)
	if err != nil || r.Status.Terminal() || s.handedOver(number) {
		return ignorePruned(err)
	}
	if s.inPush(number) {
		s.callOffPush()
	}
	if r.Admitted {
		s.tellPlanner(planner.Event{Withdrawn: planner.ChangeID(number)})
	}
	r.Status, r.Reason, r.Build = how.status, how.reason, cmp.Or(how.build, r.Build)
	r.Broken = how.broken
	if r.Try {
		r.Status, r.Reason = endingAsTry(r.Status, r.Reason)
	}
	if err := s.save(ctx, r); err != nil {
		return err
	}

	above, err := s.above(ctx, r)
	if err != nil {
		return err
	}
	for _, upper := range above {
		if err := s.end(ctx, upper.ID.Number, endingAbove(r)); err != nil {
			return err
		}
	}
	return nil
}

// giveUp ends a request whose message was dead-lettered.
func (d Deps) giveUp(ctx context.Context, in consumer.Delivery, number int64, doing string) error {
	return ignoreNotFound(d.step(ctx, in, func(ctx context.Context, s *step) error {
		return s.end(ctx, number, endingOf(wire.GaveUp(doing, in.Cause)))
	}))
}

// ignoreNotFound returns nil for a request, build or queue that does not exist.
func ignoreNotFound(err error) error {
	if errors.Is(err, entity.ErrNotFound) {
		return nil
	}
	return err
}

// ignorePruned returns nil for a request or build that was pruned, and so ended long ago.
func ignorePruned(err error) error {
	if errors.Is(err, entity.ErrPruned) {
		return nil
	}
	return err
}
