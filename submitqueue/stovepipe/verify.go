package stovepipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/flakes"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

// buildAttempts is how often a build that cannot be run is tried before it gives
// up its worker. An outage uses no attempt.
const buildAttempts = 3

// verify runs one build and records its result. If this process dies, the delivery's lease
// runs out and another process takes the build over.
func (d Deps) verify(ctx context.Context, j job, m *pb.BuildOrder) error {
	runner, err := d.BuildRunner.For(buildrunner.Config{QueueName: j.Partition})
	if err != nil {
		return err
	}
	branch, err := d.trunkBranch(ctx, j)
	if err != nil {
		return err
	}
	b, err := d.Storage.Stovepipe().Build(ctx, j.build(m.Build))
	if err == nil && b.Status.Live() {
		result, runErr := d.run(ctx, j, runner, b, branch)
		err = cmp.Or(ctx.Err(), d.record(ctx, j, m.Build, result, runErr))
	}
	cancel := buildrunner.CapabilitiesOf(runner).Cancel
	if err != nil || cancel == nil {
		return err
	}
	// Whatever ended the build, nothing of it may be left on the CI or the remote.
	err = cancel(ctx, buildrunner.Spec{ID: b.ID, Commit: b.Commit, Branch: branch})
	if err != nil && ctx.Err() == nil && !errs.IsOutage(err) {
		j.Logger.Warnw("cannot clean up after a build", "build", m.Build, "error", err)
		return nil
	}
	return err
}

// trunkBranch returns the name of trunk, from which an outside CI fetches the commit. It is
// empty for a queue that is not on git.
func (d Deps) trunkBranch(ctx context.Context, j job) (string, error) {
	if known := j.config.Destination.Branch; known != "" {
		return known, nil
	}
	locator := destination.LocatorOf(j.queue, d.SourceControl)
	err := locator.FindDefault(ctx, time.Time{})
	found, _ := locator.Destination()
	return found.Branch, err
}

func (d Deps) run(ctx context.Context, j job, runner buildrunner.BuildRunner, b entity.Build, branch string) (buildrunner.Result, error) {
	source, sourceErr := d.SourceControl.For(extension.Config{QueueName: j.Partition})
	analyzer, analyzerErr := d.analyzer(j)
	quarantined, quarantineErr := flakes.Quarantined(ctx, d.Storage.Gateway(), j.Partition)
	err := cmp.Or(sourceErr, analyzerErr, quarantineErr)
	if err == nil {
		// A source that has only recent history now fetches it as far as the build's base.
		_, err = source.Contains(ctx, b.Commit, b.Base)
	}
	if graph, ok := analyzer.(conflict.GraphAnalyzer); ok && err == nil {
		// Given an empty diff, Resolve adds no target. It only translates them for the runner.
		b.Targets, err = graph.Resolve(ctx, sourcecontrol.Diff{Source: source, Base: b.Commit, Heads: []entity.SHA{b.Commit}}, b.Targets)
	}
	if err != nil {
		return buildrunner.Result{}, err
	}
	return buildrun.Run(ctx, d.Runtime(), j.Logger, d.Storage.Stovepipe(), runner, buildrunner.Spec{
		ID: b.ID, Commit: b.Commit, Branch: branch, MayHaveResults: true, Base: b.Base, Targets: b.Targets, Source: source,
		Reports: j.queue.Stovepipe.Reports, Quarantined: quarantined,
		Link:    func(url string) { d.link(ctx, j, b.ID, url) },
		Waiting: func(what string) { d.recordWait(ctx, j, b.ID, what) },
	}, j.queue.Stovepipe.Timeout)
}

// record stores the result of a run, and returns the run's error if the run is to be
// repeated. No error ever counts against a commit.
func (d Deps) record(ctx context.Context, j job, number int64, result buildrunner.Result, runErr error) error {
	hopeless := errs.IsPermanent(runErr) || errors.Is(runErr, buildrunner.ErrSpent)
	again := runErr != nil && !hopeless && (errs.IsOutage(runErr) || j.Attempt < buildAttempts)
	update := func(ctx context.Context, s *step) error {
		s.Troubles.Building = describe(fmt.Sprintf("cannot run build %d", number), runErr)
		switch {
		case again:
			return nil
		case runErr != nil:
			s.RetryBlockedAt = cmp.Or(s.RetryBlockedAt, s.now.Add(j.queue.Recheck))
			s.Finish(number, search.Impossible)
			return s.endBuild(ctx, number, entity.BuildImpossible, buildrunner.Result{Summary: runErr.Error()})
		case result.Passed:
			s.Finish(number, search.Passed)
			return s.endBuild(ctx, number, entity.BuildPassed, buildrunner.Result{Tests: result.Tests})
		default:
			if controlFailed := s.Finish(number, search.Failed); controlFailed {
				s.RetryBlockedAt = cmp.Or(s.RetryBlockedAt, s.now.Add(j.queue.Recheck))
				s.Troubles.Building = fmt.Sprintf("build %d failed at a commit that has passed before, so no commit is blamed until it passes again", number)
			}
			return s.endBuild(ctx, number, entity.BuildFailed, result)
		}
	}
	err := buildrun.Persist(ctx, func() error { return d.step(ctx, j, update) })
	if err == nil && again {
		return runErr
	}
	return err
}

// link stores the URL of a build on an outside CI. The build's log has it too, so a failure is only logged.
func (d Deps) link(ctx context.Context, j job, id entity.BuildID, url string) {
	err := d.step(ctx, j, func(ctx context.Context, s *step) error {
		b, err := s.store.Build(ctx, id)
		if err != nil {
			return err
		}
		b.URL = url
		return s.store.SaveBuild(ctx, b)
	})
	if err != nil && ctx.Err() == nil {
		j.Logger.Warnw("cannot store the link to a build", "build", id.Number, "error", err)
	}
}

// recordWait stores what a live build waits for, or, if what is empty, that it runs. A failure
// is only logged, because the build's timeout does not depend on the record.
func (d Deps) recordWait(ctx context.Context, j job, id entity.BuildID, what string) {
	record := func(ctx context.Context, s *step) error {
		b, err := s.store.Build(ctx, id)
		if err != nil || !b.Status.Live() {
			return err
		}
		s.BuildWaits.Set(&b, wire.Text(what), s.now)
		return s.store.SaveBuild(ctx, b)
	}
	if err := buildrun.Persist(ctx, func() error { return d.step(ctx, j, record) }); err != nil && ctx.Err() == nil {
		j.Logger.Warnw("cannot store what a build waits for", "build", id.Number, "error", err)
	}
}

func (d Deps) analyzer(j job) (conflict.Analyzer, error) {
	if d.Analyzer == nil {
		return all.New(), nil
	}
	return d.Analyzer.For(conflict.Config{QueueName: j.Partition})
}
