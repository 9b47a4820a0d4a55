package flakes_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
	"github.com/submitqueue/submitqueue/submitqueue/internal/flakes"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// A queue runs builds one after another, and each takes ten minutes. A tree is named by its
// requests, which are digits, and then perhaps a word for its trunk. Request 9 landed long ago.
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
	var requests []int64
	for _, digit := range strings.TrimRightFunc(string(tree), unicode.IsLetter) {
		requests = append(requests, int64(digit-'0'))
	}
	learner := flakes.Learner{Store: q.store.Orchestrator(), Quarantines: q.store.Gateway(), Request: func(_ context.Context, id entity.RequestID) (r storage.Request, _ error) {
		if id.Number == 9 {
			r.Status = entity.Landed
		}
		return r, nil
	}}
	q.last = entity.Build{
		ID: entity.BuildID{Queue: "main", Number: q.last.ID.Number + 1}, Requests: requests, Tree: tree,
		Status: status, Tests: reports.Results(), StartedAt: q.last.EndedAt, EndedAt: q.last.EndedAt.Add(10 * time.Minute),
	}
	require.NoError(q.t, q.store.InTx(q.t.Context(), func(ctx context.Context) error {
		return errors.Join(learner.Learn(ctx, &q.last), q.store.Orchestrator().SaveBuild(ctx, q.last))
	}))
}

func (q *queue) quarantine(name entity.TestName) {
	require.NoError(q.t, q.store.Gateway().SaveQuarantine(q.t.Context(), "main", entity.Quarantine{Test: name, Since: q.last.EndedAt}))
}

// A tally is the part of a record that the tests compare.
type tally struct {
	flakes, streak  int
	flaky           bool
	ciTime, waiting time.Duration
}

func (q *queue) tallies() map[entity.TestName]tally {
	records, err := q.store.Orchestrator().TestRecords(q.t.Context(), "main")
	require.NoError(q.t, err)
	tallies := map[entity.TestName]tally{}
	for _, r := range records {
		tallies[r.Test] = tally{r.Flakes, r.Streak, r.Flaky(), r.CITime, r.Waiting}
	}
	return tallies
}

func TestATestIsChargedOnceForEachFailureOfContentThatThenPassed(t *testing.T) {
	q := newQueue(t)
	q.build("13", entity.BuildFailed, outcomes{"sound": testreport.Failed})
	q.build("12", entity.BuildFailed, outcomes{"a": testreport.Failed, "b": testreport.Failed})
	q.build("12", entity.BuildFailed, outcomes{"a": testreport.Failed}) // it stopped before b
	assert.Empty(t, q.tallies())
	q.build("12", entity.BuildPassed, outcomes{"a": testreport.Passed, "rerun": testreport.PassedOnRerun})
	q.build("12", entity.BuildPassed, outcomes{"a": testreport.Passed})
	assert.Equal(t, map[entity.TestName]tally{
		"a":     {flakes: 2, flaky: true, ciTime: 15 * time.Minute, waiting: 30 * time.Minute},
		"b":     {flakes: 1, flaky: true, ciTime: 5 * time.Minute, waiting: 10 * time.Minute},
		"rerun": {flakes: 1, flaky: true},
	}, q.tallies())

	q.quarantine("listed")
	q.build("4", entity.BuildPassed, outcomes{"committed": testreport.Failed})
	q.build("13", entity.BuildFailed, outcomes{"sound": testreport.Failed, "a": testreport.Failed, "listed": testreport.Failed, "committed": testreport.Failed})
	names, err := flakes.NeverFlaky(t.Context(), q.store.Orchestrator(), q.last)
	require.NoError(t, err)
	assert.Equal(t, []entity.TestName{"sound"}, names)
}

func TestTwoFailuresOfOneTreeShowTheTestsThatFailedInOnlyOne(t *testing.T) {
	q := newQueue(t)
	q.build("1", entity.BuildFailed, outcomes{"sound": testreport.Failed, "a": testreport.Failed, "b": testreport.Passed})
	q.build("1", entity.BuildFailed, outcomes{"sound": testreport.Failed, "a": testreport.Passed, "b": testreport.Failed})
	q.build("1", entity.BuildFailed, outcomes{"sound": testreport.Failed, "a": testreport.Passed, "b": testreport.Passed})
	assert.Equal(t, map[entity.TestName]tally{"a": {flakes: 1, flaky: true}, "b": {flakes: 1, flaky: true}}, q.tallies())
}

func TestWithoutTheSameTreeItTakesThreeSeparateOccasions(t *testing.T) {
	q := newQueue(t)
	fail := func(tree entity.SHA) { q.build(tree, entity.BuildFailed, outcomes{"a": testreport.Failed}) }
	pass := func(tree entity.SHA) { q.build(tree, entity.BuildPassed, outcomes{"a": testreport.Passed}) }
	fail("78")
	pass("7") // request 8 may be at fault
	assert.Empty(t, q.tallies())

	// Trunk is broken for a while, which is one occasion however many builds it fails.
	for _, build := range []func(entity.SHA){fail, pass} {
		for _, request := range []entity.SHA{"1", "2", "3"} {
			build(request + entity.SHA(strings.Repeat("x", int(q.last.ID.Number))))
		}
	}
	fail("94")
	pass("45")
	assert.Equal(t, tally{flakes: 4, ciTime: 40 * time.Minute, waiting: 100 * time.Minute}, q.tallies()["a"])
	fail("6")
	pass("6later")
	assert.True(t, q.tallies()["a"].flaky)
}

func TestAnExcusedFailureIsNoFlake(t *testing.T) {
	q := newQueue(t)
	q.build("12", entity.BuildFailed, outcomes{"a": testreport.Failed})
	q.quarantine("a")
	q.build("12", entity.BuildPassed, outcomes{"a": testreport.Failed})
	assert.Equal(t, map[entity.TestName]tally{"a": {}}, q.tallies())
}

func TestAStreakCountsThePassesSinceTheLastFailureOfThisQuarantine(t *testing.T) {
	q := newQueue(t)
	q.quarantine("a")
	for i, outcome := range []testreport.Outcome{testreport.Passed, testreport.Failed, testreport.Passed, testreport.Skipped, testreport.Passed} {
		q.build("12", entity.BuildPassed, outcomes{"a": outcome})
		assert.Equal(t, []int{1, 0, 1, 1, 2}[i], q.tallies()["a"].streak)
	}
	q.quarantine("a")
	q.build("12", entity.BuildPassed, outcomes{"a": testreport.Passed})
	assert.Equal(t, 1, q.tallies()["a"].streak)
}

func TestPassingBuildsStoreNothingOfTheirOwnAboutTests(t *testing.T) {
	q := newQueue(t)
	q.quarantine("broken")
	for range 20 {
		q.build("12", entity.BuildPassed, outcomes{"fine": testreport.Passed, "broken": testreport.Failed})
		stored, err := q.store.Orchestrator().Build(t.Context(), q.last.ID)
		require.NoError(t, err)
		assert.Nil(t, stored.Tests)
	}
	assert.Len(t, q.tallies(), 1)
}
