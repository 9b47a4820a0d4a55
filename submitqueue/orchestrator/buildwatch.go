package orchestrator

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// stopGrace is how long a process that is stopping tries to record that it ended a build itself.
const stopGrace = 2 * time.Second

// A watchedRunner wraps the runner for one run of one build. It tells the planner when the
// build overruns, and keeps [entity.Build].RunBy, by which the next process can tell whether this
// one died.
type watchedRunner struct {
	d      Deps
	in     consumer.Delivery
	build  entity.Build
	runner buildrunner.BuildRunner

	// lastRun means that the build is not run again if this run is cut short. One that is cut
	// short for the first time is simply repeated, unless it is a trial.
	lastRun bool

	mu             sync.Mutex
	running, inRun bool
}

// Run implements [buildrunner.BuildRunner].
func (w *watchedRunner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	w.lastRun = spec.Resumed || w.build.Trial
	endTurn, err := w.awaitTurn(ctx, spec)
	if err != nil {
		return buildrunner.Result{}, err
	}
	defer endTurn()

	var reporter sync.WaitGroup
	defer reporter.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	overrun := time.NewTimer(w.build.OverrunAfter)
	defer overrun.Stop()
	if w.build.OverrunAfter > 0 { // an earlier release may have ordered the build
		reporter.Go(func() {
			select {
			case <-overrun.C:
				endTurn()
				w.reportOverrun(watching)
			case <-watching.Done():
			}
		})
	}

	w.setRunning(ctx, true, overrun)
	watched := spec
	watched.Waiting = func(what string) {
		spec.ReportWait(what)
		w.setRunning(ctx, what == "", overrun)
	}
	return w.runner.Run(ctx, watched, log)
}

func (w *watchedRunner) local() bool { return buildrunner.CapabilitiesOf(w.runner).Local }

// withTrialTurn gives a stage's deliveries one turn to share.
func withTrialTurn(construct func(Deps) (consumer.Controller, error)) func(Deps) (consumer.Controller, error) {
	return func(d Deps) (consumer.Controller, error) {
		d.trialTurn = make(chan struct{}, 1)
		return construct(d)
	}
}

// awaitTurn keeps the local trials of different queues apart. Otherwise an innocent change in
// one queue could go down with the culprit in another, in trial after trial.
func (w *watchedRunner) awaitTurn(ctx context.Context, spec buildrunner.Spec) (endTurn func(), _ error) {
	if !w.build.Trial || !w.local() {
		return func() {}, nil
	}
	select {
	case w.d.trialTurn <- struct{}{}:
	default:
		spec.ReportWait("another queue's trial to end")
		select {
		case w.d.trialTurn <- struct{}{}:
			spec.ReportWait("")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return sync.OnceFunc(func() { <-w.d.trialTurn }), nil
}

// setRunning follows the runner's reports. A build that waits for a machine can neither
// overrun nor take the server down.
func (w *watchedRunner) setRunning(ctx context.Context, running bool, overrun *time.Timer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if running == w.running {
		return
	}
	w.running = running
	if overrun.Stop(); running {
		overrun.Reset(w.build.OverrunAfter)
	}
	if w.lastRun && w.local() {
		w.inRun = running
		w.storeInRun(ctx, running)
	}
}

// close records that the process has outlived the run. If another process has taken the build
// over, the record is that one's to keep.
func (w *watchedRunner) close(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.inRun || errors.Is(context.Cause(ctx), messagequeue.ErrLeaseLost) {
		return
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
		defer cancel()
	}
	w.storeInRun(ctx, false)
}

func (w *watchedRunner) storeInRun(ctx context.Context, inRun bool) {
	w.record(ctx, "cannot store whether a build is running", func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, w.build.ID.Number)
		if err != nil || !b.Status.Live() {
			return err
		}
		if b.RunBy = nil; inRun {
			b.RunBy = new(entity.Process(nodes.Self(ctx)))
		}
		return s.store.SaveBuild(ctx, b)
	})
}

func (w *watchedRunner) reportOverrun(ctx context.Context) {
	w.record(ctx, "cannot report that a build has overrun", func(_ context.Context, s *step) error {
		s.tellPlanner(planner.Event{Overran: planner.BuildID(w.build.ID.Number)})
		return nil
	})
}

// record takes a step, and only logs a failure, since the build should go on regardless.
func (w *watchedRunner) record(ctx context.Context, complaint string, take func(context.Context, *step) error) {
	if err := buildrun.Persist(ctx, func() error { return w.d.step(ctx, w.in, take) }); err != nil && ctx.Err() == nil {
		w.in.Logger.Warnw(complaint, "build", w.build.ID.Number, "error", err)
	}
}
