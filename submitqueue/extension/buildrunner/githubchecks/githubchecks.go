// Package githubchecks waits for named checks on a candidate, from any CI that
// starts on a push and reports to GitHub. docs/github-checks.md describes the
// set-up.
//
// GitHub keeps checks by commit. So the runner accepts only a stand-in commit, or a
// build would be judged by what a pull request or an earlier build left there.
package githubchecks

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/namedchecks"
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
func CheckNames(required []string) error { return namedchecks.CheckNames(required) }

// A Runner triggers nothing: the push of the candidate's branch has done that.
type Runner struct{ config Config }

// New returns a runner.
func New(c Config) *Runner { return &Runner{c} }

// Check implements extension.Checker.
func (r *Runner) Check() error {
	if r.config.Client == nil {
		return errors.New("GitHub's Config needs a Client")
	}
	return CheckNames(r.config.Required)
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (r *Runner) Capabilities() buildrunner.Capabilities {
	return namedchecks.Capabilities("github_checks", r.config.Required, r.Cancel)
}

// TriggeredByPush implements [buildrunner.PushTriggered].
func (*Runner) TriggeredByPush() {}

// Run implements [buildrunner.BuildRunner]. Only a new push starts a check again,
// so one that was cancelled gives [buildrunner.ErrSpent].
func (r *Runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	c := r.config
	wait := namedchecks.Wait{
		Site: "GitHub", Required: c.Required, Grace: c.Grace, Poll: c.Poll,
		Page:    c.Client.WebURL("commit", string(spec.Commit), "checks"),
		List:    func(ctx context.Context) ([]namedchecks.Check, error) { return list(ctx, c.Client, spec.Commit) },
		Confirm: func(ctx context.Context) (remote.Build, error) { return r.confirm(ctx, spec.Commit) },
		Cancel:  func(ctx context.Context) error { return r.Cancel(ctx, spec) },
		Inspect: r.inspect,
		HeldBack: func(ctx context.Context) (bool, error) {
			suites, err := r.unfinishedSuites(ctx, spec.Commit)
			return slices.ContainsFunc(suites, isHeldBack), err
		},
	}
	return wait.Run(ctx, spec, log)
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
