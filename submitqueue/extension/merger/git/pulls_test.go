package git_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestALateMoveOfAHeadIsRefused(t *testing.T) {
	q := newQueue(t)
	submitted, landing := q.Write("topic", files{"a": "1"}).Head, q.Write("copy", files{"a": "1"}).Head
	there, back := merger.BranchMove{Branch: "topic", From: submitted, To: landing}, merger.BranchMove{Branch: "topic", From: landing, To: submitted}
	before, err := q.merger.Heads(t.Context(), "topic", "absent")
	require.NoError(t, err)
	assert.NotContains(t, before.Of, "absent")

	ticket, err := q.merger.MoveHeads(t.Context(), before.Ticket, there)
	require.NoError(t, err)
	_, err = q.merger.MoveHeads(t.Context(), ticket, back)
	require.NoError(t, err)

	// The branch is where the first move expects it, and only the ticket shows that it is too late.
	_, err = q.merger.MoveHeads(t.Context(), before.Ticket, there)
	assert.ErrorIs(t, err, merger.ErrStale)
	assert.ErrorIs(t, q.merger.MoveBranch(t.Context(), merger.BranchMove{Branch: "topic", From: landing}), merger.ErrStale)
	assert.Equal(t, submitted, q.Head("topic"))
	assert.True(t, errs.IsPermanent(q.merger.MoveBranch(t.Context(), merger.BranchMove{Branch: gittest.Trunk, From: q.Head(gittest.Trunk)})))
}

func TestAForgesRebaseLosesWhatAMergeAdded(t *testing.T) {
	q := newQueue(t)
	plain := q.Write("topic", files{"a": "1"}).Head
	base := q.Write(gittest.Trunk, files{"b": "1"}).Head
	head := q.Commit("topic", gittest.Commit{Merge: gittest.Trunk, Files: files{"b": "1", "added": "1"}}).Head
	require.NoError(t, q.merger.Prefetch(t.Context(), []entity.SHA{base, head}))
	whole := entity.SHA(q.Git("rev-parse", "topic^{tree}"))
	for strategy, keeps := range map[entity.Strategy]bool{entity.Rebase: false, entity.Squash: true} {
		tree, err := q.merger.ForgeTree(t.Context(), base, head, strategy, []entity.SHA{plain, head})
		require.NoError(t, err)
		assert.NotEmpty(t, tree)
		assert.Equal(t, keeps, tree == whole, strategy)
	}
}
