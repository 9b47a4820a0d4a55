package orchestrator

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// An analysis is what the analyzer found of a request.
type analysis struct {
	targets planner.Targets
	link    planner.Link
	// trunk, if it is set, is the only trunk on which the request may be admitted
	// with these findings.
	trunk entity.SHA
}

func (d Deps) analyzer(queue string) (conflict.Analyzer, error) {
	if d.Analyzer == nil {
		return all.New(), nil
	}
	return d.Analyzer.For(conflict.Config{QueueName: queue})
}

// analyzes reports whether the queue has an analyzer that looks at a request at all.
func (d Deps) analyzes(queue string) bool {
	analyzer, _ := d.analyzer(queue)
	_, affectsAll := analyzer.(all.Analyzer)
	return !affectsAll
}

// analyzeRequest returns an error only if the failure says nothing about the request, as
// in a shutdown or an outage. After any other, the request affects everything.
func (d Deps) analyzeRequest(ctx context.Context, in consumer.Delivery, id entity.RequestID, diff sourcecontrol.Diff) (analysis, error) {
	found, err := d.analyze(ctx, id.Queue, diff)
	if errors.Is(err, conflict.ErrInterrupted) && ctx.Err() == nil {
		// It gets only one more try, since the request itself may be what kills it.
		found, err = d.analyze(ctx, id.Queue, diff)
	}
	if err == nil || ctx.Err() != nil || errs.IsOutage(err) {
		return found, err
	}
	in.Logger.Warnw("the analyzer failed, so the request affects everything", "request", id, "error", err)
	return analysis{}, nil
}

func (d Deps) analyze(ctx context.Context, queue string, diff sourcecontrol.Diff) (found analysis, err error) {
	analyzer, err := d.analyzer(queue)
	if err != nil {
		return found, err
	}
	if err := diff.Source.Remake(ctx, diff.Changes); err != nil {
		return found, err
	}
	if graph, ok := analyzer.(conflict.GraphAnalyzer); ok {
		// Analyze on the trunk that the plan is based on. Every dependency is then either
		// in that trunk's graph, or in the link of a request that the plan holds.
		state, err := d.Storage.Orchestrator().Queue(ctx, queue)
		if err != nil {
			return found, err
		}
		diff.Base, found.trunk = state.Trunk, state.Trunk
		if found.link, err = graph.Link(ctx, diff); err != nil {
			return found, err
		}
	}
	found.targets, err = analyzer.Analyze(ctx, diff)
	return found, err
}

// targetsToBuild returns the targets that a build's runner is given.
func (d Deps) targetsToBuild(ctx context.Context, b entity.Build, source sourcecontrol.SourceControl) (planner.Targets, error) {
	analyzer, err := d.analyzer(b.ID.Queue)
	if err != nil {
		return nil, err
	}
	if graph, ok := analyzer.(conflict.GraphAnalyzer); ok {
		return graph.Resolve(ctx, sourcecontrol.Diff{Source: source, Base: b.Base, Heads: []entity.SHA{b.Commit}}, b.Targets)
	}
	return b.Targets, nil
}
