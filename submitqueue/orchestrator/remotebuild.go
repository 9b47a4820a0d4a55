package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// linkBuild stores the page of a running build. A failure is only logged, since
// the build's result brings the link again.
func (d Deps) linkBuild(ctx context.Context, in consumer.Delivery, number int64, url string) {
	err := d.step(ctx, in, func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, number)
		if err != nil {
			return err
		}
		b.URL = url
		return s.store.SaveBuild(ctx, b)
	})
	if err != nil && ctx.Err() == nil {
		in.Logger.Warnw("cannot store the link to a build", "build", number, "error", err)
	}
}

// cancelBuild ends a build that was stopped while no process was following it,
// or while its CI was out of reach.
func (d Deps) cancelBuild(ctx context.Context, b entity.Build) error {
	runner, err := d.BuildRunner.For(buildrunner.Config{QueueName: b.ID.Queue})
	source, sourceErr := d.SourceControl.For(buildrunner.Config{QueueName: b.ID.Queue})
	if err := cmp.Or(err, sourceErr); err != nil {
		return err
	}
	spec := buildrunner.Spec{ID: b.ID, Commit: b.Commit, Base: b.Base, Targets: b.Targets, Source: source, Resumed: true}
	if cancel := buildrunner.CapabilitiesOf(runner).Cancel; cancel != nil {
		return cancel(ctx, spec)
	}
	if b.URL == "" {
		return nil
	}
	// The build has a page, so it runs elsewhere, and a wrapper may be hiding Cancel.
	// Every wrapper passes Run on, and Run cancels a build that is no longer wanted.
	unwanted, end := context.WithCancelCause(ctx)
	end(buildrunner.ErrUnwanted)
	if _, err := runner.Run(unwanted, spec, io.Discard); errs.IsOutage(err) {
		return err
	}
	return nil
}

// cancellationWindow is how many recent builds are searched for earlier cancellations of
// the same requests.
const cancellationWindow = 256

// replaceBuild handles a build that was cancelled on its CI and cannot be restarted. It ends
// the build without a verdict, so that the planner starts another. If the same requests have
// been cancelled too often, the build fails instead.
func (d Deps) replaceBuild(ctx context.Context, in consumer.Delivery, number int64, result buildrunner.Result) error {
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, number)
		if err != nil || !b.Status.Live() {
			return err
		}
		recent, err := s.store.Builds(ctx, s.name, storage.Page{After: number - cancellationWindow, Limit: cancellationWindow})
		if err != nil {
			return err
		}
		cancellations := 1
		for _, earlier := range recent {
			// The planner gives no summary to the builds that it stops.
			if earlier.Status == entity.BuildStopped && earlier.Summary != "" && slices.Equal(earlier.Requests, b.Requests) {
				cancellations++
			}
		}
		b.Summary = wire.Text(result.Summary)
		if cancellations >= buildrunner.MaxCancellations {
			b.Status, b.Summary = entity.BuildFailed, fmt.Sprintf("%s, in %d builds", b.Summary, cancellations)
			return s.finishBuild(ctx, b)
		}
		b.Status = entity.BuildStopped
		return s.finishBuild(ctx, b)
	})
}
