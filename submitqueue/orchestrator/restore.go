package orchestrator

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Restorer ends the work that a restored database has in hand for one queue. It is for
// package restore, which calls it in one transaction while no service runs. It sends no message
// and tells no hook, since the real endings may have been announced long ago.
type Restorer struct{ s *step }

// NewRestorer locks a queue.
func NewRestorer(ctx context.Context, store storage.Orchestrator, queue string) (r Restorer, err error) {
	r.s = &step{store: store, name: queue}
	r.s.queue, r.s.now, err = store.Lock(ctx, queue)
	return r, err
}

// End gives a request of the gateway's the status, reason and commit of an ending, unless the
// orchestrator had ended it already. It returns the request as it then stands.
func (r Restorer) End(ctx context.Context, request entity.Request, ending entity.Progress) (entity.Request, error) {
	s := r.s
	s.hookEvents = nil
	stored, err := s.request(ctx, request.ID.Number)
	if errors.Is(err, entity.ErrNotFound) {
		stored = storage.Request{Request: request}
		err = s.store.AddRequest(ctx, stored)
	}
	if err == nil && !stored.Status.Terminal() {
		stored.Status, stored.Reason, stored.Commit = ending.Status, ending.Reason, ending.Commit
		if ending.Status == entity.Landed {
			stored.Build = 0 // the one that verified it is not on record
		}
		if err = s.save(ctx, stored); err == nil {
			stored, err = s.request(ctx, request.ID.Number)
		}
	}
	if err != nil {
		return request, err
	}
	return stored.Request, s.store.SaveCommits(ctx, request.ID, nil)
}

// Finish stops the builds, empties the plan and records the restore. Every request must have ended.
func (r Restorer) Finish(ctx context.Context, restore storage.Restore) error {
	s, q := r.s, &r.s.queue
	if err := s.discardEvidence(ctx); err != nil {
		return err
	}
	plan, err := s.store.Plan(ctx, s.name)
	if err != nil {
		return err
	}
	plan.LastBuild = planner.BuildID(restore.Floor)
	restore.At, restore.LastPush = s.now, q.LastPush
	q.Restores, q.ReuseAfter = append(q.Restores, restore), restore.Floor
	q.NextConfig, q.Watched, q.BuildWaits = nil, false, nil
	return errors.Join(s.store.SavePlan(ctx, s.name, plan), s.store.SaveQueue(ctx, s.name, *q))
}
