package githubchecks

import (
	"context"
	"fmt"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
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
	build, _ := judge(r.config.Required, checks)
	for _, suite := range unfinished {
		if build.State == remote.Passed && owesCheck(suite, r.config.Required, checks) {
			build = remote.Build{Summary: fmt.Sprintf("waiting for check suite %d, which is %s", suite.GetID(), suite.GetStatus())}
			if isHeldBack(suite) {
				build.QueuedFor = aMachine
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

// owesCheck reports whether an unfinished suite shows signs of a required check to
// come. One that is merely busy with other checks does not, or all would be required.
func owesCheck(suite *gh.CheckSuite, required []string, checks []check) bool {
	var sameApp, sameSuite, busy bool
	for _, c := range checks {
		busy = busy || c.suite == suite.GetID() && c.result == ""
		if c.isAmong(required) {
			sameApp = sameApp || c.app == suite.GetApp().GetID()
			sameSuite = sameSuite || c.suite == suite.GetID()
		}
	}
	// Asking for a check again queues its suite, and leaves its old result in place.
	rerequested := sameSuite && suite.GetStatus() == "queued"
	// GitHub queues a suite for every app that could report, and many never do.
	return rerequested || sameApp && !busy
}
