package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
	"github.com/submitqueue/submitqueue/submitqueue/internal/flakes"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// build sees one build to its end. The delivery's lease is the build's: if this
// process dies, another is handed the message and the build is not forgotten.
func (d Deps) build(ctx context.Context, in consumer.Delivery, m *pb.BuildOrder) error {
	b, err := d.Storage.Orchestrator().Build(ctx, entity.BuildID{Queue: in.Partition, Number: m.Build})
	if err == nil && b.Status == entity.BuildStopped {
		return d.cancelBuild(ctx, b)
	}
	if err != nil || b.Status != entity.BuildRunning {
		return err
	}
	if b.RunBy != nil {
		return d.takeOver(ctx, in, b)
	}
	b, err = d.withLocalCommit(ctx, b)
	if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
		return d.endBuild(ctx, in, m.Build, func(b *entity.Build) { b.Status, b.Fault = entity.BuildImpossible, &obstacle.Fault })
	} else if err != nil {
		return err
	}
	result, err := d.run(ctx, in, b)
	if cause, ok := errors.AsType[cutShort](err); ok {
		return d.endCutShort(ctx, in, m.Build, cause)
	} else if errors.Is(err, buildrunner.ErrSpent) {
		return d.replaceBuild(ctx, in, m.Build, result)
	} else if err != nil {
		return err
	}
	verdict := func(b *entity.Build) {
		b.Status, b.Summary, b.URL = entity.BuildFailed, wire.Text(result.Summary), cmp.Or(result.URL, b.URL)
		if b.Tests = result.Tests; result.Passed {
			b.Status = entity.BuildPassed
		}
	}
	return buildrun.Persist(ctx, func() error {
		if result.Passed && !b.Try {
			// A wait moves the stored StartedAt to after the build was given the quarantined tests. b has the time from before.
			if void, err := d.quarantineEndedSince(ctx, in.Partition, b.StartedAt); err != nil {
				return err
			} else if void {
				return d.endBuild(ctx, in, m.Build, func(b *entity.Build) { b.Status = entity.BuildStopped })
			}
		}
		return d.endBuild(ctx, in, m.Build, verdict)
	})
}

func (d Deps) run(ctx context.Context, in consumer.Delivery, b entity.Build) (buildrunner.Result, error) {
	queue := extension.Config{QueueName: b.ID.Queue}
	cfg, configErr := d.QueueConfig.Get(ctx, b.ID.Queue)
	runner, runnerErr := d.BuildRunner.For(queue)
	source, sourceErr := d.SourceControl.For(queue)
	quarantined, quarantineErr := flakes.Quarantined(ctx, d.Storage.Gateway(), b.ID.Queue)
	if err := cmp.Or(configErr, runnerErr, sourceErr, quarantineErr); err != nil {
		return buildrunner.Result{}, err
	}

	targets, err := d.targetsToBuild(ctx, b, source)
	if err != nil {
		return buildrunner.Result{}, err
	}
	watched := &watchedRunner{d: d, in: in, build: b, runner: runner}
	defer watched.close(ctx)
	result, err := buildrun.Run(ctx, d.Runtime(), in.Logger, d.Storage.Orchestrator(), watched, buildrunner.Spec{
		ID: b.ID, Commit: b.Commit, MayHaveResults: !b.StandIn, Base: b.Base, Targets: targets, Source: source,
		Reports: cfg.Reports, Quarantined: quarantined, Urgent: b.Urgent,
		Link:    func(url string) { d.linkBuild(ctx, in, b.ID.Number, url) },
		Waiting: func(what string) { d.recordWait(ctx, in, b.ID.Number, what) },
	}, cfg.Timeout)
	if watched.lastRun {
		err = asCutShort(err, b, in, cfg.Recheck)
	}
	return result, err
}

// capabilities returns what the queue's runner declares.
func (d Deps) capabilities(queue string) (buildrunner.Capabilities, error) {
	runner, err := d.BuildRunner.For(buildrunner.Config{QueueName: queue})
	return buildrunner.CapabilitiesOf(runner), err
}

func (d Deps) buildFailed(ctx context.Context, in consumer.Delivery, m *pb.BuildOrder) error {
	return d.giveUpBuild(ctx, in, m.Build)
}

// giveUpBuild ends a build whose message was dead-lettered. The planner then
// narrows the fault down to one request, as it does a conflict.
func (d Deps) giveUpBuild(ctx context.Context, in consumer.Delivery, number int64) error {
	return ignoreNotFound(d.endBuild(ctx, in, number, func(b *entity.Build) {
		b.Status, b.Fault = entity.BuildImpossible, wire.GaveUp(fmt.Sprintf("run build %d", number), in.Cause)
	}))
}

// endBuild records a verdict on a build that is still live.
func (d Deps) endBuild(ctx context.Context, in consumer.Delivery, number int64, verdict func(*entity.Build)) error {
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, number)
		if err != nil || !b.Status.Live() {
			return err
		}
		verdict(&b)
		b.EndedAt = s.now
		learner := flakes.Learner{Store: s.store, Quarantines: d.Storage.Gateway(), Request: s.store.Request}
		if err := learner.Learn(ctx, &b); err != nil {
			return err
		}
		return s.finishBuild(ctx, b)
	})
}

// finishBuild stores a build that has just ended, and tells the planner.
func (s *step) finishBuild(ctx context.Context, b entity.Build) error {
	result := planner.Result{Build: planner.BuildID(b.ID.Number), Outcome: planner.Failed}
	switch {
	case b.Status == entity.BuildPassed:
		result.Outcome, result.Reused = planner.Passed, b.Reused()
	case b.Status == entity.BuildStopped:
		result.Outcome = planner.Aborted
	case b.CutShort && cutShort(b.Summary).hitsEveryBuild():
		result.Outcome = planner.Crashed
	case b.CutShort:
		result.Outcome = planner.CutShort
	case b.Fault != nil:
		result.Outcome, result.At = planner.Unbuildable, planner.ChangeID(b.Fault.Request)
	}
	neverFlaky, err := flakes.NeverFlaky(ctx, s.store, b)
	if err != nil {
		return err
	}
	result.SteadyTests = wire.Strings[planner.TestName](neverFlaky)
	s.tellPlanner(planner.Event{Finished: &result})
	return s.saveEnded(ctx, b)
}

// saveEnded stores a build that ends now.
func (s *step) saveEnded(ctx context.Context, b entity.Build) error {
	s.queue.BuildWaits.Set(&b, "", s.now)
	b.EndedAt = s.now
	return s.store.SaveBuild(ctx, b)
}
