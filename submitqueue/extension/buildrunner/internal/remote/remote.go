// Package remote follows builds on an outside CI. It holds what is the same for
// every CI: starting a build once, waiting through outages, and cancelling.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A State is how far a build has got.
type State int

// The states. Whatever a CI says that is not understood is Running.
const (
	Running State = iota
	Passed
	Failed
	Cancelled
)

// A Build is one try at a [buildrunner.Spec], as the CI last described it.
type Build struct {
	ID    int64
	State State
	// Summary says how it failed, or what it is waiting for.
	Summary string
	URL     string
	// QueuedFor is set while the build is in the CI's queue, and names what it waits for there.
	QueuedFor string
}

// Branch returns the branch that holds spec's commit.
func Branch(spec buildrunner.Spec) string { return cmp.Or(spec.Branch, spec.ID.Branch()) }

// Name identifies a build among those of its branch. It includes the commit, since build
// numbers start again in a new database. It holds nothing that a change's
// author wrote, so it cannot ask the CI to skip the build.
func Name(spec buildrunner.Spec) string {
	return fmt.Sprintf("Build %d of queue %s at %s", spec.ID.Number, spec.ID.Queue, spec.Commit.Short())
}

// maxTargetBytes is half of what a workflow's inputs may hold together.
const maxTargetBytes = 32 << 10

// Targets returns spec's targets, one a line. If they are too many, it returns the target
// that stands for everything.
func Targets(spec buildrunner.Spec) string {
	lines := make([]string, len(spec.Targets))
	for i, target := range spec.Targets {
		lines[i] = string(target)
	}
	if text := strings.Join(lines, "\n"); len(text) <= maxTargetBytes {
		return text
	}
	return string(planner.Everything)
}

const (
	// DefaultPoll is how often a CI is asked about its builds.
	DefaultPoll = 10 * time.Second
	// forbiddenPause follows a 403, so that one which lasts is soon found out. The transport
	// does not send a forbidden call that often for long.
	forbiddenPause = 2 * time.Second
	// cancelTimeout is short because a process that is stopping waits this long.
	cancelTimeout = 10 * time.Second
)

// A Watch polls the CI for one call of Run, and writes what it sees to the build's log.
type Watch struct {
	Spec buildrunner.Spec
	Log  io.Writer
	Poll time.Duration

	last Build
	// outage is why the latest look failed, if it did.
	outage error
	// logged is the last line that was written to Log.
	logged string
}

// Until calls look at every poll, through any outage, until it returns a build
// that has ended. If the build stops being wanted first, it calls cancel.
func (w *Watch) Until(ctx context.Context, look func(context.Context) (Build, error), cancel func(context.Context) error) (Build, error) {
	for ctx.Err() == nil {
		build, err := look(ctx)
		pause := cmp.Or(w.Poll, DefaultPoll)
		if upstream.IsForbidden(err) {
			pause = min(pause, forbiddenPause)
		}
		switch {
		case err == nil:
			if w.record(build); build.State != Running {
				return build, nil
			}
		case ctx.Err() != nil:
		case upstream.IsLasting(err):
			// Waiting would hold a worker, and the requests behind this build, for ever.
			return w.last, errs.Permanent(fmt.Errorf("the CI keeps refusing the queue; run sq doctor: %w", err))
		case errs.IsOutage(err):
			if w.outage = err; w.last.URL == "" {
				w.Spec.ReportWait("the CI to accept it")
			}
			w.log("waiting for the CI: " + err.Error())
		default:
			return w.last, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return w.last, w.stop(ctx, cancel)
}

// stop returns the error of a Run whose context has ended. It cancels the build if that is
// unwanted, but not if an outage may be why it ran out of time.
func (w *Watch) stop(ctx context.Context, cancel func(context.Context) error) error {
	cause := context.Cause(ctx)
	if !errors.Is(cause, buildrunner.ErrUnwanted) {
		return cause
	}
	if w.outage != nil {
		return w.outage
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	switch err := cancel(ctx); {
	case err == nil:
	case errs.IsOutage(err) || ctx.Err() != nil:
		return errs.Outage(err)
	default:
		w.log("cannot cancel the build: " + err.Error())
	}
	return cause
}

// CancelRest tries once to cancel the remaining jobs of a build whose result is already known.
func (w *Watch) CancelRest(ctx context.Context, cancel func(context.Context) error) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	if err := cancel(ctx); err != nil {
		w.log("cannot cancel the rest of the build: " + err.Error())
	}
}

func (w *Watch) record(build Build) {
	if build.URL != "" && build.URL != w.last.URL {
		w.log(build.URL)
		if w.Spec.Link != nil {
			w.Spec.Link(build.URL)
		}
	}
	w.log(build.Summary)
	w.Spec.ReportWait(build.QueuedFor)
	w.last, w.outage = build, nil
}

// log adds a line to the build's log, unless it would repeat the last.
func (w *Watch) log(line string) {
	if line != "" && line != w.logged {
		w.logged = line
		fmt.Fprintln(w.Log, line)
	}
}

// Result converts b to the result of a Run.
func (b Build) Result() buildrunner.Result {
	if b.State == Passed {
		return buildrunner.Result{Passed: true, URL: b.URL}
	}
	return buildrunner.Result{Summary: b.Summary, URL: b.URL}
}
