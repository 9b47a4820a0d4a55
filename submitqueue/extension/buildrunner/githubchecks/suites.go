package githubchecks

import (
	"context"
	"fmt"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/namedchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
)

// confirm makes sure that a commit whose checks are green has no required check still to come.
// It reads the suites before the checks, so that a suite that ends in between hides none.
func (r *Runner) confirm(ctx context.Context, commit entity.SHA) (remote.Build, error) {
	unfinished, err := r.unfinishedSuites(ctx, commit)
	if err != nil {
		return remote.Build{}, err
	}
	checks, err := list(ctx, r.config.Client, commit)
	if err != nil {
		return remote.Build{}, err
	}
	build, _ := namedchecks.Judge(r.config.Required, checks)
	for _, suite := range unfinished {
		if build.State == remote.Passed && mayOweCheck(suite, r.config.Required, checks) {
			build = remote.Build{Summary: fmt.Sprintf("waiting for check suite %d, which is %s and may have another job of a required name", suite.GetID(), suite.GetStatus())}
			if isHeldBack(suite) || namedchecks.OnlyQueued(nil, checks) {
				build.QueuedFor = namedchecks.AMachine
			}
		}
	}
	return build, nil
}

func (r *Runner) unfinishedSuites(ctx context.Context, commit entity.SHA) (unfinished []*gh.CheckSuite, _ error) {
	c, options := r.config.Client, &gh.ListCheckSuiteOptions{ListOptions: gh.ListOptions{PerPage: perPage}}
	for suite, err := range c.Checks.ListCheckSuitesForRefIter(ctx, c.Owner, c.Repo, string(commit), options) {
		if err != nil {
			return nil, err
		}
		if suite.GetStatus() != "completed" {
			unfinished = append(unfinished, suite)
		}
	}
	return unfinished, nil
}

// isHeldBack reports whether a suite is that of a workflow which waits for its concurrency
// group, and so has no checks yet. The status "queued" says nothing of a suite, because an
// app that never reports has it too.
func isHeldBack(suite *gh.CheckSuite) bool { return suite.GetStatus() == "pending" }

// mayOweCheck reports whether a required check may yet come from an unfinished suite. A job that
// waits for another has no check, so any suite of an app that reports a required name may
// hold one more job of that name. The suites of other apps are not waited for, since GitHub
// queues one for every app that could report, and many never do.
func mayOweCheck(suite *gh.CheckSuite, required []string, checks []namedchecks.Check) bool {
	return slices.ContainsFunc(checks, func(c namedchecks.Check) bool { return c.IsAmong(required) && c.App == suite.GetApp().GetID() })
}
