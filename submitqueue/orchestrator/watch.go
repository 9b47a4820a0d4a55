package orchestrator

import (
	"cmp"
	"context"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// watchedRequests is how many of the oldest requests each poll validates. The
// others are validated as they move up, and all are before they land. A poll also
// validates as many of the waiting requests, which take turns.
const watchedRequests = 200

// watch polls the remote for as long as the queue has requests, so that builds
// made moot by a push, to trunk or to a change, end without running their course. It also
// lets in the waiting requests that have come to meet the rules, and notices when a freeze begins or ends.
func (d Deps) watch(ctx context.Context, in consumer.Delivery, _ *pb.Nudge) error {
	cfg, err := d.QueueConfig.Get(ctx, in.Partition)
	if err != nil {
		return err
	}
	seen, err := d.poll(ctx, in.Partition)
	if err != nil {
		// No decision depends on one poll, and the polling must go on.
		in.Logger.Warnw("cannot poll the remote", "error", err)
		seen = pollResult{}
	}
	if len(seen.ready) > 0 {
		if err := d.letIn(ctx, in, seen.queue, seen.ready); err != nil {
			in.Logger.Warnw("cannot validate the requests that have stopped waiting", "error", err)
		}
	}
	var busy bool
	var nextPoll time.Duration
	err = d.step(ctx, in, func(ctx context.Context, s *step) error {
		s.sawTrunk(seen.queue.Trunk, seen.trunk)
		// If more than the whole interval is left, the clock has been set back, so check now.
		if left := s.queue.RecheckAt.Sub(s.now); s.queue.Health == planner.Red && (left < 0 || left > cfg.Recheck) {
			s.queue.RecheckAt = s.now.Add(cfg.Recheck)
			s.tellPlanner(planner.Event{Trunk: planner.Recheck})
		}
		nextPoll = s.untilFreezeChanges(cfg.Freezes, cfg.Poll)
		if err := s.followFreeze(ctx, cfg.Freezes); err != nil {
			return err
		}
		s.rotateWaiting()
		if err := s.applyObstacles(ctx, seen.unwanted); err != nil {
			return err
		}
		active, err := s.store.ActiveRequests(ctx, s.name, storage.Page{Limit: 1})
		busy = len(active) > 0
		s.queue.Watched = busy
		return err
	})
	if err != nil || !busy {
		return err
	}
	return consumer.Hold(nextPoll)
}

// A pollResult is what one poll found.
type pollResult struct {
	// queue is the state that the poll began with, and trunk is where it found trunk.
	queue    storage.Queue
	trunk    entity.SHA
	unwanted []entity.Fault
	// ready has the waiting requests that a glance found nothing against.
	ready []storage.Request
}

func (d Deps) poll(ctx context.Context, name string) (seen pollResult, err error) {
	store := d.Storage.Orchestrator()
	if seen.queue, err = store.Queue(ctx, name); err != nil {
		return seen, err
	}
	numbers := seen.queue.Waiting
	waiting, waitingErr := readRequests(ctx, store, name, numbers[:min(len(numbers), watchedRequests)])
	requests, activeErr := store.ActiveRequests(ctx, name, storage.Page{Limit: watchedRequests + len(numbers) + len(seen.queue.Tries)})
	if err := cmp.Or(waitingErr, activeErr); err != nil {
		return seen, err
	}
	// Other requests that are not in the plan are being validated by the earlier stages.
	waiting = slices.DeleteFunc(waiting, func(r storage.Request) bool { return r.Status != entity.Waiting })
	requests = slices.DeleteFunc(requests, func(r storage.Request) bool { return !r.Admitted })
	if len(requests)+len(waiting) == 0 {
		return seen, nil
	}
	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: name})
	if err != nil {
		return seen, err
	}
	if seen.trunk, err = source.Trunk(ctx); err != nil {
		return seen, err
	}
	seen.unwanted, err = d.findUnwanted(ctx, name, validator.Check{
		Requests: submissions(slices.Concat(requests, waiting)...), Glance: true,
		Waiting: wire.Map(waiting, func(r storage.Request) entity.RequestID { return r.ID }),
	})
	if err != nil {
		return seen, err
	}
	stacked, err := stillBeneath(ctx, store, withoutFaulty(waiting, seen.unwanted))
	seen.unwanted = append(seen.unwanted, stacked...)
	seen.ready = withoutFaulty(waiting, seen.unwanted)
	return seen, err
}
