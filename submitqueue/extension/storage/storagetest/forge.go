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

func keepsPullRecords(t *testing.T, s storage.Storage) {
	store, at := s.Gateway(), time.Unix(1_700_000_000, 0).UTC()
	assert.Zero(t, must(store.PullRecord(t.Context(), queue, 7)))
	assert.Zero(t, must(store.PollState(t.Context(), queue)))
	stored := storage.PullRecord{Requests: []int64{3}, LastOrderAt: at, LastReported: storage.Reported{Comment: 1 << 40}}
	// Listed and empty is not the same as never listed.
	state := storage.PollState{Since: at, Heads: map[int64]storage.SeenHead{}}
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(
			store.SavePullRecord(ctx, queue, 7, storage.PullRecord{Refusal: "no"}), store.SavePullRecord(ctx, queue, 7, stored),
			store.SavePollState(ctx, queue, storage.PollState{}), store.SavePollState(ctx, queue, state),
			store.Accept(ctx, request(1, "a")), store.Accept(ctx, request(2, "b")), store.Accept(ctx, request(3, "c")), store.Accept(ctx, request(4, "d")),
			record(ctx, store, request(1).ID, entity.Progress{Version: 9, Status: entity.Landed}),
		)
	})
	assert.Equal(t, stored, must(store.PullRecord(t.Context(), queue, 7)))
	assert.Equal(t, state, must(store.PollState(t.Context(), queue)))
	position, active, err := store.Position(t.Context(), request(3).ID)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 3}, []int{position, active})
}
