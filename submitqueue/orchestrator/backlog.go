package orchestrator

import (
	"cmp"
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// Every pass of the planner reads and writes the whole plan. So the plan holds only as
// many waiting requests as it could soon build. The others wait in a backlog, in order
// of arrival, where a pass does not read them.

// spareCapacity is how far beyond two full rounds of builds the policy may look.
const spareCapacity = 128

func skipsBacklog(r storage.Request) bool { return r.Hotfix || r.Priority > 0 }

// planOrDefer sends a checked request on towards the plan, or adds it to the backlog.
func (s *step) planOrDefer(ctx context.Context, r storage.Request, below []storage.Request, trunk string) error {
	backlog := &s.queue.Backlog
	if skipsBacklog(r) || backlog.Count == 0 && s.roomInPlan() > 0 {
		return s.sendToPlan(ctx, r, below, trunk)
	}
	above, err := s.above(ctx, r)
	if err != nil {
		return err
	}
	for _, upper := range above {
		if upper.Place == storage.InPlan {
			return s.sendToPlan(ctx, r, below, trunk) // upper must not land without it
		}
	}
	if backlog.Count == 0 || r.ID.Number <= backlog.After {
		backlog.After = r.ID.Number - 1
	}
	backlog.Count++
	r.Place = storage.InBacklog
	r.Status, r.Reason = describe(planner.Wait{Reason: planner.ForWorker})
	return s.save(ctx, r)
}

// sendToPlan sends r to be admitted, after any request beneath it that is in the backlog.
func (s *step) sendToPlan(ctx context.Context, r storage.Request, below []storage.Request, trunk string) error {
	for _, next := range append(below, r) {
		if next.ID != r.ID && next.Place != storage.InBacklog {
			continue
		}
		s.releasePlace(&next)
		next.Place = storage.InPlan
		s.queue.Backlog.InPlan++
		order := stage.Message{Topic: topickey.Batch, Body: &pb.BatchOrder{Request: next.ID.Number, Trunk: trunk}}
		if next.Hotfix && len(below) == 0 {
			order.Key = "hotfix" // so that it waits for no other request's analysis
		}
		s.messages = append(s.messages, order)
		if err := s.store.SaveRequest(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// releasePlace takes r out of the count of the backlog or of the plan.
func (s *step) releasePlace(r *storage.Request) {
	switch r.Place {
	case storage.InBacklog:
		s.queue.Backlog.Count--
	case storage.InPlan:
		s.queue.Backlog.InPlan--
	}
	r.Place = ""
}

func (s *step) roomInPlan() int {
	return cmp.Or(s.queue.Backlog.PlanCapacity, spareCapacity) - s.queue.Backlog.InPlan
}

// drainBacklog takes from the backlog as many requests as the plan has room for.
func (s *step) drainBacklog(ctx context.Context) error {
	for backlog := &s.queue.Backlog; backlog.Count > 0 && s.roomInPlan() > 0; {
		next, err := s.store.ActiveRequests(ctx, s.name, storage.Page{After: backlog.After, Limit: min(backlog.Count, s.roomInPlan())})
		if err != nil || len(next) == 0 {
			return err
		}
		for _, r := range next {
			backlog.After = r.ID.Number
			if r.Place != storage.InBacklog {
				continue
			}
			below, err := s.below(ctx, r)
			if err != nil {
				return err
			}
			if err := s.sendToPlan(ctx, r, below, string(s.queue.Trunk)); err != nil {
				return err
			}
			if len(below) > 0 {
				break // it may have sent later requests of this page along
			}
		}
	}
	return nil
}

// planCapacity returns how many requests the plan should hold. Only requests that would get
// a worker before those in the backlog count against the limit, and none counts while a
// worker is idle. So stuck requests cannot keep their own fix out of the plan.
func planCapacity(plan *planner.State, c planner.Config) int {
	capacity := len(plan.Changes) + 2*c.Workers*c.MaxBatch + spareCapacity
	if len(plan.Running()) < c.Workers {
		return capacity
	}
	for _, change := range plan.Changes {
		if change.Wait.Reason == planner.ForWorker && change.Priority >= 0 {
			capacity--
		}
	}
	return capacity
}
