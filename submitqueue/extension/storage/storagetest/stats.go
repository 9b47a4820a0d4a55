package storagetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func sumsStats(t *testing.T, s storage.Storage) {
	store, start := s.Gateway(), request(1).AcceptedAt
	end := func(ctx context.Context, number int64, status entity.Status, after, reviewWait time.Duration) error {
		r := request(number, "a")
		r.Try = number > 100
		return errors.Join(store.Accept(ctx, r), record(ctx, store, r.ID, entity.Progress{Version: 2, Status: status, UpdatedAt: start.Add(after), ReviewWait: reviewWait}))
	}
	save := func(ctx context.Context, number int64, took time.Duration, b entity.Build) error {
		b.ID, b.Commit, b.StartedAt, b.EndedAt = entity.BuildID{Queue: queue, Number: number}, "c", start, start.Add(took)
		return s.Orchestrator().SaveBuild(ctx, b)
	}
	locked(t, s, func(ctx context.Context) (err error) {
		for n := range int64(19) { // they wait from 20 s down to 2 s
			err = errors.Join(err, end(ctx, n+1, entity.Landed, time.Duration(20-n)*time.Second, 0))
		}
		return errors.Join(err,
			end(ctx, 20, entity.Landed, 30*time.Minute+time.Second, 30*time.Minute), end(ctx, 21, entity.Landed, time.Hour, 0),
			end(ctx, 22, entity.Rejected, time.Minute, time.Second), end(ctx, 23, entity.Building, time.Minute, 0),
			end(ctx, 24, entity.Cancelled, time.Minute, 0), end(ctx, 101, entity.Cancelled, time.Minute, 0), end(ctx, 102, entity.Errored, time.Minute, 0),
			save(ctx, 1, time.Minute, entity.Build{Status: entity.BuildFailed, Flaky: true, Cleared: true}),
			save(ctx, 2, 2*time.Minute, entity.Build{Status: entity.BuildFailed, Cleared: true}),
			save(ctx, 3, 4*time.Minute, entity.Build{Status: entity.BuildPassed}),
			save(ctx, 4, 8*time.Minute, entity.Build{Status: entity.BuildPassed, SameAs: 3}),
			save(ctx, 6, 16*time.Minute, entity.Build{Status: entity.BuildPassed, Try: true}),
			save(ctx, 5, time.Hour, entity.Build{Status: entity.BuildPassed}),
		)
	})
	span := storage.Span{Until: start.Add(time.Hour)}
	assert.Equal(t, storage.RequestStats{
		Ended: map[entity.Status]int{entity.Landed: 20, entity.Rejected: 1, entity.Cancelled: 1, entity.Errored: 0}, Tries: 2,
		WaitP50: 10 * time.Second, WaitP95: 19 * time.Second, Reviewed: 1, ReviewWait: 30 * time.Minute,
	}, must(store.RequestStats(t.Context(), queue, span)))
	assert.Equal(t, storage.BuildStats{BuildCount: storage.BuildCount{Ran: 3, Flaky: 2}, Time: 7 * time.Minute, FlakyTime: 3 * time.Minute, TryTime: 16 * time.Minute},
		must(s.Orchestrator().BuildStats(t.Context(), queue, span)))
	assert.Empty(t, must(store.RequestStats(t.Context(), queue, storage.Span{Until: start})).Ended)

	assert.Zero(t, must(store.PrunedUntil(t.Context(), queue)))
	require.NoError(t, store.PruneRequests(t.Context(), queue, 2))
	require.NoError(t, store.PruneRequests(t.Context(), queue, 3))
	assert.WithinDuration(t, start.Add(20*time.Second), must(store.PrunedUntil(t.Context(), queue)), time.Millisecond)
	require.NoError(t, s.Orchestrator().PruneBuilds(t.Context(), queue, start.Add(90*time.Second)))
	assert.WithinDuration(t, start.Add(time.Minute), must(store.PrunedUntil(t.Context(), queue)), time.Millisecond)
}
