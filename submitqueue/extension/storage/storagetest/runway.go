package storagetest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func keepsMerges(t *testing.T, s storage.Storage) {
	store := s.Runway()
	var (
		copies  []entity.Copy
		sources []entity.SHA
	)
	for i := range 600 {
		sources = append(sources, entity.SHA(fmt.Sprint("source", i)))
		copies = append(copies, entity.Copy{Source: sources[i], Landed: "squashed", Request: 1, Ref: "refs/heads/a", Added: i%2 == 0})
	}
	for attempt := range 2 {
		require.NoError(t, s.InTx(t.Context(), func(ctx context.Context) error {
			m := must(store.LockPush(ctx, queue, 1))
			assert.Equal(t, attempt, m.InDoubt)
			m.InDoubt++
			return errors.Join(store.SavePush(ctx, queue, 1, m), store.AddCopies(ctx, queue, copies))
		}))
	}
	assert.ElementsMatch(t, copies, must(store.CopiesOf(t.Context(), queue, sources)))
	assert.Len(t, must(store.CopiesIn(t.Context(), queue, []entity.SHA{"squashed"})), len(copies))
	assert.Empty(t, must(store.CopiesOf(t.Context(), "other", sources)))
}
