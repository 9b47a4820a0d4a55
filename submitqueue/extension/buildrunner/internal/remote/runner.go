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
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
)

// A CI starts builds when it is asked to. It marks the errors that waiting may
// mend as outages.
type CI interface {
	// Find returns every try at spec, newest first.
	Find(ctx context.Context, spec buildrunner.Spec) ([]Build, error)
	// Start starts a try. Its ID is 0 if the CI does not say.
	Start(ctx context.Context, spec buildrunner.Spec) (Build, error)
	// Survey describes in a call or two most of the builds that are running.
	Survey(ctx context.Context) ([]Build, error)
	// Get describes one build. One that has been deleted is Cancelled.
	Get(ctx context.Context, id int64) (Build, error)
	// Cancel is content with a build that has ended.
	Cancel(ctx context.Context, id int64) error
	// Check says what is missing from the set-up.
	Check() error
	// Fingerprint covers the settings that can change a result.
	Fingerprint() entity.Digest
}

// A Runner runs builds on a [CI], and asks about all of them in one poll.
type Runner struct {
	ci   CI
	poll time.Duration
	// survey holds the latest one. Whoever has taken it out may renew it.
	survey chan survey
}

type survey struct {
	at     time.Time
	builds []Build
	err    error
}

// NewRunner returns a runner that polls that often, or else at [DefaultPoll].
func NewRunner(ci CI, poll time.Duration) *Runner {
	r := &Runner{ci: ci, poll: cmp.Or(poll, DefaultPoll), survey: make(chan survey, 1)}
	r.survey <- survey{}
	return r
}

// Check implements extension.Checker.
func (r *Runner) Check() error { return r.ci.Check() }

// Run implements [buildrunner.BuildRunner].
func (r *Runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	f := follower{Runner: r, spec: spec, resuming: spec.Resumed}
	watch := Watch{Spec: spec, Log: log, Poll: r.poll}
	build, err := watch.Until(ctx, f.look, f.cancel)
	return build.Result(), err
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

// get describes a build, at no cost if the latest survey has it.
func (r *Runner) get(ctx context.Context, id int64) (Build, error) {
	var s survey
	select {
	case s = <-r.survey:
	case <-ctx.Done():
		return Build{}, ctx.Err()
	}
	if time.Since(s.at) >= r.poll {
		s.at = time.Now()
		if s.builds, s.err = r.ci.Survey(ctx); ctx.Err() != nil {
			s = survey{} // the end of one build's context is no news for the others
		}
	}
	r.survey <- s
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

// A follower sees one spec through its tries. All that it knows it can learn
// again from the CI, so a crash loses nothing.
type follower struct {
	*Runner
	spec buildrunner.Spec
	// id is that of the try being followed, or 0.
	id int64
	// A start that gave no id is waited for until it is due, and then has failed.
	due time.Time
	// accepted is set if the CI did say yes to that start.
	accepted bool
	// before is how many tries there were before it.
	before int
	// resuming is set until an earlier Run's start has been found or given its due.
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

// start starts the try that follows so many cancelled ones, unless it has.
func (f *follower) start(ctx context.Context, cancelled int) (Build, error) {
	if f.resuming {
		wait := listingLag
		if deadline, ok := ctx.Deadline(); ok {
			wait = min(wait, time.Until(deadline)/2) // or a short build would never start
		}
		f.resuming, f.before, f.due = false, cancelled, time.Now().Add(wait)
	}
	unlisted := Build{Summary: "the CI has yet to list the build"}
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
	// After an error too, since it may be only the answer that was lost.
	f.id, f.accepted, f.before, f.due = build.ID, err == nil, cancelled, time.Now().Add(listingLag)
	if err != nil {
		return Build{}, err
	}
	if f.id == 0 {
		return unlisted, nil
	}
	return Build{ID: build.ID, URL: build.URL}, nil
}

// cancel goes by id, which needs no listing, and by search, which finds any twin.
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
