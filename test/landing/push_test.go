package landing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

var errRefused = &merger.Refusal{Words: "not today"}

func TestAFailedPushLeavesPullRequestsAsTheyWere(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		repo := newRepo(t, site)
		lower := open(repo, "lower", trunk)
		upper := open(repo, "upper", "lower")
		before := []forgetest.PullState{lower.State(), upper.State()}
		q := start(t, repo, withPushHooks)
		q.atNextPush(func() error {
			for i, pull := range []forgetest.Pull{lower, upper} {
				state := pull.State()
				assert.Equal(t, trunk, state.Base)
				assert.Equal(t, q.movesHeads, state.Head != before[i].Head, "whether the forge has seen a new head by the time of the push")
			}
			return errRefused
		})
		assert.Contains(t, q.ends(q.submit(upper, entity.Squash), entity.Errored).Reason, "not today")
		for i, pull := range []forgetest.Pull{lower, upper} {
			assert.Equal(t, before[i].Head, q.Git().Head(before[i].Branch))
			assert.Equal(t, before[i].Base, pull.State().Base)
			assert.False(t, pull.State().Closed)
		}
	})
}

func TestTheQueuesOwnMoveVoidsNoApproval(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		repo := newRepo(t, site)
		protection := forgetest.Protection{DismissStale: site.Has(forgetest.DismissStale), LastPush: site.Has(forgetest.LastPush)}
		if site.Has(forgetest.Approvals) {
			protection.Approvals = 1
		}
		repo.Protect(protection)
		pull := open(repo, "topic", trunk)
		pull.Approve(forgetest.Reviewer)
		q := start(t, repo, withPushHooks)

		// The first request is validated again after its push has lost a race, and the second is a new one.
		q.atNextPush(func() error { return merger.ErrStale })
		q.atNextPush(func() error { return errRefused })
		failed := q.ends(q.submit(pull, entity.Squash), entity.Errored)
		again, err := q.gateway.Retry(q.ctx, &pb.RetryRequest{Id: failed.Id})
		require.NoError(t, err)
		q.ends(again.Id, entity.Landed)
		assert.True(t, q.closes(pull))
	})
}

func TestAnAuthorsPushIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		repo := newRepo(t, site)
		repo.DeleteMergedBranches()
		q := start(t, repo, withPushHooks)
		for i, c := range []struct {
			branch string
			push   error
			want   entity.Status
		}{{"landed", nil, entity.Landed}, {"refused", errRefused, entity.Errored}} {
			pull := open(repo, c.branch, trunk)
			pushed := make(chan entity.SHA, 1)
			q.atNextPush(func() error {
				pull.Push(gittest.Files{"more": c.branch})
				pushed <- pull.State().Head
				return c.push
			})
			q.ends(q.submit(pull, entity.Squash), c.want)
			q.finishes(i + 1)
			assert.Equal(t, <-pushed, q.Git().Head(c.branch))
			assert.False(t, pull.State().Closed, "%s has a commit that did not land", c.branch)
		}
		assert.ElementsMatch(t, []string{"README.md", "landed"}, q.Git().Paths(trunk))
	})
}

func TestSomeBranchesAreNeverMoved(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		check := func(t *testing.T, q *queue, pull forgetest.Pull) {
			before := pull.State()
			q.ends(q.submit(pull, entity.Squash), entity.Landed)
			assert.Equal(t, !q.movesHeads, q.closes(pull), "whether it shows as merged")
			q.finishes(1)
			assert.Equal(t, before.Head, q.Git().Head(before.Branch))
		}
		t.Run("with update_head off", func(t *testing.T) {
			q := start(t, newRepo(t, site), settings(func(s *queueconfig.Queue) { s.KeepHeads = true }))
			check(t, q, open(q, "topic", trunk))
		})
		t.Run("that another pull request has too", func(t *testing.T) {
			q := start(t, newRepo(t, site))
			q.DeleteMergedBranches()
			q.Push("release", gittest.Commit{Files: gittest.Files{"version": "1"}})
			pull := open(q, "topic", trunk)
			q.Open(forgetest.Proposal{Branch: "topic", Base: "release", Head: pull.State().Head})
			check(t, q, pull)
		})
	})
}
