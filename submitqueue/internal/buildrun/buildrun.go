// Package buildrun runs one build and stores its log, for any service that has builds.
//
// A stage calls [Run] while it holds the build's message. The message's lease is
// then the build's: if the process dies, another is handed the message.
package buildrun

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// Run calls the runner and stores its output. A build that runs out of time has
// failed, and the waits that its runner reports do not count towards that time. spec.Waiting
// is told of each change in what the build waits for. If the store meanwhile records the build as ended, the runner is stopped, and
// the caller must ignore the result.
func Run(
	ctx context.Context, rt pipeline.Runtime, logger *zap.SugaredLogger,
	store storage.BuildRecords, runner buildrunner.BuildRunner, spec buildrunner.Spec, timeout time.Duration,
) (buildrunner.Result, error) {
	var err error
	if spec.Resumed, err = store.BeginRun(ctx, spec.ID); err != nil {
		return buildrunner.Result{}, err
	}
	log := openLog(ctx, store, spec.ID)
	runOnce := func(spec buildrunner.Spec, again bool) (buildrunner.Result, error) {
		clock := startClock(ctx, timeout)
		spec.Waiting = clock.follow(spec.Waiting, again)
		result, how, err := supervise(clock, store, runner, spec, timeout, log)
		metrics.Builds.In(rt.Scope, rt.Service, spec.ID.Queue, string(how)).Record(timeout - clock.left())
		return result, err
	}
	result, err := runOnce(spec, spec.Resumed)
	for errors.Is(err, buildrunner.ErrDisplaced) {
		_, _ = io.WriteString(log, "\nThe build was stopped to make room for a hotfix. It starts again when a slot is free.\n")
		result, err = runOnce(spec, true)
	}
	result.Summary = summarize(result)
	logProblem(log, result.Tests)
	if err := log.close(ctx); err != nil && ctx.Err() == nil {
		logger.Warnw("cannot store the end of a build's output", "build", spec.ID.Number, "error", err)
	}
	return result, err
}

// Persist calls save until it meets no outage, or ctx ends. A build's result is only in
// memory until then, so returning the error to the engine would run the build again.
func Persist(ctx context.Context, save func() error) error {
	for {
		if err := save(); !errs.IsOutage(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// An outcome is how a run ended, as [metrics.Builds] counts it.
type outcome string

func supervise(
	ctx *clock, store storage.BuildRecords, runner buildrunner.BuildRunner, spec buildrunner.Spec, timeout time.Duration, log io.Writer,
) (buildrunner.Result, outcome, error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer ctx.stop(nil)
	watcher.Go(func() {
		awaitStop(ctx.Context, store, spec.ID)
		ctx.stop(buildrunner.ErrUnwanted)
	})

	result, err := runner.Run(ctx, spec, log)
	if bad, ok := errors.AsType[*sourcecontrol.ContentError](err); ok {
		_, _ = io.WriteString(log, "The commit cannot be checked out: "+bad.Reason+"\n") // the summary has it too
		result, err = buildrunner.Result{Summary: bad.Reason}, nil
	}
	switch cause := context.Cause(ctx); {
	case err == nil && result.Passed:
		return result, "passed", nil
	case err == nil && cause == nil:
		return result, "failed", nil
	case cause == nil && errors.Is(err, buildrunner.ErrDisplaced):
		return result, "interrupted", err
	case cause == nil || errs.IsOutage(err):
		return result, "error", err
	case ctx.ranOut():
		summary := "timed out after " + timeout.String()
		if result.Summary != "" {
			summary += ": " + result.Summary
		}
		return buildrunner.Result{Summary: summary, URL: result.URL}, "timed_out", nil
	case errors.Is(cause, buildrunner.ErrUnwanted):
		return buildrunner.Result{}, "stopped", nil // a stopped build's result is not recorded
	default:
		// The process is stopping. A build that it killed has not failed.
		return buildrunner.Result{}, "interrupted", ctx.Err()
	}
}

// awaitStop returns when the build or ctx has ended, and sits out any outage of
// the database.
func awaitStop(ctx context.Context, store storage.BuildRecords, id entity.BuildID) {
	for store.AwaitBuildEnd(ctx, id) != nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
