package landing

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// byForge runs a test on every site, with a queue that lands through it.
func byForge(t *testing.T, test func(*testing.T, forgetest.Site, *queue)) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		test(t, site, start(t, newRepoMergingBy(t, site, entity.Rebase), landingBy(entity.ByForge)))
	})
}

func (q *queue) mergesCheck() *pb.Check {
	health, err := q.gateway.Health(q.ctx, &pb.HealthRequest{})
	require.NoError(q.t, err)
	return health.Checks[slices.IndexFunc(health.Checks, func(c *pb.Check) bool { return c.Name == "forge_merges" })]
}

func TestAPushBetweenTheLookAndTheMergeStopsLandings(t *testing.T) {
	byForge(t, func(t *testing.T, _ forgetest.Site, q *queue) {
		overtaken, next := open(q, "overtaken", trunk), open(q, "next", trunk)
		assert.Equal(t, "ok", q.mergesCheck().Verdict)
		held, outside := make(chan struct{}), make(chan entity.SHA, 1)
		q.mu.Lock()
		q.trunkBuilds = held
		q.mu.Unlock()
		q.Tap().Fail(forgetest.Fault{Topic: forgetest.Merge, Times: 1, Before: func() {
			outside <- q.Push(trunk, gittest.Commit{Files: gittest.Files{"outside": "1"}})
		}})
		landed := q.ends(q.submit(overtaken, entity.Rebase), entity.Landed)
		pushed := <-outside
		require.False(t, q.wasBuilt(landed.Commit))

		waiting := q.submit(next, entity.Rebase)
		q.waitsUntil(waiting, "lands once trunk has been built")
		assert.Equal(t, "bad", q.mergesCheck().Verdict)
		assert.Contains(t, q.mergesCheck().Reason, landed.Id+" landed untested: the forge merged it onto "+pushed.Short())

		close(held)
		q.ends(waiting, entity.Landed)
		assert.True(t, q.wasBuilt(landed.Commit))
		assert.Equal(t, "watch", q.mergesCheck().Verdict)
		audit := q.audit()
		require.Len(t, audit.Problems, 1)
		assert.Equal(t, landed.Commit, audit.Problems[0].Commit)
		assert.Contains(t, audit.Problems[0].Text, "merged it onto "+pushed.Short())
		require.Len(t, audit.Outside, 1)
		assert.EqualValues(t, pushed, audit.Outside[0].Commit)
	})
}

func TestTheQueuesOwnStatusIsGreenOnlyForAMerge(t *testing.T) {
	byForge(t, func(t *testing.T, site forgetest.Site, q *queue) {
		if site.Has(forgetest.Checks) {
			q.Protect(forgetest.Protection{Checks: []string{forge.StatusName}})
		}
		pull := open(q, "topic", trunk)
		q.ends(q.submit(pull, entity.Squash), entity.Landed)
		assert.True(t, q.closes(pull))

		pull = open(q, "pushed", trunk)
		submitted := pull.State().Head
		q.Tap().Fail(forgetest.Fault{Topic: forgetest.Merge, Times: 1, Before: func() { pull.Push(gittest.Files{"unreviewed": "1"}) }})
		assert.Contains(t, q.ends(q.submit(pull, entity.Squash), entity.Cancelled).Reason, "has a new head")
		state, _ := q.Check(submitted, forge.StatusName)
		assert.NotEqual(t, forge.Passed, state)
		assert.ElementsMatch(t, []string{"README.md", "topic"}, q.Git().Paths(trunk))
	})
}

// GitHub answers so to the merge of a pull request that edits a workflow, if the App may not do that.
func TestAMergeThatStaysForbiddenHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	q := start(t, newRepo(t, githubtest.Site), landingBy(entity.ByForge))
	forbidden, next := open(q, "forbidden", trunk), open(q, "next", trunk)
	q.Tap().Fail(forgetest.Fault{Topic: forgetest.Merge, Status: http.StatusForbidden, Match: func(c forgetest.Call) bool { return strings.HasSuffix(c.Path, "/1/merge") }})
	first, second := q.submit(forbidden, entity.Squash), q.submit(next, entity.Squash)
	assert.Contains(t, q.ends(first, entity.Errored).Reason, "answered 403")
	q.ends(second, entity.Landed)
	assert.Equal(t, 3+1, q.Tap().Count(forgetest.Merge))
	state, _ := q.Check(forbidden.State().Head, forge.StatusName)
	assert.NotEqual(t, forge.Passed, state)
}

// The answer to the merge is lost too, which changes nothing.
func TestTheForgesCommitsAreKnownAsTheRequests(t *testing.T) {
	byForge(t, func(t *testing.T, _ forgetest.Site, q *queue) {
		q.Push("topic", gittest.Commit{Files: gittest.Files{"one": "1"}, Message: "One"})
		head := q.Push("topic", gittest.Commit{Files: gittest.Files{"two": "2"}, Message: "Two"})
		pull := q.Open(forgetest.Proposal{Branch: "topic", Head: head})
		q.Push(trunk, gittest.Commit{Files: gittest.Files{"since": "1"}})
		q.Tap().Fail(forgetest.Fault{Topic: forgetest.Merge, Times: 1, Status: http.StatusBadGateway, After: true})
		landed := q.ends(q.submit(pull, entity.Rebase), entity.Landed)
		assert.EqualValues(t, q.Git().Head(trunk), landed.Commit)

		// Naming the first commit reverts both, through a pull request that is opened only once.
		var ids []string
		for _, id := range q.whilePaused(func() []string {
			for range 2 {
				revert, err := q.gateway.Revert(q.ctx, &pb.RevertRequest{Commit: q.Git().Git("rev-parse", trunk+"~")})
				require.NoError(t, err)
				ids = append(ids, revert.Id)
			}
			return slices.Compact(ids)
		}) {
			number, err := strconv.ParseInt(strings.TrimLeft(q.ends(id, entity.Landed).Changes[0].Name, "#!"), 10, 64)
			require.NoError(t, err)
			assert.Equal(t, pull.Number()+1, number)
			assert.True(t, q.closes(q.Find(number)))
		}
		assert.ElementsMatch(t, []string{"README.md", "since"}, q.Git().Paths(trunk))
		audit := q.audit()
		assert.Empty(t, audit.Problems)
		assert.EqualValues(t, 2, audit.Verified)
	})
}

func TestAStackLandsAlthoughTheForgeRefusesABaseThatWasJustSet(t *testing.T) {
	t.Parallel()
	sites.Sample(t, func(t *testing.T, site forgetest.Site) {
		q := start(t, newRepoMergingBy(t, site, entity.Merge), landingBy(entity.ByForge))
		q.DeleteMergedBranches()
		open(q, "lower", trunk)
		upper := open(q, "upper", "lower")
		retargets := func(c forgetest.Call) bool {
			return c.Method == http.MethodPatch && strings.HasSuffix(c.Path, fmt.Sprint("/pulls/", upper.Number()))
		}
		q.Tap().Fail(forgetest.Fault{Match: retargets, Status: http.StatusUnprocessableEntity, After: true})
		q.ends(q.submit(upper, entity.Merge), entity.Landed)
		q.eventually("the landed branches are deleted", func() bool { return q.Git().Git("for-each-ref", "refs/heads/lower", "refs/heads/upper") == "" })
	})
}

func TestTheForgeMergesOnlyWhatWasBuilt(t *testing.T) {
	byForge(t, func(t *testing.T, _ forgetest.Site, q *queue) {
		t.Log("The lower part of a stack does not land on the evidence of the whole.")
		lower := open(q, broken, trunk)
		upper := open(q, mended, broken)
		assert.Contains(t, q.ends(q.submit(upper, entity.Squash), entity.Cancelled).Reason, "which was rejected")
		q.eventually("the lower one is told why", func() bool { return strings.Contains(strings.Join(lower.State().Replies, ""), "**Rejected.**") })

		t.Log("After a squash of the lower part, plain git would keep a file that the upper one deletes.")
		adds := open(q, "adds", trunk)
		deletes := q.Open(forgetest.Proposal{Branch: "deletes", Base: "adds", Files: gittest.Files{"adds": gittest.Deleted, "other": "1"}})
		assert.Contains(t, q.ends(q.submit(deletes, entity.Squash), entity.Rejected).Reason, "rebase it onto trunk")
		assert.True(t, q.closes(adds))
		assert.ElementsMatch(t, []string{"README.md", "adds"}, q.Git().Paths(trunk))

		t.Log("What no one call can merge is refused at once.")
		q.Push("bare", gittest.Commit{Files: gittest.Files{"bare": "1"}})
		for words, changes := range map[string][]string{
			"is not a pull request": {"bare"},
			"land each by itself":   {fmt.Sprint(lower.Number()), fmt.Sprint(open(q, "apart", trunk).Number())},
		} {
			_, err := q.gateway.Land(q.ctx, &pb.LandRequest{Changes: changes})
			assert.ErrorContains(t, err, words)
		}
	})
}
