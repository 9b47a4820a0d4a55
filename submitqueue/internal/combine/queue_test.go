package combine_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

type (
	files  = gittest.Files
	commit = gittest.Commit
)

var (
	strategies = []entity.Strategy{entity.Rebase, entity.Squash, entity.Merge}
	accepted   = time.Unix(1_800_000_000, 0)
)

type ledger []entity.Copy

func (l ledger) CopiesOf(_ context.Context, sources []entity.SHA) ([]entity.Copy, error) {
	return slices.DeleteFunc(slices.Clone(l), func(c entity.Copy) bool { return !slices.Contains(sources, c.Source) }), nil
}

func (l ledger) CopiesIn(_ context.Context, landed []entity.SHA) ([]entity.Copy, error) {
	return slices.DeleteFunc(slices.Clone(l), func(c entity.Copy) bool { return !slices.Contains(landed, c.Landed) }), nil
}

// A queue plays runway's part against a real remote.
type queue struct {
	*gittest.Remote
	t        *testing.T
	merger   *git.Merger
	ledger   ledger
	requests int64
}

func newQueue(t *testing.T) *queue {
	t.Parallel()
	remote := gittest.NewRemote(t)
	return &queue{Remote: remote, t: t, merger: git.New(remote.Open())}
}

func eachStrategy(t *testing.T, test func(t *testing.T, q *queue, s entity.Strategy)) {
	t.Parallel()
	for _, s := range strategies {
		t.Run(string(s), func(t *testing.T) { test(t, newQueue(t), s) })
	}
}

func (q *queue) request(s entity.Strategy, changes ...entity.Change) entity.Submission {
	q.requests++
	return entity.Submission{ID: entity.RequestID{Queue: "main", Number: q.requests}, Changes: changes, Strategy: s, AcceptedAt: accepted}
}

func (q *queue) recipe(requests ...entity.Submission) merger.Recipe {
	return merger.Recipe{Base: q.Head("main"), Requests: requests, Ledger: q.ledger}
}

// combine records the copies, as runway does before it pushes.
func (q *queue) combine(requests ...entity.Submission) []merger.Applied {
	q.t.Helper()
	applied, err := q.merger.Combine(q.t.Context(), q.recipe(requests...))
	require.NoError(q.t, err)
	for _, a := range applied {
		q.ledger = append(q.ledger, a.Copies...)
	}
	return applied
}

func (q *queue) observe() merger.Remote {
	q.t.Helper()
	observed, err := q.merger.Observe(q.t.Context())
	require.NoError(q.t, err)
	return observed
}

func (q *queue) land(requests ...entity.Submission) []merger.Applied {
	q.t.Helper()
	applied := q.combine(requests...)
	require.NoError(q.t, q.merger.Land(q.t.Context(), q.observe(), applied[len(applied)-1].Tip))
	return applied
}

func (q *queue) obstacle(requests ...entity.Submission) entity.Fault {
	q.t.Helper()
	_, err := q.merger.Combine(q.t.Context(), q.recipe(requests...))
	obstacle, ok := errors.AsType[*merger.Obstacle](err)
	require.True(q.t, ok, "not an obstacle: %v", err)
	return obstacle.Fault
}

func (q *queue) show(format, revision string) string {
	return q.Git("log", "-1", "--format="+format, revision)
}

// touched lists the files that a commit changes.
func (q *queue) touched(id entity.SHA) string {
	return q.Git("diff", "--name-only", string(id)+"^", string(id))
}
