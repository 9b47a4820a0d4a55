package storagetest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func ignoresStaleProgress(t *testing.T, s storage.Storage) {
	store, r := s.Gateway(), request(1, "a")
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(
			store.Accept(ctx, r),
			record(ctx, store, r.ID, entity.Progress{Version: 3, Status: entity.Building}),
			record(ctx, store, r.ID, entity.Progress{Version: 3, Status: entity.Building}),
			record(ctx, store, r.ID, entity.Progress{Version: 2, Status: entity.Checking}),
			record(ctx, store, r.ID, entity.Progress{Version: 4, Status: entity.Landed, Commit: "c"}),
			record(ctx, store, r.ID, entity.Progress{Version: 5, Status: entity.Cancelled}),
		)
	})
	var history []string
	for _, e := range must(store.Events(t.Context(), r.ID, firstPage())) {
		history = append(history, string(e.Request.Status)+string(e.Request.Commit))
	}
	assert.Equal(t, []string{"accepted", "building", "landedc"}, history)
	assert.Equal(t, entity.Landed, must(store.Request(t.Context(), r.ID)).Status)
}

func reprioritizes(t *testing.T, s storage.Storage) {
	store, r := s.Gateway(), request(1, "a")
	later := entity.Progress{Version: 2, Status: entity.Building}
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(store.Accept(ctx, r), store.Reprioritize(ctx, r.ID, 7, true), record(ctx, store, r.ID, later))
	})
	r.Priority, r.Hotfix, r.Progress = 7, true, later
	assert.Equal(t, r, must(store.Request(t.Context(), r.ID)))
}

func tracksActive(t *testing.T, s storage.Storage) {
	ctx, store := t.Context(), s.Gateway()
	first, second, third := request(1, "a"), request(2, "a", "b"), request(3, "c")
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(store.Accept(ctx, first), store.Accept(ctx, second), store.Accept(ctx, third))
	})
	assert.Equal(t, []entity.Request{first, second}, must(store.ActiveWith(ctx, queue, first.Changes[0])))

	locked(t, s, func(ctx context.Context) error {
		err := record(ctx, store, first.ID, entity.Progress{Version: 2, Status: entity.Rejected})
		assert.Equal(t, 2, must(store.Lock(ctx, queue)).Active)
		return err
	})
	assert.Equal(t, []entity.Request{second}, must(store.ActiveWith(ctx, queue, first.Changes[0])))
	assert.Equal(t, []entity.Request{second, third}, must(store.Requests(ctx, queue, false, firstPage())))
	assert.Len(t, must(store.Requests(ctx, queue, true, firstPage())), 3)
	assert.Equal(t, []entity.Request{second}, must(store.Requests(ctx, queue, true, storage.Page{After: 1, Limit: 1})))
}

// A reader that follows with a cursor, beside many writers, must miss nothing.
func numbersEvents(t *testing.T, s storage.Storage) {
	const writers = 20
	var group sync.WaitGroup
	defer group.Wait()
	for i := range int64(writers) {
		group.Go(func() {
			locked(t, s, func(ctx context.Context) error { return s.Gateway().Accept(ctx, request(i+1, "a")) })
		})
	}
	for page := firstPage(); page.After < writers; {
		for _, e := range must(s.Gateway().AwaitEvents(t.Context(), entity.RequestID{Queue: queue}, page)) {
			page.After++
			require.Equal(t, page.After, e.Sequence)
		}
	}
	assert.EqualValues(t, writers, must(s.Gateway().LastEvent(t.Context(), queue)))
}

func keepsReceipts(t *testing.T, s storage.Storage) {
	receipt := storage.Receipt{Digest: "d", Request: 7}
	locked(t, s, func(ctx context.Context) error { return s.Gateway().SaveReceipt(ctx, queue, "key", receipt) })
	assert.Equal(t, receipt, must(s.Gateway().Receipt(t.Context(), queue, "key")))
	_, err := s.Gateway().Receipt(t.Context(), queue, "KEY")
	assert.ErrorIs(t, err, entity.ErrNotFound)
}

// record is [storage.Gateway.Record], and fails unless that says truly whether it
// moved the request.
func record(ctx context.Context, store storage.Gateway, id entity.RequestID, p entity.Progress) error {
	before, _ := store.Request(ctx, id) // Record meets the same error
	moved, err := store.Record(ctx, id, p)
	if err == nil && moved != (p.Version > before.Version && !before.Status.Terminal()) {
		return fmt.Errorf("from version %d to %d, Record said that moved is %t", before.Version, p.Version, moved)
	}
	return err
}
