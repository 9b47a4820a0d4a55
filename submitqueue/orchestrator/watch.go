package orchestrator

import (
	"context"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// watchedRequests is how many of the oldest requests each poll validates. The
// others are validated as they move up, and all are before they land.
const watchedRequests = 200

// watch polls the remote for as long as the queue has requests, so that builds
// made moot by a push, to trunk or to a change, end without running their course.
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
	var busy bool
	err = d.step(ctx, in, func(ctx context.Context, s *step) error {
		s.sawTrunk(seen.knownTrunk, seen.trunk)
		// If more than the whole interval is left, the clock has been set back, so check now.
		if left := s.queue.RecheckAt.Sub(s.now); s.queue.Health == planner.Red && (left < 0 || left > cfg.Recheck) {
			s.queue.RecheckAt = s.now.Add(cfg.Recheck)
			s.tellPlanner(planner.Event{Trunk: planner.Recheck})
		}
		if err := s.endAll(ctx, seen.unwanted); err != nil {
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
	return consumer.Hold(cfg.Poll)
}

// A pollResult is what one poll found.
type pollResult struct {
	knownTrunk, trunk entity.SHA
	unwanted          []entity.Fault
}

func (d Deps) poll(ctx context.Context, name string) (seen pollResult, err error) {
	store := d.Storage.Orchestrator()
	requests, err := store.ActiveRequests(ctx, name, storage.Page{Limit: watchedRequests})
	if err != nil {
		return seen, err
	}
	// Requests that are not yet in the plan are being validated by the earlier stages.
	requests = slices.DeleteFunc(requests, func(r storage.Request) bool { return !r.Admitted })
	if len(requests) == 0 {
		return seen, nil
	}
	queue, err := store.Queue(ctx, name)
	if err != nil {
		return seen, err
	}
	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: name})
	if err != nil {
		return seen, err
	}
	seen.knownTrunk = queue.Trunk
	if seen.trunk, err = source.Trunk(ctx); err != nil {
		return seen, err
	}
	seen.unwanted, err = d.findUnwanted(ctx, name, validator.Check{Requests: submissions(requests...), Glance: true})
	return seen, err
}
