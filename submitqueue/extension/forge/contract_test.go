package forge_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/seamtest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const author, reviewer, owner, outsider = forgetest.Author, forgetest.Reviewer, forgetest.Owner, forgetest.Outsider

// A subject is an adapter, and the site that it translates.
type subject struct {
	forgetest.Repo
	t       *testing.T
	site    forgetest.Site
	adapter forge.Forge
}

// The contract that every forge's adapter keeps. Each part has a repository of its own.
func TestEveryForgeKeepsTheContract(t *testing.T) {
	run := func(t *testing.T, site forgetest.Site, parts map[string]func(subject)) {
		for name, part := range parts {
			t.Run(name, func(t *testing.T) {
				repo := site.New(t)
				part(subject{repo, t, site, repo.Forge()})
			})
		}
	}
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		run(t, site, map[string]func(subject){
			"the seam": subject.seam, "pulls": subject.pulls, "rules": subject.rules, "reviews": subject.reviews,
			"checks": subject.checks, "orders": subject.orders, "outages": subject.outages,
		})
	})
	for _, site := range []forgetest.Site{githubtest.ClassicSite, gitlabtest.FreeSite} {
		t.Run(site.Name, func(t *testing.T) {
			run(t, site, map[string]func(subject){"rules": subject.rules, "reviews": subject.reviews, "checks": subject.checks})
		})
	}
}

func (s subject) pull(p forgetest.Pull) forge.Pull {
	pull, err := s.adapter.Pull(s.t.Context(), p.Number())
	require.NoError(s.t, err)
	return pull
}

func (s subject) trunkRules() forge.Rules {
	rules, err := s.adapter.Rules(s.t.Context(), gittest.Trunk)
	require.NoError(s.t, err)
	return rules
}

func (s subject) standing(p forgetest.Pull) forge.Standing {
	standings, err := s.adapter.Standings(s.t.Context(), s.trunkRules(), []forge.Pull{s.pull(p)})
	require.NoError(s.t, err)
	require.Equal(s.t, p.State().Head, standings[p.Number()].Head)
	return standings[p.Number()]
}

func (s subject) seam() {
	seamtest.Forge(s.t, s.adapter, func(branch string) (int64, entity.SHA) {
		pull := s.Open(forgetest.Proposal{Branch: branch})
		pull.Approve(reviewer)
		pull.Label(author)
		return pull.Number(), pull.State().Head
	})
}

func (s subject) pulls() {
	t := s.t
	fork := s.Open(forgetest.Proposal{Branch: "same", Fork: true})
	own := s.Open(forgetest.Proposal{Branch: "same"})
	upper := s.Open(forgetest.Proposal{Branch: "upper", Base: "same"})
	assert.Empty(t, s.pull(fork).Branch)
	assert.Equal(t, "same", s.pull(upper).Base)
	var listed []int64
	for pull, err := range s.adapter.Pulls(t.Context(), forge.Filter{OpenOnly: true, Branch: "same"}) {
		require.NoError(t, err)
		listed = append(listed, pull.Number)
	}
	assert.Equal(t, []int64{own.Number()}, listed, "a fork's branch is not the repository's")

	number, _, err := s.adapter.Parse(own.URL())
	require.NoError(t, err)
	assert.Equal(t, own.Number(), number)
	upper.SetDraft(true)
	assert.True(t, s.pull(upper).Draft)
	upper.Close()
	assert.False(t, s.pull(upper).Open)

	access := func(user string) forge.Access {
		access, err := s.adapter.Access(t.Context(), user)
		require.NoError(t, err)
		return access
	}
	assert.Equal(t, forge.Write, access(s.User(author)))
	assert.Equal(t, forge.Foreign, access("token:ci"))
	s.Revoke(author)
	for _, user := range []string{s.User(author), s.User(outsider), s.User(forgetest.Robot), s.User(outsider) + "-who-does-not-exist"} {
		assert.Equal(t, forge.ReadOnly, access(user), user)
	}
}

func (s subject) rules() {
	t := s.t
	assert.False(t, s.trunkRules().NeedPull())
	s.Protect(forgetest.Protection{})
	assert.True(t, s.trunkRules().NeedPull())
	assert.Zero(t, s.trunkRules().Approvals)

	given := s.site.Supported(forgetest.Protection{Approvals: 2, Threads: true, Checks: []string{"test", forge.StatusName}, LinearHistory: true})
	s.Protect(given)
	rules := s.trunkRules()
	assert.Equal(t, given.Approvals, rules.Approvals)
	assert.Equal(t, given.Threads, rules.ResolvedThreads)
	assert.Equal(t, given.LinearHistory, slices.Contains(rules.Forbidden, entity.Merge))
	if given.Checks != nil {
		require.Len(t, rules.OtherChecks(), 1)
		required := forge.Check{Name: s.site.CheckName("test")}
		assert.Equal(t, []forge.Check{required}, rules.OtherChecks()[0].Among([]forge.Check{required, {Name: forge.StatusName}}))
	}

	s.Push("other", gittest.Commit{})
	rules, err := s.adapter.Rules(t.Context(), "other")
	require.NoError(t, err)
	assert.Zero(t, rules.Approvals, "another branch does not have trunk's rules")
}

func (s subject) reviews() {
	t := s.t
	s.Protect(s.site.Supported(forgetest.Protection{Approvals: 1, DismissStale: true, Threads: true}))
	// It is a fork's, since that is where every forge must know which commit was approved.
	pull := s.Open(forgetest.Proposal{Branch: "topic", Fork: true})
	assert.Empty(t, s.standing(pull).Reviews)
	assert.NotEqual(t, forge.Met, s.standing(pull).Reviewed)

	approval := forge.Review{By: s.User(reviewer), Writer: true, Approves: true, Head: pull.State().Head}
	if s.site.Has(forgetest.ChangeRequests) {
		pull.RequestChanges(reviewer)
		reviews := s.standing(pull).Reviews
		require.Len(t, reviews, 1)
		assert.True(t, reviews[0].Writer && !reviews[0].Approves)
	}
	pull.Approve(reviewer)
	assert.Equal(t, []forge.Review{approval}, s.standing(pull).Reviews, "a reviewer's last verdict stands")
	assert.NotEqual(t, forge.Unmet, s.standing(pull).Reviewed)
	pull.Dismiss()
	assert.Empty(t, s.standing(pull).Reviews)

	pull.Approve(owner)
	pull.Push(gittest.Files{"more": "1"})
	for _, review := range s.standing(pull).Reviews {
		assert.NotEqual(t, pull.State().Head, review.Head, "an approval from before a push is not one of the new head")
		assert.True(t, !s.site.Has(forgetest.DismissStale) || s.trunkRules().FreshApprovals, "a stale approval was left to count")
	}
	if s.site.Has(forgetest.Threads) {
		pull.OpenThread()
		assert.Equal(t, 1, s.standing(pull).OpenThreads)
		pull.ResolveThreads()
		assert.Zero(t, s.standing(pull).OpenThreads)
	}

	// For a branch of the repository itself, a forge need know that only if the rules ask.
	own := s.Open(forgetest.Proposal{Branch: "own"})
	own.Approve(reviewer)
	reviews, rules := s.standing(own).Reviews, s.trunkRules()
	require.Len(t, reviews, 1)
	if reviews[0].Head != "" || rules.FreshApprovals || rules.DismissesStale {
		assert.Equal(t, own.State().Head, reviews[0].Head)
	}
	own.Push(gittest.Files{"more": "2"})
	for _, review := range s.standing(own).Reviews {
		assert.NotEqual(t, own.State().Head, review.Head)
	}
}

func (s subject) checks() {
	t := s.t
	s.Protect(forgetest.Protection{Checks: []string{"test"}})
	pull := s.Open(forgetest.Proposal{Branch: "topic"})
	states := func() (states []forge.CheckState) {
		for _, check := range s.trunkRules().OtherChecks()[0].Among(s.standing(pull).Checks) {
			states = append(states, check.State)
		}
		return states
	}
	assert.NotContains(t, states(), forge.Passed)
	for _, state := range []forge.CheckState{forge.Pending, forge.Failed, forge.Passed} {
		s.SetCheck(pull.State().Head, "test", state)
		assert.Equal(t, []forge.CheckState{state}, states())
	}

	status := forge.PullStatus{Request: entity.RequestID{Queue: "main", Number: 1}, Head: pull.State().Head, Status: entity.Waiting}
	require.NoError(t, s.adapter.SetStatus(t.Context(), pull.Number(), 1, status))
	assert.Equal(t, []forge.CheckState{forge.Passed}, states(), "the queue's pending status holds up no check")
	pull.Push(gittest.Files{"more": "1"})
	assert.NotContains(t, states(), forge.Passed, "a new head has none of the old one's results")

	fork := s.Open(forgetest.Proposal{Branch: "fork", Fork: true})
	status.Head = fork.State().Head
	require.NoError(t, s.adapter.SetStatus(t.Context(), fork.Number(), 1, status))
	assert.True(t, slices.ContainsFunc(s.standing(fork).Checks, func(c forge.Check) bool { return c.Name == forge.StatusName }))
}

func (s subject) orders() {
	t, began := s.t, time.Now().Add(-time.Minute)
	type seen struct {
		by, words      string
		cancel, edited bool
	}
	ordersOn := func(pull forgetest.Pull) (found []seen) {
		orders, err := s.adapter.Orders(t.Context(), began)
		require.NoError(t, err)
		for _, order := range orders {
			if order.Pull == pull.Number() {
				found = append(found, seen{order.By, order.Words, order.Cancel, order.Edited})
			}
		}
		return found
	}
	labelled, commented := s.Open(forgetest.Proposal{Branch: "labelled"}), s.Open(forgetest.Proposal{Branch: "commented"})
	labelled.Label(author)
	labelled.Unlabel(reviewer)
	assert.Equal(t, []seen{{by: s.User(author)}, {by: s.User(reviewer), cancel: true}}, ordersOn(labelled))
	for _, body := range []string{" /LAND \r\nThanks!", "/land  Squash hotfix\r\nPlease.", "/landing", "> /land", "/cancel", "/land"} {
		commented.Comment(outsider, body)
	}
	by := s.User(outsider)
	assert.Equal(t, []seen{{by: by}, {by: by, words: "squash hotfix"}, {by: by, cancel: true}, {by: by}}, ordersOn(commented))
}

// A forge that fails must not look like one that has no rules, or no objection.
func (s subject) outages() {
	s.Protect(forgetest.Protection{Checks: []string{"test"}})
	pulls, rules := []forge.Pull{s.pull(s.Open(forgetest.Proposal{Branch: "topic"}))}, s.trunkRules()
	ctx := s.t.Context()
	for name, read := range map[string]func(forge.Forge) error{
		"Rules":     func(f forge.Forge) error { _, err := f.Rules(ctx, gittest.Trunk); return err },
		"Standings": func(f forge.Forge) error { _, err := f.Standings(ctx, rules, pulls); return err },
		"Pull":      func(f forge.Forge) error { _, err := f.Pull(ctx, pulls[0].Number); return err },
		"Access":    func(f forge.Forge) error { _, err := f.Access(ctx, s.User(author)); return err },
		"Orders":    func(f forge.Forge) error { _, err := f.Orders(ctx, time.Now().Add(-time.Minute)); return err },
		"Pulls": func(f forge.Forge) (err error) {
			for _, err = range f.Pulls(ctx, forge.Filter{}) {
				break
			}
			return err
		},
	} {
		// Each of its calls fails in turn. A new adapter has no memory of the last failure.
		for skip, failed := 0, true; failed; skip++ {
			adapter, hit := s.Forge(), make(chan struct{})
			mend := s.Tap().Fail(forgetest.Fault{Skip: skip, Times: 1, Status: http.StatusBadGateway, Before: func() { close(hit) }})
			err := read(adapter)
			mend()
			select {
			case <-hit:
				assert.True(s.t, errs.IsOutage(err), "call %d of %s gave %v", skip+1, name, err)
			default:
				failed = false
				assert.NoError(s.t, err, name)
			}
		}
	}
}
