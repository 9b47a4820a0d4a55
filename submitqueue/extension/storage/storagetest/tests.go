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

func keepsQuarantines(t *testing.T, s storage.Storage) {
	store, at := s.Gateway(), time.Unix(1_700_000_000, 0).UTC()
	upper := entity.Quarantine{Test: "app.Test", By: "ci", Reason: "'; --", Since: at}
	long := entity.Quarantine{Test: entity.NewTestName(strings.Repeat("é", 300)), Since: at}
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(
			store.SaveQuarantine(ctx, queue, long), store.SaveQuarantine(ctx, queue, entity.Quarantine{Test: upper.Test}), store.SaveQuarantine(ctx, queue, upper),
			store.SaveQuarantine(ctx, queue, entity.Quarantine{Test: "app.test"}), store.DeleteQuarantine(ctx, queue, "app.test"),
		)
	})
	assert.Equal(t, []entity.Quarantine{upper, long}, must(store.Quarantined(t.Context(), queue)))
	assert.Empty(t, must(store.Quarantined(t.Context(), "other")))
}

func boundsTestRecords(t *testing.T, s storage.Storage) {
	store, start := s.Orchestrator(), time.Unix(1_700_000_000, 0).UTC()
	records := make([]entity.TestRecord, entity.MaxTestRecords+2)
	for i := range records {
		records[i] = entity.TestRecord{Test: entity.TestName(fmt.Sprintf("app.%04d", i)), Flakes: 1, UpdatedAt: start.Add(time.Duration(i) * time.Second)}
	}
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(store.SaveTestRecords(ctx, queue, records[:10]), store.SaveTestRecords(ctx, queue, records[5:]))
	})
	assert.Equal(t, records[2:], must(store.TestRecords(t.Context(), queue)))
	assert.Empty(t, must(s.Stovepipe().TestRecords(t.Context(), queue)))

	last := records[len(records)-1:]
	require.NoError(t, store.PruneBuilds(t.Context(), queue, last[0].UpdatedAt))
	assert.Equal(t, last, must(store.TestRecords(t.Context(), queue)))
}
