package gitrepo

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

type history map[entity.SHA][]entity.SHA

func (h history) parents(id entity.SHA) []entity.SHA { return h[id] }

func (h history) ancestors(id entity.SHA, found []entity.SHA) []entity.SHA {
	if !slices.Contains(found, id) {
		found = append(found, id)
		for _, parent := range h[id] {
			found = h.ancestors(parent, found)
		}
	}
	return found
}

// lister lists as git does, in the order of ids. Where dates are out of order git also lists
// some commits that from has, which extra stands for.
func (h history) lister(ids []entity.SHA, extra func() bool) lister {
	return func(from, tip entity.SHA) (rows [][]entity.SHA, _ error) {
		inFrom, inTip := h.ancestors(from, nil), h.ancestors(tip, nil)
		for _, id := range ids {
			if id != from && slices.Contains(inTip, id) && (!slices.Contains(inFrom, id) || extra()) {
				rows = append(rows, append([]entity.SHA{id}, h[id]...))
			}
		}
		return rows, nil
	}
}

func TestTheForkIndexAgreesWithAWalkOfAllHistory(t *testing.T) {
	var answers, throughMerges int
	rapid.Check(t, func(t *rapid.T) {
		h, ids := history{}, []entity.SHA{"root"}
		for n := range 30 {
			id := entity.SHA(fmt.Sprint(n))
			h[id] = []entity.SHA{ids[max(0, n-rapid.IntRange(0, 3).Draw(t, "back"))]}
			if rapid.IntRange(0, 3).Draw(t, "merge") == 2 {
				h[id] = append(h[id], rapid.SampledFrom(ids).Draw(t, "side"))
			}
			ids = append(ids, id)
		}
		list := h.lister(ids, func() bool { return rapid.Bool().Draw(t, "extra") })
		var x forkIndex
		for n := range ids {
			// Trunk mostly moves on, and is sometimes rewritten or asked about as it was.
			base := ids[max(0, n-rapid.IntRange(0, 4).Draw(t, "age"))]
			inBase := h.ancestors(base, nil)
			require.NoError(t, x.follow(base, list))
			require.NoError(t, x.addFork(base, rapid.SampledFrom(inBase).Draw(t, "fork"), list))
			for base := range x.versions {
				inBase := h.ancestors(base, nil)
				for _, head := range ids {
					if contained, known := x.contains(base, head, h.parents); known {
						require.Equal(t, slices.Contains(inBase, head), contained, "whether %s contains %s", base, head)
					}
					own, known := x.ownCommits(base, head, h.parents)
					if !known {
						continue
					}
					want := slices.DeleteFunc(h.ancestors(head, nil), func(id entity.SHA) bool { return slices.Contains(inBase, id) })
					slices.Reverse(want)
					require.True(t, slices.Equal(want, own), "%s..%s is %s, not %s", base, head, want, own)
					if answers++; len(h[base]) > 1 {
						throughMerges++
					}
				}
			}
		}
	})
	require.Greater(t, answers, 1000)
	require.Greater(t, throughMerges, 100)
}

func TestTheForkIndexListsEachLandedCommitOnce(t *testing.T) {
	h, listed := history{"change": {"fork"}}, 0
	var x forkIndex
	require.NoError(t, x.follow("fork", nil))
	const landed = 5 * maxWalk
	for n := range landed {
		before, side, merge := x.tip, entity.SHA(fmt.Sprint("side-", n)), entity.SHA(fmt.Sprint("merge-", n))
		require.NoError(t, x.follow(merge, func(from, _ entity.SHA) ([][]entity.SHA, error) {
			require.Equal(t, before, from)
			listed += 2
			return [][]entity.SHA{{side, "fork"}, {merge, before, side}}, nil
		}))
		require.NoError(t, x.addFork(merge, "fork", nil))
		own, known := x.ownCommits(merge, "change", h.parents)
		require.True(t, known)
		require.Equal(t, []entity.SHA{"change"}, own)
		contained, known := x.contains(before, merge, h.parents)
		require.True(t, known && !contained, "a build on the last trunk asks about what has landed since")
	}
	require.Equal(t, 2*landed, listed)
}

// The ledger names the merges of a push in flight, and every build on trunk asks about each.
func TestTheForkIndexKnowsThatMergesAheadOfTrunkHaveNotLanded(t *testing.T) {
	h := history{"trunk": {"fork"}, "a": {"fork"}, "b": {"fork"}, "merge-a": {"trunk", "a"}, "merge-b": {"merge-a", "b"}}
	var x forkIndex
	require.NoError(t, x.follow("trunk", nil))
	for _, merge := range []entity.SHA{"merge-a", "merge-b"} {
		contained, known := x.contains("trunk", merge, h.parents)
		require.True(t, known, "git would walk all that has landed since the fork of %s", merge)
		require.False(t, contained)
	}
}

// Each callback here stands for git, and asks the index what another goroutine would ask meanwhile.
func TestTheForkIndexAnswersWhileGitRuns(t *testing.T) {
	h := history{"old": {"root"}, "one": {"old"}, "two": {"one"}, "change": {"old"}}
	list := h.lister([]entity.SHA{"root", "old", "one", "two"}, func() bool { return false })
	var x forkIndex
	asking := func(from, tip entity.SHA) ([][]entity.SHA, error) {
		require.NoError(t, x.follow("one", nil))
		contained, known := x.contains("one", "one", h.parents)
		require.True(t, contained && known)
		return list(from, tip)
	}
	require.NoError(t, x.follow("one", nil))
	require.NoError(t, x.follow("two", asking))

	own, known := x.ownCommits("two", "change", func(id entity.SHA) []entity.SHA {
		if id == "old" {
			require.NoError(t, x.addFork("two", "root", asking))
		}
		return h[id]
	})
	require.True(t, known)
	require.Equal(t, []entity.SHA{"change"}, own, "old was indexed after the walk had passed it")
}
