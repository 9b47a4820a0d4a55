// Package githubchecks waits for named checks on a candidate, from any CI that
// starts on a push and reports to GitHub. docs/github-checks.md describes the
// set-up.
//
// GitHub keeps checks by commit. So the runner accepts only a stand-in commit, or a
// build would be judged by what a pull request or an earlier build left there.
package githubchecks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Config says which checks count.
type Config struct {
	Client *github.Client
	// Required names check runs and commit statuses. It must pass [CheckNames].
	Required []string
	// Grace is how long a required check may be absent while no other is running.
	// The default is 10 minutes.
	Grace time.Duration
	// Poll is how often to ask about each build. The default is 15 s.
	Poll time.Duration
}

// CheckNames refuses a list of required checks that would prove nothing.
func CheckNames(required []string) error {
	if len(required) == 0 {
		return errors.New("at least one check must be required, or every build would pass")
	}
	for _, name := range required {
		if strings.TrimSpace(name) == "" {
			return errors.New("the name of a required check is empty")
		}
		if isOurs(name) {
			return fmt.Errorf("%q is the queue's own status, and not a check of its CI", name)
		}
	}
	return nil
}

// A Runner triggers nothing: the push of the candidate's branch has done that.
type Runner struct{ config Config }

// New returns a runner.
func New(c Config) *Runner {
	c.Grace, c.Poll = cmp.Or(c.Grace, 10*time.Minute), cmp.Or(c.Poll, 15*time.Second)
	return &Runner{c}
}

// Check implements extension.Checker.
func (r *Runner) Check() error {
	if r.config.Client == nil {
		return errors.New("GitHub's Config needs a Client")
	}
	return CheckNames(r.config.Required)
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (r *Runner) Capabilities() buildrunner.Capabilities {
	settings := append([]string{"github_checks"}, slices.Sorted(slices.Values(r.config.Required))...)
	return buildrunner.Capabilities{Fingerprint: entity.DigestOf(settings...), NeedsStandIn: true, Cancel: r.Cancel}
}

const aMachine = "the CI to start its checks"

// TriggeredByPush implements [buildrunner.PushTriggered].
func (*Runner) TriggeredByPush() {}

// Run implements [buildrunner.BuildRunner]. Only a new push starts a check again,
// so one that was cancelled gives [buildrunner.ErrSpent].
func (r *Runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	c := r.config
	if err := CheckNames(c.Required); err != nil {
		return buildrunner.Result{}, errs.Permanent(err)
	}
	if spec.MayHaveResults {
		return buildrunner.Result{}, errs.Permanent(errors.New("GitHub keeps checks by commit, so the build needs a stand-in commit, and it was given none; " +
			"if the runner is wrapped, give the wrapper a Capabilities method that returns buildrunner.CapabilitiesOf the runner"))
	}
	page := c.Client.WebURL("commit", string(spec.Commit), "checks")
	quietSince := time.Now()
	look := func(ctx context.Context) (remote.Build, error) {
		checks, err := list(ctx, c.Client, spec.Commit)
		build, absent := judge(c.Required, checks)
		queued := onlyQueued(c.Required, checks)
		if err == nil && absent != "" && !anyRunning(checks) {
			var suites []*gh.CheckSuite
			suites, err = r.unfinishedSuites(ctx, spec.Commit)
			queued = slices.ContainsFunc(suites, isHeldBack)
		}
		if queued && build.State == remote.Running {
			build.QueuedFor = aMachine
		}
		// A job that waits for another has no check until that one ends.
		if err != nil || queued || anyRunning(checks) {
			quietSince = time.Now()
		}
		if build.State == remote.Running && absent != "" && time.Since(quietSince) >= c.Grace {
			build.State, build.Summary = remote.Failed, fmt.Sprintf("%s did not report within %s", absent, c.Grace)
		}
		if err == nil && build.State == remote.Passed {
			build, err = r.confirm(ctx, spec.Commit)
		}
		build.URL = cmp.Or(build.URL, page)
		return build, err
	}
	watch := remote.Watch{Spec: spec, Log: log, Poll: c.Poll}
	cancel := func(ctx context.Context) error { return r.Cancel(ctx, spec) }
	build, err := watch.Until(ctx, look, cancel)
	if err == nil && build.State != remote.Passed {
		watch.CancelRest(ctx, cancel)
	}
	if build.State == remote.Cancelled {
		err = buildrunner.ErrSpent
	}
	if err != nil {
		return build.Result(), err
	}
	return remote.Inspect(ctx, build, spec, r.inspect), nil
}

// Cancel implements [buildrunner.Canceller]. It can stop only GitHub Actions, and
// only with a permission that the runner does not otherwise need.
func (r *Runner) Cancel(ctx context.Context, spec buildrunner.Spec) error {
	if spec.Branch != "" {
		return nil // those runs are not the queue's
	}
	if err := r.cancelRuns(upstream.Optional(ctx), spec); !github.IsHidden(err) {
		return err
	}
	return nil
}

func (r *Runner) cancelRuns(ctx context.Context, spec buildrunner.Spec) error {
	c := r.config.Client
	filter := &gh.ListWorkflowRunsOptions{Branch: spec.ID.Branch(), HeadSHA: string(spec.Commit), ListOptions: gh.ListOptions{PerPage: perPage}}
	for run, err := range c.Actions.ListRepositoryWorkflowRunsIter(ctx, c.Owner, c.Repo, filter) {
		if err == nil && run.GetStatus() != "completed" {
			err = c.CancelRun(ctx, run.GetID())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
