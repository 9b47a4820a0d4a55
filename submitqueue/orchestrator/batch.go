package orchestrator

import (
	"context"
	"slices"
	"sync"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// An assessment is a request with its analysis and its score, ready to be admitted.
type assessment struct {
	change planner.Change
	prior  float64
	// trunk, if it is set, is the only trunk on which it may be admitted.
	trunk entity.SHA
}

// parallelAnalyses is how many of a queue's requests are analyzed at once. It is small
// because each analysis may check out the repository and start a build tool.
const parallelAnalyses = 4

// batch admits checked requests to the plan, in the order of their messages.
func (d Deps) batch(ctx context.Context, in consumer.Delivery, orders []*pb.BatchOrder) error {
	analyzes := d.analyzes(in.Partition)
	if analyzes {
		// An analysis may take minutes. Leaving the other requests to a later delivery
		// lets a cancel or a closed gate take effect before their analyses start.
		in.Limit(parallelAnalyses)
		orders = orders[:min(len(orders), parallelAnalyses)]
	}
	requests, err := readRequests(ctx, d.Storage.Orchestrator(), in.Partition, wire.Map(orders, (*pb.BatchOrder).GetRequest))
	if err != nil {
		return err
	}
	requests = slices.DeleteFunc(requests, func(r storage.Request) bool { return r.Status.Terminal() || r.Admitted })
	if len(requests) == 0 {
		return nil
	}
	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: in.Partition})
	if err != nil {
		return err
	}
	if err := extension.Prefetch(ctx, source, submissions(requests...)); err != nil {
		return err
	}
	trunks := map[int64]entity.SHA{}
	for _, m := range orders {
		trunks[m.Request] = entity.SHA(m.Trunk)
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	diffs, analyses := make([]sourcecontrol.Diff, len(requests)), make([]func() (analysis, error), len(requests))
	for i, r := range requests {
		diffs[i] = sourcecontrol.Diff{Source: source, Base: trunks[r.ID.Number], Heads: r.Heads(), Changes: r.Changes}
		analyses[i] = sync.OnceValues(func() (analysis, error) { return d.analyzeRequest(ctx, in, r.ID, diffs[i]) })
		if analyzes {
			running.Go(func() {
				// OnceValues repeats a panic in the loop below, where the engine catches it.
				defer func() { _ = recover() }()
				_, _ = analyses[i]()
			})
		}
	}

	forecaster := sync.OnceValues(func() (scorer.Scorer, error) { return d.scorer(ctx, in.Partition) })
	var ready []assessment
	for i, r := range requests {
		found, err := analyses[i]()
		if err != nil {
			return err
		}
		e, err := score(ctx, in, r, diffs[i], found, forecaster)
		if err != nil {
			return err
		}
		// A request does not wait for the analyses behind it. With no analyzer there is
		// nothing to wait for, and one transaction admits them all.
		if ready = append(ready, e); analyzes || i == len(requests)-1 {
			if err := stepEach(ctx, d, in, ready, (*step).admit); err != nil {
				return err
			}
			ready = nil
		}
	}
	return nil
}

// score completes what the planner is told of a request. If the scorer fails, the
// planner's defaults apply.
func score(
	ctx context.Context, in consumer.Delivery, r storage.Request, diff sourcecontrol.Diff, found analysis, forecaster func() (scorer.Scorer, error),
) (assessment, error) {
	if found.targets = planner.NewTargets(found.targets...); len(found.targets) == 0 {
		found.targets = planner.Targets{planner.Everything}
	}
	var forecast scorer.Forecast
	s, err := forecaster()
	if err == nil && s != nil {
		forecast, err = s.Score(ctx, scorer.Request{Diff: diff, Targets: found.targets})
	}
	if err != nil {
		if ctx.Err() != nil {
			return assessment{}, err
		}
		in.Logger.Warnw("the scorer failed", "request", r.ID, "error", err)
		forecast = scorer.Forecast{}
	}
	return assessment{prior: forecast.Prior, trunk: found.trunk, change: planner.Change{
		ID: planner.ChangeID(r.ID.Number), Arrived: r.AcceptedAt,
		Targets: found.targets, Link: found.link, Score: forecast.Good, Estimate: forecast.Duration,
	}}, nil
}

func (d Deps) batchFailed(ctx context.Context, in consumer.Delivery, m *pb.BatchOrder) error {
	return d.giveUp(ctx, in, m.Request, "admit the request to the plan")
}

// scorer returns the scorer for the requests of one delivery, or nil if there is none.
func (d Deps) scorer(ctx context.Context, queue string) (scorer.Scorer, error) {
	if d.Scorer == nil {
		return nil, nil
	}
	s, err := d.Scorer.For(scorer.Config{QueueName: queue})
	if learner, ok := s.(scorer.Learner); ok && err == nil {
		return learner.Learn(ctx)
	}
	return s, err
}

// admit tells the planner of a change, and of its place in any stack.
func (s *step) admit(ctx context.Context, e assessment) error {
	if e.trunk != "" && e.trunk != s.queue.Trunk {
		// A request landed during the analysis, so the dependencies that it added are
		// neither in the analyzed graph nor in the plan. Analyze again on the new trunk.
		return consumer.Hold(0)
	}
	r, err := s.request(ctx, int64(e.change.ID))
	if err != nil || r.Status.Terminal() || r.Admitted || r.Status == entity.Waiting {
		return err
	}
	if r.Try {
		return s.queueTry(ctx, r, e.change.Targets)
	}
	below, err := s.below(ctx, r)
	if err != nil {
		return err
	}
	above, err := s.above(ctx, r)
	if err != nil {
		return err
	}
	admission := planner.Admission{Change: e.change}
	admission.Change.Priority, admission.Change.Hotfix = int(r.Priority), r.Hotfix
	for _, lower := range below {
		admission.Change.StackedOn = append(admission.Change.StackedOn, planner.ChangeID(lower.ID.Number))
	}
	for _, upper := range above {
		// One that is being pushed carries r's commits, and cannot be made to wait.
		if !s.inPush(upper.ID.Number) {
			admission.Above = append(admission.Above, planner.ChangeID(upper.ID.Number))
		}
	}
	s.tellPlanner(planner.Event{Admitted: &admission})
	r.Admitted, r.Prior = true, e.prior
	return s.store.SaveRequest(ctx, r)
}
