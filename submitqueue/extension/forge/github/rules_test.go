package github_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
)

func TestRulesetsAndClassicProtectionAddUp(t *testing.T) {
	hub := githubtest.New(t)
	repo := hub.NewRepo("acme", "app")
	read := func(s githubtest.Settings) (forge.Rules, error) {
		repo.Configure(s)
		return github.New(github.Config{Client: repo.Client()}).Rules(t.Context(), "main")
	}
	classic := &gh.Protection{
		RequiredPullRequestReviews: &gh.PullRequestReviewsEnforcement{RequiredApprovingReviewCount: 2, RequireCodeOwnerReviews: true, RequireLastPushApproval: true},
		RequiredStatusChecks:       &gh.RequiredStatusChecks{Checks: &[]*gh.RequiredStatusCheck{{Context: "lint", AppID: new(int64(-1))}}},
		LockBranch:                 &gh.LockBranch{Enabled: new(true)},
	}
	rulesets := make([]githubtest.Ruleset, 100) // The ones that matter are on the second page.
	for i := range rulesets {
		rulesets[i].Rule = "deletion"
	}
	rulesets = append(rulesets,
		githubtest.Ruleset{Rule: "pull_request", Parameters: &gh.PullRequestRuleParameters{
			RequiredApprovingReviewCount: 1, DismissStaleReviewsOnPush: true, AllowedMergeMethods: []gh.PullRequestMergeMethod{"squash", "merge"},
			RequiredReviewers: []*gh.RulesetRequiredReviewer{{MinimumApprovals: new(1)}},
		}},
		githubtest.Ruleset{Rule: "required_status_checks", Parameters: &gh.RequiredStatusChecksRuleParameters{
			RequiredStatusChecks: []*gh.RuleStatusCheck{{Context: "test", IntegrationID: new(int64(15368))}},
		}},
		githubtest.Ruleset{Rule: "required_linear_history"}, githubtest.Ruleset{Rule: "required_signatures"},
		githubtest.Ruleset{Rule: "commit_message_pattern", Bypass: "never"}, githubtest.Ruleset{Rule: "a_rule_of_next_year", Bypass: "exempt"},
	)
	rules, err := read(githubtest.Settings{Protection: classic, Rulesets: rulesets})
	require.NoError(t, err)
	assert.Equal(t, forge.Rules{
		Protected: true, Locked: true, Approvals: 2, DismissesStale: true, Signatures: true,
		Checks:      []forge.RequiredCheck{{Name: "lint"}, {Name: "test", App: 15368}},
		Forbidden:   []entity.Strategy{entity.Rebase, entity.Merge},
		ReviewRules: []string{"a code owner's approval", "an approval from someone other than the last to push"},
		Others:      []string{"the approvals of the required teams", "the rule a_rule_of_next_year"},
	}, rules)

	_, err = read(githubtest.Settings{Protection: classic, NoAdministration: true})
	require.ErrorContains(t, err, "make the token's user an administrator")

	for _, c := range []struct {
		fault    githubtest.Fault
		readable bool
	}{
		{githubtest.Fault{Path: "/rules/", Status: http.StatusNotFound}, true},
		{githubtest.Fault{Path: "/rules/", Status: http.StatusForbidden, Message: "Upgrade to GitHub Pro or make this repository public to enable this feature."}, true},
		{githubtest.Fault{Path: "/rules/", Status: http.StatusForbidden, Message: "Resource not accessible by integration"}, false},
		{githubtest.Fault{Status: http.StatusNotFound}, false},
		{githubtest.Fault{Path: "/graphql", Status: http.StatusOK}, false},
	} {
		mend := hub.Fail(c.fault)
		_, err := read(githubtest.Settings{Protection: classic})
		assert.Equal(t, c.readable, err == nil, "%+v: %v", c.fault, err)
		mend()
	}
}

// GitHub answers 200 to these, so its status alone would leave health at ok while nothing lands.
func TestWhatGitHubWithholdsIsReportedUntilItIsShown(t *testing.T) {
	hub := githubtest.New(t)
	repo := hub.NewRepo("acme", "app")
	pulls := []forge.Pull{{Number: int64(repo.OpenPull(githubtest.PullState{Branch: "a", Head: repo.Write("a", nil).Head}).Number)}}
	site, registry := github.New(github.Config{Client: repo.Client()}), &upstream.Registry{}
	ctx := registry.Context(t.Context())
	troubles := func() (all []upstream.Trouble) {
		rules, err := site.Rules(ctx, "main")
		if err == nil {
			_, err = site.Standings(ctx, rules, pulls)
		}
		for _, report := range registry.Reports() {
			all = append(all, report.Troubles...)
		}
		assert.Equal(t, err != nil, len(all) > 0, "%v, and the troubles %v", err, all)
		return all
	}
	hideRule := func(mended githubtest.Settings) func() func() {
		return func() func() {
			repo.Configure(githubtest.Settings{Protection: &gh.Protection{}, NoAdministration: true})
			return func() { repo.Configure(mended) }
		}
	}
	for _, c := range []struct {
		withhold       func() (show func())
		reading, cause string
	}{
		{hideRule(githubtest.Settings{Protection: &gh.Protection{}}), "the protection of branch main", "an administrator"},
		{hideRule(githubtest.Settings{}), "the protection of branch main", "an administrator"},
		{func() func() { return hub.DenyField("status") }, "the reviews and checks", "Resource not accessible"},
	} {
		show := c.withhold()
		troubles()
		found := troubles()
		require.Len(t, found, 1)
		assert.Equal(t, upstream.Forbidden, found[0].Kind)
		assert.Equal(t, "reading "+c.reading+" of acme/app", found[0].Call)
		assert.Contains(t, found[0].Error, c.cause)
		assert.Positive(t, found[0].For, "the calls that go through between two refusals must not restart the count")
		show()
		assert.Empty(t, troubles())
	}
}

func TestStandingsAreReadWhole(t *testing.T) {
	hub := githubtest.New(t)
	repo := hub.NewRepo("acme", "app")
	repo.Configure(githubtest.Settings{Rulesets: []githubtest.Ruleset{{Rule: "required_deployments"}}})
	site, head := github.New(github.Config{Client: repo.Client()}), repo.Write("shared", nil).Head
	busy, pulls := repo.OpenPull(githubtest.PullState{Branch: "busy", Head: head}), []forge.Pull{{Number: 1}}
	for i := range 30 {
		pulls = append(pulls, forge.Pull{Number: int64(repo.OpenPull(githubtest.PullState{Branch: fmt.Sprint(i), Head: repo.Head("main"), Base: "other"}).Number)})
	}
	// What matters is past the first page of each list.
	for i := range 110 {
		busy.Review(fmt.Sprint("reader-", i), "APPROVED").OpenThread()
		repo.CI.AddCheck(head, 1, fmt.Sprint("optional ", i), "success")
	}
	busy.ResolveThreads()
	busy.OpenThread()
	busy.Review(githubtest.Reviewer, "CHANGES_REQUESTED").Review(githubtest.Reviewer, "COMMENTED").Review(githubtest.Robot, "APPROVED")
	repo.CI.SetRun(repo.CI.Push("busy", head, "rerun"), "failure")
	repo.CI.SetRun(repo.CI.Push("busy", head, "rerun"), "success")
	repo.CI.AddCheck(head, 2, "twin", "failure")
	repo.CI.AddCheck(head, 3, "twin", "success")
	for _, state := range []string{"skipped", "cancelled", "a_state_of_next_year"} {
		repo.CI.AddCheck(head, 1, state, state)
	}

	rules := forge.Rules{ResolvedThreads: true, Checks: []forge.RequiredCheck{{Name: "test"}}, Others: []string{"a deployment"}}
	read := func() forge.Standing {
		standings, err := site.Standings(t.Context(), rules, pulls)
		require.NoError(t, err)
		require.Len(t, standings, len(pulls))
		return standings[1]
	}
	standing := read()
	assert.Equal(t, 1, standing.OpenThreads)
	require.Len(t, standing.Reviews, 112)
	assert.Equal(t, []forge.Review{
		{By: "github:reader-109", Approves: true, Head: head}, {By: "github:ravi", Writer: true, Head: head}, {By: "github:renovate[bot]", Approves: true, Head: head},
	}, standing.Reviews[109:])
	for name, want := range map[string][]forge.CheckState{
		"rerun": {forge.Passed}, "twin": {forge.Passed, forge.Failed},
		"skipped": {forge.Skipped}, "cancelled": {forge.Pending}, "a_state_of_next_year": {forge.Pending},
	} {
		var states []forge.CheckState
		for _, check := range (forge.RequiredCheck{Name: name}).Among(standing.Checks) {
			states = append(states, check.State)
		}
		assert.Equal(t, want, states, name)
	}

	busy.Approve()
	assert.False(t, read().Mergeable)
	repo.Deploy()
	assert.True(t, read().Mergeable)
}

// The model stamps every second comment as updated a second after it was created.
func TestOnlyACommentThatWasEditedCountsAsEdited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repo := githubtest.New(t).NewRepo("acme", "app")
		began, head := time.Now(), repo.Head("main")
		for i, editAfter := range []time.Duration{0, 0, 2 * time.Second, time.Minute} {
			pull := repo.OpenPull(githubtest.PullState{Branch: fmt.Sprint(i), Base: "other", Head: head})
			pull.Comment(githubtest.Writer, "/land")
			if time.Sleep(editAfter); editAfter > 0 {
				pull.EditComments("An afterthought.")
			}
		}
		orders, err := github.New(github.Config{Client: repo.Client()}).Orders(t.Context(), began)
		require.NoError(t, err)
		require.Len(t, orders, 4)
		for _, order := range orders {
			assert.Equal(t, order.Pull > 2, order.Edited, "#%d", order.Pull)
		}
	})
}
