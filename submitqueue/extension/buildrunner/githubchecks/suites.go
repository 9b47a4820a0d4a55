package githubchecks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
)

// confirm makes sure that a commit whose checks are green has no required check still to come.
// It reads the suites before the checks, so that a suite that ends in between hides none.
func (r *Runner) confirm(ctx context.Context, commit entity.SHA) (remote.Build, error) {
	c := r.config.Client
	var unfinished []*gh.CheckSuite
	options := &gh.ListCheckSuiteOptions{ListOptions: gh.ListOptions{PerPage: perPage}}
	for suite, err := range c.Checks.ListCheckSuitesForRefIter(ctx, c.Owner, c.Repo, string(commit), options) {
		if err != nil {
			return remote.Build{}, err
		}
		if suite.GetStatus() != "completed" {
			unfinished = append(unfinished, suite)
		}
	}
	checks, err := list(ctx, c, commit)
	if err != nil {
		return remote.Build{}, err
	}
	build, _ := judge(r.config.Required, checks)
	for _, suite := range unfinished {
		if build.State == remote.Passed && owesCheck(suite, r.config.Required, checks) {
			build = remote.Build{Summary: fmt.Sprintf("waiting for check suite %d, which is %s", suite.GetID(), suite.GetStatus())}
		}
	}
	return build, nil
}

// owesCheck reports whether an unfinished suite shows signs of a required check to
// come. One that is merely busy with other checks does not, or all would be required.
func owesCheck(suite *gh.CheckSuite, required []string, checks []check) bool {
	var sameApp, sameSuite, busy bool
	for _, c := range checks {
		busy = busy || c.suite == suite.GetID() && c.result == ""
		if slices.ContainsFunc(required, func(name string) bool { return strings.EqualFold(name, c.name) }) {
			sameApp = sameApp || c.app == suite.GetApp().GetID()
			sameSuite = sameSuite || c.suite == suite.GetID()
		}
	}
	// Asking for a check again queues its suite, and leaves its old result in place.
	rerequested := sameSuite && suite.GetStatus() == "queued"
	// GitHub queues a suite for every app that could report, and many never do.
	return rerequested || sameApp && !busy
}
