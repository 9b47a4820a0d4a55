package tango_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/tangotest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/tango"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/conflicttest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func start(t *testing.T, timeout time.Duration) (*conflicttest.Repo, *tangotest.Server, *tango.Analyzer) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, gittest.Files{"lib/code": "1", "app/DEPS": "lib", "tool/code": "1", "old/code": "1"})
	server := tangotest.New(t, repo.Remote)
	a := tango.New(tango.Config{Address: server.Address, Remote: tangotest.Remote, Timeout: timeout})
	require.NoError(t, a.Check())
	return repo, server, a
}

func TestDependentsAndDeletedTargetsAreAffected(t *testing.T) {
	repo, _, a := start(t, time.Hour)
	diff := repo.Request(gittest.Files{"lib/code": "2", "old/code": gittest.Deleted})
	assert.Equal(t, planner.Targets{"//app", "//lib", "//old"}, conflicttest.Analyze(t, a, diff))
	link, err := a.Link(t.Context(), diff)
	require.NoError(t, err)
	assert.Zero(t, link)

	toRun, err := a.Resolve(t.Context(), diff, planner.Targets{"//old", "//tool"})
	require.NoError(t, err)
	assert.Equal(t, planner.Targets{"//app", "//lib", "//tool"}, toRun)

	link, err = a.Link(t.Context(), repo.Request(gittest.Files{"lib/DEPS": "tool"}))
	require.NoError(t, err)
	assert.Equal(t, planner.Link{On: planner.Targets{"//tool"}, By: planner.Targets{"//app", "//lib"}}, link)
}

func TestAPullRequestIsAppliedAndABranchIsCompared(t *testing.T) {
	repo, _, a := start(t, time.Hour)
	diff := repo.Request(gittest.Files{"tool/code": "2"})
	diff.Base = repo.Write(gittest.Trunk, gittest.Files{"old/code": "2"}).Head
	diff.Changes = []entity.Change{{URI: "git:///branch/" + string(diff.Heads[0])}}
	assert.Equal(t, planner.Targets{"//old", "//tool"}, conflicttest.Analyze(t, a, diff))
	diff.Changes = []entity.Change{{URI: "github://github.com/team/app/pull/1/" + string(diff.Heads[0])}}
	assert.Equal(t, planner.Targets{"//tool"}, conflicttest.Analyze(t, a, diff))
}

func TestOnlyTheTopOfAStackIsApplied(t *testing.T) {
	repo, _, a := start(t, time.Hour)
	diff := repo.Request(gittest.Files{"tool/code": "2"})
	upper := repo.Commit("upper", gittest.Commit{Base: string(diff.Heads[0]), Files: gittest.Files{"old/code": "2"}})
	apart := repo.Write("apart", gittest.Files{"app/code": "2"})
	diff.Heads = append(diff.Heads, upper.Head, apart.Head)
	for i, head := range diff.Heads {
		diff.Changes = append(diff.Changes, entity.Change{URI: fmt.Sprintf("github://github.com/team/app/pull/%d/%s", i+1, head), Head: head})
	}
	assert.Equal(t, planner.Targets{"//app", "//old", "//tool"}, conflicttest.Analyze(t, a, diff))
}

func TestAnythingButAWholeAnswerIsAnErrorAndNoOutage(t *testing.T) {
	repo, server, a := start(t, time.Hour)
	diff := repo.Request(gittest.Files{"lib/code": "2"})
	fails := func(want string) {
		t.Helper()
		targets, err := a.Analyze(t.Context(), diff)
		assert.ErrorContains(t, err, want)
		assert.False(t, errs.IsOutage(err))
		assert.Empty(t, targets)
		toRun, err := a.Resolve(t.Context(), diff, planner.Targets{"//lib"})
		require.NoError(t, err)
		assert.True(t, toRun.All())
	}
	for fault, want := range map[tangotest.Fault]string{tangotest.Broken: "broke", tangotest.NoNames: "cut short", tangotest.HalfTheNames: "cut short"} {
		server.Fail(fault)
		fails(want)
	}
	server.Stop()
	fails("Unavailable")
}

func TestATangoThatHangsIsLeftAloneForAWhile(t *testing.T) {
	repo, server, a := start(t, time.Second)
	diff := repo.Request(gittest.Files{"lib/code": "2"})
	server.Fail(tangotest.Silent)
	_, first := a.Analyze(t.Context(), diff)
	_, second := a.Analyze(t.Context(), diff)
	assert.ErrorContains(t, first, "DeadlineExceeded")
	assert.ErrorContains(t, second, "left alone")
}
