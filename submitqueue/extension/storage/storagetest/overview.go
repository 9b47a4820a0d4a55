package storagetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func numbersOf(requests []entity.Request) (numbers []int64) {
	for _, r := range requests {
		numbers = append(numbers, r.ID.Number)
	}
	return numbers
}

func searches(t *testing.T, s storage.Storage) {
	store, long := s.Gateway(), strings.Repeat("x", 200)
	accept := func(ctx context.Context, number int64, submitter string, names ...string) error {
		r := request(number)
		r.Submitter = submitter
		for _, name := range names {
			r.Changes = append(r.Changes, entity.Change{URI: name, Name: name})
		}
		return store.Accept(ctx, r)
	}
	locked(t, s, func(ctx context.Context) error {
		err := errors.Join(
			accept(ctx, 1, "Ébauche", "Fix-Login"), accept(ctx, 2, "", "100%_done", "fix-logout"), accept(ctx, 3, "bot", long+"1", long+"2", "top"),
			record(ctx, store, request(2).ID, entity.Progress{Version: 2, Status: entity.Rejected, Commits: &entity.CommitList{Authors: []string{"Ada <ada@example.com>"}}}),
		)
		for number := range int64(70) {
			err = errors.Join(err, accept(ctx, 4+number, "crowd", long+"1", long+"2"))
		}
		return err
	})
	for _, test := range []struct {
		query storage.Query
		want  []int64
	}{
		{storage.Query{}, []int64{73, 72, 71}},
		{storage.Query{Before: 3}, []int64{2, 1}},
		{storage.Query{Submitter: "éB"}, []int64{1}},
		{storage.Query{Change: "FIX-log"}, []int64{2, 1}},
		{storage.Query{Person: "éB"}, []int64{1}},
		{storage.Query{Person: "ADA@"}, []int64{2}},
		{storage.Query{Submitter: "ada"}, nil},
		{storage.Query{Person: "o", After: 2, OldestFirst: true}, []int64{3, 4, 5}},
		{storage.Query{Named: "Fix-Login"}, []int64{1}},
		{storage.Query{Named: "fix-logout"}, []int64{2}},
		{storage.Query{Named: "fix-login"}, nil},
		{storage.Query{Named: "fix"}, nil},
		{storage.Query{Whose: "ébauche"}, []int64{1}},
		{storage.Query{Whose: "bo"}, nil},
		{storage.Query{Change: "top"}, []int64{3}},
		{storage.Query{Change: "%"}, []int64{2}},
		{storage.Query{Change: "done fix"}, nil},
		{storage.Query{Change: "' OR 1 -- \\ \x00\xff"}, nil},
		{storage.Query{Change: "fix", Statuses: []entity.Status{entity.Accepted}}, []int64{1}},
		{storage.Query{Statuses: []entity.Status{entity.Landed, entity.Rejected}}, []int64{2}},
	} {
		test.query.Limit = 3
		assert.Equal(t, test.want, numbersOf(must(store.Search(t.Context(), queue, test.query))), "%+v", test.query)
	}
}

func sumsPeriods(t *testing.T, s storage.Storage) {
	store, start := s.Gateway(), request(1).AcceptedAt
	end := func(ctx context.Context, number int64, status entity.Status, after time.Duration) error {
		r := request(number, "a")
		return errors.Join(store.Accept(ctx, r), record(ctx, store, r.ID, entity.Progress{Version: 2, Status: status, UpdatedAt: start.Add(after)}))
	}
	save := func(ctx context.Context, number int64, b entity.Build) error {
		b.ID, b.Commit = entity.BuildID{Queue: queue, Number: number}, "c"
		return s.Orchestrator().SaveBuild(ctx, b)
	}
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(
			end(ctx, 1, entity.Landed, 2*time.Minute), end(ctx, 2, entity.Landed, 10*time.Second), end(ctx, 3, entity.Landed, 30*time.Second),
			end(ctx, 4, entity.Rejected, 20*time.Second), end(ctx, 5, entity.Building, 5*time.Minute), end(ctx, 6, entity.Landed, 3*time.Minute),
			save(ctx, 1, entity.Build{Status: entity.BuildFailed, EndedAt: start}),
			save(ctx, 1, entity.Build{Status: entity.BuildFailed, EndedAt: start, Flaky: true}),
			save(ctx, 2, entity.Build{Status: entity.BuildPassed, EndedAt: start}),
			save(ctx, 3, entity.Build{Status: entity.BuildPassed, EndedAt: start, SameAs: 2}),
			save(ctx, 4, entity.Build{Status: entity.BuildStopped, EndedAt: start.Add(time.Minute)}),
			save(ctx, 5, entity.Build{Status: entity.BuildImpossible, EndedAt: start}),
			save(ctx, 6, entity.Build{Status: entity.BuildRunning}),
		)
	})
	periods := storage.Periods{From: start, Each: time.Minute, Count: 3}
	assert.Equal(t, []storage.Landings{{Count: 2, Wait: 40 * time.Second}, {}, {Count: 1, Wait: 2 * time.Minute}}, must(store.Landings(t.Context(), queue, periods)))
	assert.Equal(t, []storage.BuildCount{{Ran: 2, Flaky: 1}, {Ran: 1}, {}}, must(s.Orchestrator().BuildCounts(t.Context(), queue, periods)))
	assert.Equal(t, []int64{6, 1, 3, 4}, numbersOf(must(store.JustEnded(t.Context(), queue, 4))))
}

func readsOutputEnd(t *testing.T, s storage.Storage) {
	store, id, whole := s.Orchestrator(), entity.BuildID{Queue: queue, Number: 1}, ""
	assert.Empty(t, must(store.OutputEnd(t.Context(), id, 10)))
	must(store.BeginRun(t.Context(), id))
	for i := range 12 {
		line := fmt.Sprintf("line %d\n", i)
		whole += line
		require.NoError(t, store.AppendOutput(t.Context(), id, []byte(line)))
	}
	for _, size := range []int{3, 16, 40, len(whole), 1000} {
		assert.Equal(t, whole[max(len(whole)-size, 0):], string(must(store.OutputEnd(t.Context(), id, size))))
	}
}
