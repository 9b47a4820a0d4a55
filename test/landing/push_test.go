package landing

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/internal/models/giteatest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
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
			assert.Equal(t, c.want == entity.Landed, strings.Contains(pull.State().Replies[0], "stays open"), "whether the comment on %s says so", c.branch)
		}
		assert.ElementsMatch(t, []string{"README.md", "landed"}, q.Git().Paths(trunk))
	})
}

func TestAPushJustBeforeTheMarkIsReportedAndKept(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, repo *giteatest.Driver) {
		repo.DeleteMergedBranches()
		q := start(t, repo)
		for i, c := range []struct {
			branch string
			fork   bool
			// late is set if the push comes after the mark, whose answer is lost.
			late bool
		}{{branch: "own"}, {branch: "fork", fork: true}, {branch: "late", late: true}} {
			pull := repo.Open(forgetest.Proposal{Branch: c.branch, Fork: c.fork})
			pull.Approve(forgetest.Reviewer)
			pushed := make(chan entity.SHA, 1)
			mark := forgetest.Fault{Topic: forgetest.Merge, Times: 1, Before: func() {
				pushed <- pull.(giteatest.PullDriver).PushLate(gittest.Files{"more": c.branch})
			}}
			if c.late {
				mark.Status, mark.After, mark.Before = http.StatusBadGateway, true, func() {
					q.Tap().Fail(forgetest.Fault{Topic: forgetest.ReadPull, Times: 1, Before: func() {
						pushed <- repo.Push(c.branch, gittest.Commit{Files: gittest.Files{"more": c.branch}})
					}})
				}
			}
			q.Tap().Fail(mark)
			q.ends(q.submit(pull, entity.Squash), entity.Landed)
			q.finishes(i + 1)
			head, state := <-pushed, pull.State()
			assert.True(t, state.Merged, c.branch)
			require.Len(t, state.Replies, 1)
			assert.Regexp(t, `(?s)\*\*Landed.*moved on to .`+head.Short()+`.*open a new pull request`, state.Replies[0])
			if !c.fork {
				assert.Equal(t, head, q.Git().Head(c.branch))
			}
		}
		assert.NotContains(t, q.Git().Paths(trunk), "more")
	})
}

func TestAPushJustBeforeTheCloseIsReportedAndKept(t *testing.T) {
	t.Parallel()
	q := start(t, newRepo(t, githubtest.Site), settings(func(s *queueconfig.Queue) { s.KeepHeads = true }))
	q.DeleteMergedBranches()
	pull, pushed := open(q, "topic", trunk), make(chan entity.SHA, 1)
	closes := func(c forgetest.Call) bool {
		return c.Method == http.MethodPatch && strings.Contains(c.Path, "/pulls/")
	}
	q.Tap().Fail(forgetest.Fault{Match: closes, Times: 1, Before: func() {
		pushed <- q.Push("topic", gittest.Commit{Files: gittest.Files{"more": "1"}})
	}})
	q.ends(q.submit(pull, entity.Squash), entity.Landed)
	q.finishes(1)
	head := <-pushed
	assert.Equal(t, head, q.Git().Head("topic"))
	assert.Regexp(t, head.Short()+".*open a new pull request", pull.State().Replies[0])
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
