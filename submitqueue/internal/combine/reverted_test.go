package combine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// revert returns a request that undoes the n first-parent commits that end at last.
func (q *queue) revert(last entity.SHA, n int) entity.Submission {
	q.t.Helper()
	source := gitsource.New(q.Open())
	line, err := source.Line(q.t.Context(), last, n)
	require.NoError(q.t, err)
	change, err := source.Revert(q.t.Context(), line)
	require.NoError(q.t, err)
	return q.request(entity.Rebase, change)
}

// rejects checks that the last of the requests is rejected, for a reason with these words.
func (q *queue) rejects(words string, requests ...entity.Submission) {
	q.t.Helper()
	fault := q.obstacle(requests...)
	assert.Equal(q.t, entity.Fault{Request: requests[len(requests)-1].ID.Number, Status: entity.Rejected, Reason: fault.Reason}, fault)
	assert.Contains(q.t, fault.Reason, words)
}

func TestARevertedChangeIsRejectedUntilTheRevertIsReverted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		strategy entity.Strategy
		moved    bool
		commits  int
	}{
		"fast-forward": {entity.Rebase, false, 2}, "rebase": {entity.Rebase, true, 2},
		"squash": {entity.Squash, true, 1}, "merge": {entity.Merge, true, 1},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			q.Write("a", files{"a": "1\n"})
			a := q.Write("a", files{"a": "2\n"})
			if c.moved {
				q.Write("main", files{"t": "t"})
			}
			revert := q.revert(q.land(q.request(c.strategy, a))[0].Tip, c.commits)
			fixed := q.Write("a", files{"fix": "fix"})
			q.rejects("(main/2)", revert, q.request(c.strategy, fixed))

			reverted := q.land(revert)[0].Tip
			named := "reverted by commit " + reverted.Short() + " (main/2)"
			q.rejects(named, q.request(c.strategy, a))
			q.rejects(named, q.request(c.strategy, fixed))
			q.rejects(named, q.request(c.strategy, q.Commit("renamed", commit{Base: string(a.Head), Files: files{"a": "3\n"}})))

			q.land(q.revert(reverted, 1))
			assert.Empty(t, q.land(q.request(c.strategy, a))[0].Copies)
			q.land(q.request(c.strategy, fixed))
			assert.Equal(t, "2\n", q.Read("main", "a"))
			assert.Contains(t, q.Paths("main"), "fix")

			// The very same revert has landed before, and is wanted again.
			revert.ID.Number += 100
			q.land(revert)
			assert.NotContains(t, q.Paths("main"), "a")
		})
	}
}

func TestEachKindOfRevertIsKnown(t *testing.T) {
	const before, after = "1\n2\n3\n4\n5\n", "1\n2\nthree\n4\n5\n"
	for name, undo := range map[string]func(landed entity.SHA) commit{
		"its inverse patch": func(entity.SHA) commit { return commit{Files: files{"f": before, "g": gittest.Deleted}} },
		"git's line": func(landed entity.SHA) commit {
			return commit{Files: files{"f": "1\n2\nIII\n4\n5\n"}, Message: "Revert\n\nThis reverts commit " + landed.Short() + " (Change a, 2026-01-01)."}
		},
		"its line, beside an edit": func(entity.SHA) commit { return commit{Files: files{"f": "1\n2\n3\nfour\n5\n"}} },
		"what is left":             func(entity.SHA) commit { return commit{Files: files{"f": before, "notes": "Backed out"}} },
	} {
		t.Run(name, func(t *testing.T) {
			eachStrategy(t, func(_ *testing.T, q *queue, s entity.Strategy) {
				q.Write("main", files{"f": before})
				a := q.Write("a", files{"f": after, "g": "g"})
				revert := q.Commit("main", undo(q.land(q.request(s, a))[0].Tip)).Head
				q.Write("main", files{"t": "t"})
				q.rejects(revert.Short(), q.request(s, a))
				q.rejects(revert.Short(), q.request(s, q.Write("a", files{"fix": "fix"})))
			})
		})
	}
}

func TestALandedChangeThatTrunkHasBuiltOnIsStillLanded(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		q.Write("main", files{".gitattributes": "log merge=union\n", "log": "start\n"})
		a := q.Write("a", files{"f": "first\n", "log": "start\na\n"})
		q.land(q.request(s, a))
		trunk := q.Write("main", files{"f": "improved\n", "log": "start\nb\na\nc\n"}).Head
		assert.Equal(t, trunk, q.land(q.request(s, a))[0].Tip)
	})
}

func TestABranchThatOnlyStartedAtARevertedCommitLands(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		landed := q.land(q.request(s, q.Write("a", files{"a": "a"})))[0].Tip
		innocent := q.Write("innocent", files{"b": "b"})
		// Another branch merges the same commit, which must not make it look like a branch's.
		q.Commit("other", commit{Base: string(landed) + "~", Files: files{"c": "c"}})
		q.land(q.request(entity.Merge, q.Commit("other", commit{Merge: "main", Files: files{"a": "a"}})))
		q.land(q.revert(landed, 1), q.request(s, innocent))
		assert.Equal(t, []string{"README.md", "b", "c"}, q.Paths("main"))
	})
}

func TestAChangeThatWasMergedByHandAndRevertedIsRejected(t *testing.T) {
	eachStrategy(t, func(_ *testing.T, q *queue, s entity.Strategy) {
		q.Write("a", files{"a": "a"})
		a := q.Write("a", files{"b": "b"})
		q.Commit("main", commit{Merge: "a", Files: files{"a": "a", "b": "b"}})
		revert := q.Write("main", files{"a": gittest.Deleted, "b": gittest.Deleted}).Head
		q.rejects(revert.Short(), q.request(s, a))
		q.rejects(revert.Short(), q.request(s, q.Write("a", files{"fix": "fix"})))
	})
}

func TestAParentThatLandedUnderAnotherIDIsNeitherRepeatedNorRevived(t *testing.T) {
	for name, land := range map[string]func(*queue){
		"rebased":  func(q *queue) { q.Write("main", files{"f": "parent\n"}); q.Write("main", files{"g": "parent\n"}) },
		"squashed": func(q *queue) { q.Write("main", files{"f": "parent\n", "g": "parent\n"}) },
	} {
		t.Run(name, func(t *testing.T) {
			eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
				q.Write("child", files{"f": "parent\n"})
				q.Write("child", files{"g": "parent\n"})
				child := q.Write("child", files{"child": "child"})
				land(q)
				landed := q.Head("main")

				q.Write("main", files{"f": "improved\n"})
				q.land(q.request(s, child))
				assert.Equal(t, "improved\n", q.Read("main", "f"))
				assert.Equal(t, "child", q.touched(q.Head("main")))

				revert := q.Commit("main", commit{Base: string(landed), Files: files{"f": gittest.Deleted, "g": gittest.Deleted}}).Head
				q.rejects(revert.Short(), q.request(s, child))
				// Git's merge of trunk keeps the parent's files, since it never saw them land.
				q.rejects(revert.Short(), q.request(s, q.Commit("child", commit{Merge: "main"})))
			})
		})
	}
}

func TestABranchThatHasTakenARevertInGoesOn(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		develop := q.Write("develop", files{"a": "a"})
		q.Write("main", files{"t": "t"})
		landed := q.land(q.request(s, develop))[0].Tip
		q.Commit("develop", commit{Merge: "main", Files: files{"t": "t"}})
		revert := q.land(q.revert(landed, 1))[0].Tip
		q.rejects(revert.Short(), q.request(s, q.Write("develop", files{"b": "b"})))

		q.land(q.request(s, q.Commit("develop", commit{Merge: "main", Files: files{"a": gittest.Deleted}})))
		assert.Equal(t, []string{"README.md", "b", "t"}, q.Paths("main"))
	})
}

func TestABranchThatWasPulledAfterItLandedStillOwnsItsWork(t *testing.T) {
	eachStrategy(t, func(_ *testing.T, q *queue, s entity.Strategy) {
		landed := q.land(q.request(s, q.Write("a", files{"a": "a"})))[0].Tip
		q.Write("main", files{"t": "t"})
		fixed := q.Commit("a", commit{Base: "main", Files: files{"fix": "fix"}})
		q.rejects(q.land(q.revert(landed, 1))[0].Tip.Short(), q.request(s, fixed))

		// Once the branch has the revert, its files show what will land.
		fixed = q.Commit("a", commit{Base: "main", Files: files{"fix": "fix"}})
		q.Write("main", files{"t": "later"})
		q.land(q.request(s, fixed))
	})
}

func TestARevertIsKnownAfterTheBranchHasMergedItsOwnSquash(t *testing.T) {
	q := newQueue(t)
	q.Write("a", files{"a": "a"})
	q.land(q.request(entity.Squash, q.Write("a", files{"b": "b"})))
	merged := q.Commit("a", commit{Merge: "main"})
	q.land(q.request(entity.Squash, merged))
	revert := q.Write("main", files{"a": gittest.Deleted, "b": gittest.Deleted}).Head
	q.rejects(revert.Short(), q.request(entity.Squash, merged))
}

func TestTheSameEditInAnotherPlaceIsNoTwin(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		service := func(name, replicas string) string { return name + "\na\nb\nc\nreplicas: " + replicas + "\nd\ne\nf\n" }
		q.Write("main", files{"f": service("api", "1") + service("web", "1")})
		api := q.Write("api", files{"f": service("api", "3") + service("web", "1")})
		web := q.Write("web", files{"f": service("api", "1") + service("web", "3")})
		q.land(q.request(s, api), q.request(s, web))
		assert.Equal(t, service("api", "3")+service("web", "3"), q.Read("main", "f"))
	})
}

func TestAParentThatWasAmendedBeforeItLandedIsNotRevived(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		start := string(q.Head("main"))
		q.Write("parent", files{"p": "draft\n"})
		child := q.Commit("child", commit{Base: "parent", Files: files{"c": "c"}})
		amended := q.Commit("parent", commit{Base: start, Files: files{"p": "final\n", "test": "test"}})
		q.rejects(q.land(q.revert(q.land(q.request(s, amended))[0].Tip, 1))[0].Tip.Short(), q.request(s, child))

		// The parent's own next attempt is meant to bring it back.
		q.land(q.request(s, q.Commit("parent", commit{Base: start, Files: files{"p": "mended\n", "test": "test"}})))
		assert.Equal(t, "mended\n", q.Read("main", "p"))
	})
}

func TestARevertThatAUnionMergeWouldIgnoreConflicts(t *testing.T) {
	q := newQueue(t)
	q.Write("main", files{".gitattributes": "log merge=union\n", "log": "start\n"})
	entry := q.Write("main", files{"log": "start\na\n"}).Head
	q.Write("main", files{"log": "start\na\nb\n"})
	q.rejects(`in "log"`, q.revert(entry, 1))
}

func TestABranchMayUndoAndRedoItsOwnWork(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		for _, content := range []string{"on", gittest.Deleted, "on", gittest.Deleted} {
			change := q.Write("a", files{"flag": content})
			q.Write("main", files{"t": string(change.Head)})
			q.land(q.request(s, change))
			assert.Equal(t, content == "on", len(q.Paths("main")) == 3)
		}
	})
}

func TestACommitIsNotDroppedForATwinThatAnEarlierCommitUndoes(t *testing.T) {
	q := newQueue(t)
	q.Write("main", files{"flag": "off\n"})
	q.Write("a", files{"flag": "on\n", "a": "a"})
	a := q.Write("a", files{"flag": "off\n"})
	q.Write("main", files{"flag": "on\n", "t": "t"})
	q.Write("main", files{"flag": "off\n"})
	q.land(q.request(entity.Rebase, a))
	assert.Equal(t, "off\n", q.Read("main", "flag"))
}
