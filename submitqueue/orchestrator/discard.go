package orchestrator

import (
	"context"
	"errors"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// discardEvidence drops the results of the builds and analyses of an earlier config or quarantine.
// It stops the builds, empties the plan, and has each request in it admitted again.
// The caller must make sure that runway has not been handed a push.
func (s *step) discardEvidence(ctx context.Context) error {
	plan, err := s.store.Plan(ctx, s.name)
	if err != nil {
		return err
	}
	for _, id := range plan.Running() {
		if err := s.stopBuild(ctx, int64(id)); err != nil {
			return err
		}
	}
	if err := s.restartTries(ctx); err != nil {
		return err
	}
	if s.queue.Mismatch.Unbuilt {
		s.send(topickey.Speculate, &pb.Nudge{}) // to build trunk, even if no request is left
	}
	if plan.LastBuild > 0 {
		s.send(topickey.Sweep, &pb.SweepOrder{Highest: int64(plan.LastBuild)})
	}
	err = s.eachActive(ctx, func(r storage.Request) error {
		if !r.Admitted {
			return nil
		}
		s.send(topickey.Batch, &pb.BatchOrder{Request: r.ID.Number, Trunk: string(s.queue.Trunk)})
		r.Admitted, r.Build, r.Tested = false, 0, nil
		r.Status, r.Reason = entity.Queued, "the build settings may have changed, so it is built again"
		return s.save(ctx, r)
	})
	if err != nil {
		return err
	}
	s.queue.Push, s.queue.SinglePushes, s.queue.PlannerEvents, s.plannerEvents = nil, 0, nil, nil
	s.queue.Health, s.queue.ReuseAfter, s.queue.Setbacks = planner.Unknown, int64(plan.LastBuild), storage.Setbacks{}
	return s.store.SavePlan(ctx, s.name, &planner.State{LastBuild: plan.LastBuild, History: plan.History})
}

// errStopVisiting is how a visit ends [step.eachActive] early, without a failure.
var errStopVisiting = errors.New("no more requests need be visited")

// eachActive visits the requests that have not ended, oldest first. It reads each as
// its turn comes, since a visit may change later ones.
func (s *step) eachActive(ctx context.Context, visit func(storage.Request) error) error {
	for page := (storage.Page{Limit: 1}); ; {
		next, err := s.store.ActiveRequests(ctx, s.name, page)
		if err != nil || len(next) == 0 {
			return err
		}
		if err := visit(next[0]); errors.Is(err, errStopVisiting) {
			return nil
		} else if err != nil {
			return err
		}
		page.After = next[0].ID.Number
	}
}
