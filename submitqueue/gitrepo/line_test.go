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

func (h history) soleParent(id entity.SHA) (entity.SHA, error) {
	if len(h[id]) != 1 {
		return "", nil
	}
	return h[id][0], nil
}

func (h history) ancestors(id entity.SHA, found []entity.SHA) []entity.SHA {
	if !slices.Contains(found, id) {
		found = append(found, id)
		for _, parent := range h[id] {
			found = h.ancestors(parent, found)
		}
	}
	return found
}

func TestALineAgreesWithAWalkOfAllHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, ids, merges := history{}, []entity.SHA{"root"}, rapid.Bool().Draw(t, "merges")
		for n := range 30 {
			id := entity.SHA(fmt.Sprint(n))
			h[id] = []entity.SHA{ids[max(0, n-rapid.IntRange(0, 3).Draw(t, "back"))]}
			if merges && rapid.IntRange(0, 9).Draw(t, "merge") == 5 {
				h[id] = append(h[id], rapid.SampledFrom(ids).Draw(t, "side"))
			}
			ids = append(ids, id)
		}
		var l line
		for range 30 {
			base, head := rapid.SampledFrom(ids).Draw(t, "base"), rapid.SampledFrom(ids).Draw(t, "head")
			require.NoError(t, l.include(base, h.soleParent))
			own, err := l.descend(head, l.height[base], h.soleParent)
			if merges && err != nil {
				continue
			}
			require.NoError(t, err)
			inBase := h.ancestors(base, nil)
			want := slices.DeleteFunc(h.ancestors(head, nil), func(id entity.SHA) bool { return slices.Contains(inBase, id) })
			require.True(t, slices.Equal(want, own), "%s..%s is %s, not %s", base, head, want, own)
		}
	})
}

func TestALineWalksLandedCommitsOnlyOnce(t *testing.T) {
	h, steps := history{"change": {"0"}}, 0
	parent := func(id entity.SHA) (entity.SHA, error) {
		steps++
		return h.soleParent(id)
	}
	var l line
	const landed = 5 * maxSteps
	for n := range landed {
		tip := entity.SHA(fmt.Sprint(n + 1))
		h[tip] = []entity.SHA{entity.SHA(fmt.Sprint(n))}
		require.NoError(t, l.include(tip, parent))
		own, err := l.descend("change", l.height[tip], parent)
		require.NoError(t, err)
		require.Equal(t, []entity.SHA{"change"}, own)
	}
	require.LessOrEqual(t, steps, 2*landed)
}
