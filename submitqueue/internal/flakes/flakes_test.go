package flakes_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
	"github.com/submitqueue/submitqueue/submitqueue/internal/flakes"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// A queue runs builds of two requests, one after another. Each takes ten minutes.
type queue struct {
	t     *testing.T
	store storage.Storage
	last  entity.Build
}

func newQueue(t *testing.T) *queue {
	return &queue{t, inmemory.NewStorage(), entity.Build{EndedAt: time.Unix(1_700_000_000, 0).UTC()}}
}

type outcomes = map[string]testreport.Outcome

func (q *queue) build(tree entity.SHA, status entity.BuildStatus, tests outcomes) {
	quarantined, err := flakes.Quarantined(q.t.Context(), q.store.Gateway(), "main")
	require.NoError(q.t, err)
	reports := testreport.NewCollector(quarantined)
	for name, outcome := range tests {
		reports.Add(testreport.Case{Name: name, Outcome: outcome})
	}
	q.last = entity.Build{
		ID: entity.BuildID{Queue: "main", Number: q.last.ID.Number + 1}, Requests: []int64{1, 2}, Tree: tree,
		Status: status, Tests: reports.Results(), StartedAt: q.last.EndedAt, EndedAt: q.last.EndedAt.Add(10 * time.Minute),
	}
	require.NoError(q.t, q.store.InTx(q.t.Context(), func(ctx context.Context) error {
		return errors.Join(flakes.Learn(ctx, q.store.Orchestrator(), q.store.Gateway(), &q.last), q.store.Orchestrator().SaveBuild(ctx, q.last))
	}))
}

func (q *queue) quarantine(name entity.TestName) {
	require.NoError(q.t, q.store.Gateway().SaveQuarantine(q.t.Context(), "main", entity.Quarantine{Test: name, Since: q.last.EndedAt}))
}

// A tally is the part of a record that the tests compare.
type tally struct {
	flakes, streak  int
	ciTime, waiting time.Duration
}

func (q *queue) tallies() map[entity.TestName]tally {
	records, err := q.store.Orchestrator().TestRecords(q.t.Context(), "main")
	require.NoError(q.t, err)
	tallies := map[entity.TestName]tally{}
	for _, r := range records {
		tallies[r.Test] = tally{r.Flakes, r.Streak, r.CITime, r.Waiting}
	}
	return tallies
}

func TestATestIsChargedOnceForEachFailureOfContentThatThenPassed(t *testing.T) {
	q := newQueue(t)
	q.build("broken", entity.BuildFailed, outcomes{"sound": testreport.Failed})
	q.build("good", entity.BuildFailed, outcomes{"a": testreport.Failed, "b": testreport.Failed})
	q.build("good", entity.BuildFailed, outcomes{"a": testreport.Failed})
	assert.Empty(t, q.tallies())
	q.build("good", entity.BuildPassed, outcomes{"a": testreport.Passed, "rerun": testreport.PassedOnRerun})
	q.build("good", entity.BuildPassed, outcomes{"a": testreport.Passed})
	assert.Equal(t, map[entity.TestName]tally{
		"a":     {flakes: 2, ciTime: 15 * time.Minute, waiting: 30 * time.Minute},
		"b":     {flakes: 1, ciTime: 5 * time.Minute, waiting: 10 * time.Minute},
		"rerun": {flakes: 1},
	}, q.tallies())

	q.quarantine("listed")
	q.build("broken", entity.BuildFailed, outcomes{"sound": testreport.Failed, "a": testreport.Failed, "listed": testreport.Failed})
	names, err := flakes.NeverFlaky(t.Context(), q.store.Orchestrator(), q.last)
	require.NoError(t, err)
	assert.Equal(t, []entity.TestName{"sound"}, names)
}

func TestAnExcusedFailureIsNoFlake(t *testing.T) {
	q := newQueue(t)
	q.build("good", entity.BuildFailed, outcomes{"a": testreport.Failed})
	q.quarantine("a")
	q.build("good", entity.BuildPassed, outcomes{"a": testreport.Failed})
	assert.Equal(t, map[entity.TestName]tally{"a": {}}, q.tallies())
}

func TestAStreakCountsThePassesSinceTheLastFailureOfThisQuarantine(t *testing.T) {
	q := newQueue(t)
	q.quarantine("a")
	for i, outcome := range []testreport.Outcome{testreport.Passed, testreport.Failed, testreport.Passed, testreport.Skipped, testreport.Passed} {
		q.build("good", entity.BuildPassed, outcomes{"a": outcome})
		assert.Equal(t, []int{1, 0, 1, 1, 2}[i], q.tallies()["a"].streak)
	}
	q.quarantine("a")
	q.build("good", entity.BuildPassed, outcomes{"a": testreport.Passed})
	assert.Equal(t, 1, q.tallies()["a"].streak)
}

func TestPassingBuildsStoreNothingOfTheirOwnAboutTests(t *testing.T) {
	q := newQueue(t)
	q.quarantine("broken")
	for range 20 {
		q.build("good", entity.BuildPassed, outcomes{"fine": testreport.Passed, "broken": testreport.Failed})
		stored, err := q.store.Orchestrator().Build(t.Context(), q.last.ID)
		require.NoError(t, err)
		assert.Nil(t, stored.Tests)
	}
	assert.Len(t, q.tallies(), 1)
}
