// Package namedchecks waits for named checks on a candidate. It serves every runner whose CI
// starts on a push, and reports to a forge that keeps its results by commit.
package namedchecks

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
)

const defaultGrace, defaultPoll = 10 * time.Minute, 15 * time.Second

// AMachine is what a build waits for while its checks are queued.
const AMachine = "the CI to start its checks"

// Capabilities are those of a runner that waits for the required checks. Its kind is its key in
// the config, and cancel may be nil.
func Capabilities(kind string, required []string, cancel func(context.Context, buildrunner.Spec) error) buildrunner.Capabilities {
	settings := append([]string{kind}, slices.Sorted(slices.Values(required))...)
	return buildrunner.Capabilities{Fingerprint: entity.DigestOf(settings...), NeedsStandIn: true, Cancel: cancel}
}

// A Wait follows the checks of one build.
type Wait struct {
	// Site names the forge, and Page is where it shows the commit's checks.
	Site, Page string
	// Required must pass [CheckNames].
	Required []string
	// Grace is how long a required check may be absent while no other is running, and Poll is
	// how often to look. Zero is the default of each.
	Grace, Poll time.Duration
	// List returns the commit's checks, without the queue's own.
	List func(context.Context) ([]Check, error)

	// The rest are optional.

	// HeldBack reports whether checks that are absent wait for their turn to start.
	HeldBack func(context.Context) (bool, error)
	// Confirm has the last word on a build whose required checks have all passed.
	Confirm func(context.Context) (remote.Build, error)
	// Cancel stops the checks that are still running.
	Cancel func(context.Context) error
	// Inspect reads the test reports of a build that has ended.
	Inspect remote.Inspector
}

// Run is the Run of a [buildrunner.BuildRunner]. Only a new push starts a check again, so one
// that was cancelled gives [buildrunner.ErrSpent].
func (w Wait) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	if err := CheckNames(w.Required); err != nil {
		return buildrunner.Result{}, errs.Permanent(err)
	}
	if spec.MayHaveResults {
		return buildrunner.Result{}, errs.Permanent(fmt.Errorf("%s keeps checks by commit, so the build needs a stand-in commit, and it was given none; "+
			"if the runner is wrapped, give the wrapper a Capabilities method that returns buildrunner.CapabilitiesOf the runner", w.Site))
	}
	if w.Cancel == nil {
		w.Cancel = func(context.Context) error { return nil }
	}
	quietSince := time.Now()
	watch := remote.Watch{Spec: spec, Log: log, Poll: cmp.Or(w.Poll, defaultPoll)}
	build, err := watch.Until(ctx, func(ctx context.Context) (remote.Build, error) { return w.look(ctx, &quietSince) }, w.Cancel)
	if err == nil && build.State != remote.Passed {
		watch.CancelRest(ctx, w.Cancel)
	}
	if build.State == remote.Cancelled {
		err = buildrunner.ErrSpent
	}
	if err != nil || w.Inspect == nil {
		return build.Result(), err
	}
	return remote.Inspect(ctx, build, spec, w.Inspect), nil
}

// look describes the build. It keeps in quietSince the last time that any check may have been at work.
func (w Wait) look(ctx context.Context, quietSince *time.Time) (remote.Build, error) {
	checks, err := w.List(ctx)
	build, absent := Judge(w.Required, checks)
	queued := OnlyQueued(w.Required, checks)
	if err == nil && absent != "" && !anyRunning(checks) && w.HeldBack != nil {
		queued, err = w.HeldBack(ctx)
	}
	if queued && build.State == remote.Running {
		build.QueuedFor = AMachine
	}
	// A job that waits for another has no check until that one ends.
	if err != nil || queued || anyRunning(checks) {
		*quietSince = time.Now()
	}
	if grace := cmp.Or(w.Grace, defaultGrace); build.State == remote.Running && absent != "" && time.Since(*quietSince) >= grace {
		build.State, build.Summary = remote.Failed, fmt.Sprintf("%s did not report within %s", absent, grace)
	}
	if err == nil && build.State == remote.Passed && w.Confirm != nil {
		build, err = w.Confirm(ctx)
	}
	build.URL = cmp.Or(build.URL, w.Page)
	return build, err
}
