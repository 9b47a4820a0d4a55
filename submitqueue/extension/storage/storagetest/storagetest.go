// Package storagetest is the contract that every [storage.Storage] must keep.
package storagetest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// Run checks the contract. open returns empty storage.
func Run(t *testing.T, open func(*testing.T) storage.Storage) {
	for name, test := range map[string]func(*testing.T, storage.Storage){
		"a failed transaction leaves nothing":      rollsBack,
		"queue names are compared exactly":         comparesExactly,
		"a request can be reprioritized":           reprioritizes,
		"the log ignores stale progress":           ignoresStaleProgress,
		"the log knows what is active":             tracksActive,
		"concurrent events are numbered in order":  numbersEvents,
		"pull request records are kept":            keepsPullRecords,
		"requests are found by name and status":    searches,
		"landings and builds are summed by period": sumsPeriods,
		"stats cover a span of time":               sumsStats,
		"the end of a log is read":                 readsOutputEnd,
		"receipts are kept":                        keepsReceipts,
		"a queue's lock serialises its steps":      serialisesSteps,
		"planner events and the plan are kept":     keepsEventsAndPlan,
		"stacks are found from either end":         findsStacks,
		"only whole passing trees are found again": findsPassedTrees,
		"waiters see a build end":                  awaitsBuilds,
		"output is kept byte for byte":             keepsOutput,
		"requests are pruned from the oldest":      prunesRequests,
		"builds are pruned from the oldest":        prunesBuilds,
		"actions are listed and pruned":            keepsActions,
		"sessions are kept until they expire":      keepsSessions,
		"quarantines are kept":                     keepsQuarantines,
		"test records are bounded and pruned":      boundsTestRecords,
		"merges and copies are kept":               keepsMerges,
		"stovepipe has trunks and builds apart":    keepsTrunks,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

const queue = "monorepo/main"

func firstPage() storage.Page { return storage.Page{Limit: 1000} }

func request(number int64, heads ...entity.SHA) entity.Request {
	r := entity.Request{
		Submission: entity.Submission{
			ID:         entity.RequestID{Queue: queue, Number: number},
			Strategy:   entity.Squash,
			Message:    "'; DROP TABLE naïve \\ 🙂",
			AcceptedAt: time.Unix(1_700_000_000, 0).UTC(),
		},
		Progress: entity.Progress{Version: 1, Status: entity.Accepted},
	}
	for _, head := range heads {
		r.Changes = append(r.Changes, entity.Change{URI: strings.Repeat("long", 100) + string(head), Head: head})
	}
	return r
}

// locked calls fn in a transaction that holds the queue for every service.
func locked(t *testing.T, s storage.Storage, fn func(ctx context.Context) error) {
	t.Helper()
	assert.NoError(t, s.InTx(t.Context(), func(ctx context.Context) error {
		_, gatewayErr := s.Gateway().Lock(ctx, queue)
		_, _, orchestratorErr := s.Orchestrator().Lock(ctx, queue)
		if err := errors.Join(gatewayErr, orchestratorErr); err != nil {
			return err
		}
		return fn(ctx)
	}))
}

// must returns value, and panics the test if there is an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rollsBack(t *testing.T, s storage.Storage) {
	failure := errors.New("no")
	r := request(1, "a")
	err := s.InTx(t.Context(), func(ctx context.Context) error {
		must(s.Gateway().Lock(ctx, queue))
		require.NoError(t, s.Gateway().Accept(ctx, r))
		require.NoError(t, s.Orchestrator().AddRequest(ctx, storage.Request{Request: r}))
		return failure
	})
	require.ErrorIs(t, err, failure)
	_, err = s.Gateway().Request(t.Context(), r.ID)
	assert.ErrorIs(t, err, entity.ErrNotFound)
	_, err = s.Orchestrator().Request(t.Context(), r.ID)
	assert.ErrorIs(t, err, entity.ErrNotFound)
	assert.Zero(t, must(s.Gateway().LastEvent(t.Context(), queue)))
}

func comparesExactly(t *testing.T, s storage.Storage) {
	r := request(1, "a")
	locked(t, s, func(ctx context.Context) error { return s.Gateway().Accept(ctx, r) })
	assert.Equal(t, r, must(s.Gateway().Request(t.Context(), r.ID)))
	for _, other := range []string{strings.ToUpper(queue), queue + " "} {
		_, err := s.Gateway().Request(t.Context(), entity.RequestID{Queue: other, Number: 1})
		assert.ErrorIs(t, err, entity.ErrNotFound, "%q", other)
	}
}
