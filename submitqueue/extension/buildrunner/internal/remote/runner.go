package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// A CI starts builds when it is asked to. It marks the errors that waiting may
// mend as outages.
type CI interface {
	// Find returns every try at spec, newest first.
	Find(ctx context.Context, spec buildrunner.Spec) ([]Build, error)
	// Start starts a try, which is usually queued. Its ID is 0 if the CI does not say. If
	// the CI finds the commit's own definition of its build invalid, the try has failed.
	Start(ctx context.Context, spec buildrunner.Spec) (Build, error)
	// Recent lists the running or most recent builds, in a call or two. It may miss some.
	Recent(ctx context.Context) ([]Build, error)
	// Get describes one build. One that has been deleted is Cancelled.
	Get(ctx context.Context, id int64) (Build, error)
	// Cancel cancels a build. It is no error if the build has already ended.
	Cancel(ctx context.Context, id int64) error
	// Inspect is an [Inspector].
	Inspect(ctx context.Context, build Build, spec buildrunner.Spec, reports *testreport.Collector) (failedJobs []string, _ error)
	// Check says what is missing from the set-up.
	Check() error
	// Fingerprint covers the settings that can change a result.
	Fingerprint() entity.Digest
}

// A Runner runs builds on a [CI], and asks about all of them in one poll.
type Runner struct {
	ci   CI
	poll time.Duration
	// latest holds the last result of Recent. Taking it out of the channel locks it.
	latest chan listing
}

type listing struct {
	at     time.Time
	builds []Build
	err    error
}

// NewRunner returns a runner that polls that often, or else at [DefaultPoll].
func NewRunner(ci CI, poll time.Duration) *Runner {
	r := &Runner{ci: ci, poll: cmp.Or(poll, DefaultPoll), latest: make(chan listing, 1)}
	r.latest <- listing{}
	return r
}

// Check implements extension.Checker.
func (r *Runner) Check() error { return r.ci.Check() }

// Run implements [buildrunner.BuildRunner].
func (r *Runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	f := follower{Runner: r, spec: spec, resuming: spec.Resumed}
	watch := Watch{Spec: spec, Log: log, Poll: r.poll}
	build, err := watch.Until(ctx, f.look, f.cancel)
	if err != nil || build.ID == 0 { // a build that was cancelled too often has no id
		return build.Result(), err
	}
	return Inspect(ctx, build, spec, r.ci.Inspect), nil
}

// Cancel implements [buildrunner.Canceller].
func (r *Runner) Cancel(ctx context.Context, spec buildrunner.Spec) error {
	tries, err := r.ci.Find(ctx, spec)
	for _, try := range tries {
		if try.State == Running {
			err = errors.Join(err, r.ci.Cancel(ctx, try.ID))
		}
	}
	return err
}

// get describes a build, at no cost if the latest listing has it.
func (r *Runner) get(ctx context.Context, id int64) (Build, error) {
	var s listing
	select {
	case s = <-r.latest:
	case <-ctx.Done():
		return Build{}, ctx.Err()
	}
	if time.Since(s.at) >= r.poll {
		s.at = time.Now()
		if s.builds, s.err = r.ci.Recent(ctx); ctx.Err() != nil {
			s = listing{} // the other builds must not get this build's context error
		}
	}
	r.latest <- s
	if s.err != nil {
		return Build{}, s.err
	}
	if i := slices.IndexFunc(s.builds, func(b Build) bool { return b.ID == id }); i >= 0 {
		return s.builds[i], nil
	}
	return r.ci.Get(ctx, id)
}

// listingLag is how long a CI may take to list a build that it has accepted.
const listingLag = 2 * time.Minute

// A follower starts a build and follows it, and starts another try if somebody cancels it
// on the CI. It can read all of its state from the CI again, so a crash loses nothing.
type follower struct {
	*Runner
	spec buildrunner.Spec
	// id is that of the try being followed, or 0.
	id int64
	// due is the time by which the CI must list a try whose start returned no id.
	due time.Time
	// accepted is set if that start returned no error.
	accepted bool
	// before is how many tries there were before it.
	before int
	// resuming is set if an earlier Run may have started a try that is not yet found or waited for.
	resuming bool
}

func (f *follower) look(ctx context.Context) (Build, error) {
	if f.id != 0 {
		if build, err := f.get(ctx, f.id); err != nil || build.State != Cancelled {
			return build, err
		}
		f.id = 0
	}
	tries, err := f.ci.Find(ctx, f.spec)
	if err != nil {
		return Build{}, err
	}
	if i := slices.IndexFunc(tries, func(b Build) bool { return b.State != Cancelled }); i >= 0 {
		f.id, f.resuming = tries[i].ID, false
		return tries[i], nil
	}
	if len(tries) >= buildrunner.MaxCancellations {
		return Build{State: Failed, Summary: fmt.Sprintf("cancelled from the CI side %d times", len(tries)), URL: tries[0].URL}, nil
	}
	return f.start(ctx, len(tries))
}

// start starts a new try after that many cancelled ones. If it may have done so already, it
// waits for the CI to list that try instead.
func (f *follower) start(ctx context.Context, cancelled int) (Build, error) {
	if f.resuming {
		f.resuming, f.before, f.due = false, cancelled, time.Now().Add(listingLag)
	}
	unlisted := Build{Summary: "the CI has yet to list the build", QueuedFor: "the CI to list it"}
	switch early := time.Now().Before(f.due); {
	case cancelled != f.before:
	case early && f.accepted:
		return unlisted, nil
	case early:
		// As an outage, this time is not held against the build.
		return Build{}, errs.Outage(errors.New("it may have started the build already, and have yet to list it"))
	case f.accepted:
		return Build{}, fmt.Errorf("the CI accepted the build, and %s later does not list it; run sq doctor", listingLag)
	}
	build, err := f.ci.Start(ctx, f.spec)
	if upstream.IsForbidden(err) {
		return Build{}, err // nothing was started
	}
	// The start is recorded even after an error, since only the answer may have been lost.
	f.id, f.accepted, f.before, f.due = build.ID, err == nil, cancelled, time.Now().Add(listingLag)
	if err != nil {
		return Build{}, err
	}
	if build.State == Failed {
		return build, nil
	}
	if f.id == 0 {
		return unlisted, nil
	}
	return Build{ID: build.ID, URL: build.URL, QueuedFor: build.QueuedFor}, nil
}

// cancel cancels the followed try, which the CI may not list yet, and any duplicate that it does list.
func (f *follower) cancel(ctx context.Context) (err error) {
	if f.id != 0 {
		err = f.ci.Cancel(ctx, f.id)
	}
	return errors.Join(err, f.Cancel(ctx, f.spec))
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (r *Runner) Capabilities() buildrunner.Capabilities {
	return buildrunner.Capabilities{Fingerprint: r.ci.Fingerprint(), Cancel: r.Cancel}
}
