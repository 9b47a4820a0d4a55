package gitlab_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// These tests are of what only GitLab does. The suites that run on every forge have the rest.

// A project is the model on a paid tier, in virtual time, with an adapter.
type project struct {
	*gitlabtest.Driver
	t     *testing.T
	forge forge.Forge
}

func withProject(t *testing.T, story func(*testing.T, project)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		driver := gitlabtest.Site.InMemory(t).(*gitlabtest.Driver)
		story(t, project{driver, t, driver.Forge()})
	})
}

func (p project) open(proposal forgetest.Proposal) *gitlabtest.MergeRequest {
	return p.Open(proposal).(*gitlabtest.MergeRequest)
}

func (p project) orders(since time.Time) (described []string) {
	orders, err := p.forge.Orders(p.t.Context(), since)
	require.NoError(p.t, err)
	for _, o := range orders {
		text := fmt.Sprint(map[bool]string{false: "land !", true: "cancel !"}[o.Cancel], o.Pull)
		if o.Overtaken {
			text += ", overtaken"
		}
		described = append(described, text)
	}
	return described
}

func (p project) rules() forge.Rules {
	rules, err := p.forge.Rules(p.t.Context(), gittest.Trunk)
	require.NoError(p.t, err)
	return rules
}

func (p project) standing(mr forgetest.Pull) forge.Standing {
	standings, err := p.forge.Standings(p.t.Context(), p.rules(), []forge.Pull{{Number: mr.Number()}})
	require.NoError(p.t, err)
	return standings[mr.Number()]
}

func (p project) merge(mr forgetest.Pull, strategy entity.Strategy) error {
	return p.forge.(forge.Merger).Merge(p.t.Context(), forge.Merge{Number: mr.Number(), Head: mr.State().Head, Strategy: strategy, Subject: "Subject", Body: "Body"})
}

func TestOrdersAreFoundAlthoughTheTimeOfUpdateDoesNotMove(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		head := p.Push("shared", gittest.Commit{Files: gittest.Files{"a": "1"}})
		var all []*gitlabtest.MergeRequest
		for i := range 110 {
			all = append(all, p.open(forgetest.Proposal{Branch: fmt.Sprint("b", i), Head: head}))
		}
		time.Sleep(30 * time.Second)
		since := time.Now()
		assert.Empty(t, p.orders(since))

		// These are on the second page, and are not among those that are always read.
		all[0].SetLabel(forgetest.Author, "LAND", true)
		all[1].Label(forgetest.Author)
		all[1].Unlabel(forgetest.Author)
		all[2].Comment(forgetest.Author, "/land")
		all[2].ForcePush(p.Head(gittest.Trunk))
		all[2].ForcePush(head)
		before := len(p.Tap().Calls())
		assert.Equal(t, []string{"land !1", "land !3, overtaken"}, p.orders(since))
		assert.Less(t, len(p.Tap().Calls())-before, 12)

		time.Sleep(35 * time.Second)
		assert.Equal(t, []string{"land !1", "land !2", "cancel !2", "land !3, overtaken"}, p.orders(since))
		require.NoError(t, p.forge.Release(t.Context(), 1))
		all[0].SetLabel(forgetest.Author, "LAND", true)
		assert.Equal(t, []string{"land !1", "land !2", "cancel !2", "land !3, overtaken", "land !1"}, p.orders(since))
	})
}

func TestAHeadThatIsPutBackOvertakesAnOrderThatChangesNothingElse(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		since, mr := time.Now(), p.open(forgetest.Proposal{Branch: "a"})
		seen := mr.State().Head
		mr.Comment(forgetest.Author, "/land")
		assert.Equal(t, []string{"land !1"}, p.orders(since))
		mr.Push(gittest.Files{"a": "mended"})
		mr.Comment(forgetest.Reviewer, "/land")
		mr.ForcePush(seen)
		assert.Equal(t, []string{"land !1, overtaken", "land !1, overtaken"}, p.orders(since))
	})
}

func TestADeveloperMayLandOnlyWhereDevelopersMayMerge(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		p.Push("release-1", gittest.Commit{})
		p.Configure(func(c *gitlabtest.Settings) {
			c.Blocked = []string{gitlabtest.Reviewer}
			c.Protections = []gitlabtest.Protection{
				{Name: gittest.Trunk, Push: gitlabtest.Maintainer, Merge: gitlabtest.Maintainer}, {Name: "release-*", Merge: gitlabtest.Developer},
			}
		})
		for _, row := range []struct {
			config gitlab.Config
			user   forgetest.Person
			want   forge.Access
		}{
			{gitlab.Config{}, forgetest.Owner, forge.Write},
			{gitlab.Config{}, forgetest.Author, forge.ReadOnly},
			{gitlab.Config{Branch: "release-1"}, forgetest.Author, forge.Write},
			{gitlab.Config{DevelopersMayLand: true}, forgetest.Author, forge.Write},
			{gitlab.Config{DevelopersMayLand: true}, forgetest.Outsider, forge.ReadOnly},
			{gitlab.Config{DevelopersMayLand: true}, forgetest.Reviewer, forge.ReadOnly},
		} {
			row.config.Client = p.Client()
			access, err := gitlab.New(row.config).Access(t.Context(), p.User(row.user))
			require.NoError(t, err)
			assert.Equal(t, row.want, access, "%+v", row)
		}
	})
}

func TestTheQueuesStatusNeitherBlocksNorReplacesAPipeline(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		p.Protect(forgetest.Protection{Checks: []string{"test"}})
		mr := p.open(forgetest.Proposal{Branch: "a"})
		head := mr.State().Head
		set := func(status entity.Status) {
			require.NoError(t, p.forge.SetStatus(t.Context(), 1, 0, forge.PullStatus{Head: head, Status: status}))
		}
		set(entity.Landed)
		assert.False(t, p.standing(mr).Mergeable)

		p.SetCheck(head, "test", forge.Passed)
		for _, status := range []entity.Status{entity.Queued, entity.Queued, entity.Rejected} {
			set(status)
			standing := p.standing(mr)
			assert.True(t, standing.Mergeable, status)
			assert.Equal(t, forge.Passed, standing.Checks[0].State, status)
		}
	})
}

func TestNoTextOfTheQueuesRunsAQuickAction(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		mr := p.open(forgetest.Proposal{Branch: "a"})
		for _, reason := range []string{"```\n```\n/close\nmore", "```\n```\n\r/close\nmore"} {
			_, err := p.forge.Comment(t.Context(), 1, 0, forge.PullStatus{Status: entity.Rejected, Reason: reason})
			require.NoError(t, err)
			assert.False(t, mr.State().Closed)
			assert.Contains(t, mr.State().Replies[0], "/close")
		}
		p.Push("revert", gittest.Commit{})
		proposal := forge.Proposal{Branch: "revert", Base: gittest.Trunk, Title: strings.Repeat("é", 300), Description: "/close"}
		pull, err := p.forge.(forge.Merger).Propose(t.Context(), proposal)
		require.NoError(t, err)
		assert.True(t, pull.Open)
	})
}

func TestTheSettingsBecomeRules(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		named := func(branch string) gitlabtest.ApprovalRule {
			return gitlabtest.ApprovalRule{Name: "Security", Branch: branch, Required: 1, Approvers: []string{gitlabtest.Lead}}
		}
		var initial gitlabtest.Settings
		p.Configure(func(c *gitlabtest.Settings) { initial = *c })
		for name, row := range map[string]struct {
			set  func(*gitlabtest.Settings)
			want forge.Rules
		}{
			"none":          {func(*gitlabtest.Settings) {}, forge.Rules{}},
			"free tier":     {func(c *gitlabtest.Settings) { c.Paid, c.RejectUnsigned = false, true }, forge.Rules{}},
			"always squash": {func(c *gitlabtest.Settings) { c.Squash = "always" }, forge.Rules{Forbidden: []entity.Strategy{entity.Merge, entity.Rebase}}},
			"never squash":  {func(c *gitlabtest.Settings) { c.Squash = "never" }, forge.Rules{Forbidden: []entity.Strategy{entity.Squash}}},
			"reset on push": {func(c *gitlabtest.Settings) { c.ResetApprovals = true }, forge.Rules{DismissesStale: true}},
			"semi-linear":   {func(c *gitlabtest.Settings) { c.MergeMethod = "rebase_merge" }, forge.Rules{Forbidden: []entity.Strategy{entity.Merge}}},
			"status checks": {func(c *gitlabtest.Settings) { c.StatusChecksMustPass = true }, forge.Rules{Others: []string{"the external status checks"}}},
			"a wildcard": {
				func(c *gitlabtest.Settings) {
					c.Protections = []gitlabtest.Protection{{Name: "main"}, {Name: "m*", CodeOwners: true}}
				},
				forge.Rules{Protected: true, ReviewRules: []string{"a code owner's approval"}},
			},
			"approval rules": {
				func(c *gitlabtest.Settings) {
					c.ApprovalRules = []gitlabtest.ApprovalRule{{Required: 2}, {Required: 3, Branch: "other"}, named("other"), named(gittest.Trunk)}
				},
				forge.Rules{Approvals: 2, ReviewRules: []string{`the approvals of the rule "Security"`}},
			},
			"a rule for all branches": {func(c *gitlabtest.Settings) { c.ApprovalRules = []gitlabtest.ApprovalRule{named("")} }, forge.Rules{Protected: true}},
		} {
			p.Configure(func(c *gitlabtest.Settings) { *c = initial; row.set(c) })
			assert.Equal(t, row.want, p.rules(), name)
		}

		p.Configure(func(c *gitlabtest.Settings) { delete(c.Members, gitlabtest.Bot) })
		_, rulesErr := p.forge.Rules(t.Context(), gittest.Trunk)
		_, pullErr := p.forge.Pull(t.Context(), 1)
		_, standingsErr := p.forge.Standings(t.Context(), forge.Rules{}, []forge.Pull{{Number: 1}})
		retargetErr := forge.MergingOf(p.forge).Retarget(t.Context(), 1, "other")
		for _, err := range []error{rulesErr, pullErr, standingsErr, retargetErr} {
			assert.ErrorContains(t, err, "cannot see")
			assert.True(t, errs.IsOutage(err))
		}
	})
}

func TestEveryMergeCheckMustPassEvenOneThatIsNotKnown(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		mr := p.open(forgetest.Proposal{Branch: "a"})
		for _, row := range []struct{ check, status, want string }{
			{"merge_request_blocked", "failed", "the merge requests that it depends on"},
			{"merge_request_blocked", "yet_to_be_invented", "the merge requests that it depends on"},
			{"phase_of_the_moon", "checking", "GitLab's check phase_of_the_moon"},
			// A group can demand this, without the project's settings showing it.
			{"ci_must_pass", "failed", "a pipeline that succeeds"},
			{"security_policy_violations", "warning", ""},
			{"need_rebase", "failed", ""},
		} {
			mr.SetMergeCheck(row.check, row.status)
			standing := p.standing(mr)
			assert.Equal(t, row.want, strings.Join(standing.Awaits, ";"), row)
			assert.Equal(t, row.want == "", standing.Mergeable, row)
		}
	})
}

func TestAnApprovalIsNotTrustedWhileAPushMayResetIt(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		p.Protect(forgetest.Protection{DismissStale: true})
		mr := p.open(forgetest.Proposal{Branch: "a"})
		mr.Approve(forgetest.Reviewer)
		mr.Approve(forgetest.Author)
		assert.Equal(t, []forge.Review{{By: p.User(forgetest.Reviewer), Writer: true, Approves: true, Head: mr.State().Head}}, p.standing(mr).Reviews)

		step, release := p.HoldJobs()
		mr.Push(gittest.Files{"a": "unreviewed"})
		step()
		assert.Equal(t, forge.Unmet, p.standing(mr).Reviewed)
		assert.Empty(t, p.standing(mr).Reviews[0].Head)
		release()
		assert.Empty(t, p.standing(mr).Reviews)
	})
}

func TestAForksOwnPipelineIsNoEvidence(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		p.Protect(forgetest.Protection{Checks: []string{"test"}})
		mr := p.open(forgetest.Proposal{Branch: "a", Fork: true})
		p.SetCheck(mr.State().Head, "test", forge.Passed)
		assert.Equal(t, forge.Skipped, p.standing(mr).Checks[0].State)
	})
}

func TestAMergeDoesWhatWasAskedOrSaysWhyNot(t *testing.T) {
	withProject(t, func(t *testing.T, p project) {
		refusal := func(err error) (r *forge.Refusal) {
			require.ErrorAs(t, err, &r)
			return r
		}
		ticked, behind := p.open(forgetest.Proposal{Branch: "ticked"}), p.open(forgetest.Proposal{Branch: "behind"})
		ticked.TickSquash()
		assert.Contains(t, refusal(p.merge(ticked, entity.Rebase)).Words, "makes merge commits")

		p.Configure(func(c *gitlabtest.Settings) { c.Protections = []gitlabtest.Protection{{Name: gittest.Trunk}} })
		assert.Contains(t, refusal(p.merge(ticked, entity.Merge)).Words, "may not merge")
		p.Protect(forgetest.Protection{Checks: []string{"test"}})
		p.SetCheck(ticked.State().Head, "test", forge.Pending)
		assert.Equal(t, &forge.Refusal{Words: "its merge status is ci_still_running", Temporary: true}, refusal(p.merge(ticked, entity.Merge)))

		p.Protect(forgetest.Protection{})
		for range 2 {
			require.NoError(t, p.merge(ticked, entity.Merge))
			assert.EqualValues(t, ticked.State().Head, p.Git().Git("rev-parse", "main^2"))
		}

		require.NoError(t, p.merge(p.open(forgetest.Proposal{Branch: "squashed"}), entity.Squash))
		assert.Equal(t, "Subject\nSubject", p.Git().Git("log", "--no-walk", "--format=%s", "main", "main^2"))

		p.Configure(func(c *gitlabtest.Settings) { c.MergeMethod = "ff" })
		assert.Equal(t, &forge.Refusal{Words: "its merge status is need_rebase"}, refusal(p.merge(behind, entity.Rebase)))
		p.Configure(func(c *gitlabtest.Settings) { c.AutomaticRebase = true })
		require.NoError(t, p.merge(behind, entity.Rebase))
		rebased := p.Head(gittest.Trunk)
		p.Push(gittest.Trunk, gittest.Commit{Files: gittest.Files{"later": "1"}})
		pull, err := p.forge.Pull(t.Context(), behind.Number())
		require.NoError(t, err)
		assert.Equal(t, rebased, pull.MergedAs)
	})
}
