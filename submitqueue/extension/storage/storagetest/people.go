package storagetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func keepsActions(t *testing.T, s storage.Storage) {
	store, at := s.Gateway(), time.Unix(1_700_000_000, 0).UTC()
	add := func(queue, subject string, at time.Time) {
		require.NoError(t, store.AddAction(t.Context(), entity.Action{Queue: queue, Subject: subject, At: at}))
	}
	list := func(q storage.ActionQuery) (subjects string, last int64) {
		actions, err := store.Actions(t.Context(), q)
		require.NoError(t, err)
		for _, a := range actions {
			subjects, last = subjects+a.Subject, a.Number
		}
		return subjects, last
	}
	add("main", "a", at)
	add("", "b", at.Add(time.Hour))
	add("Main", "c", at.Add(time.Hour))
	add("main", "d", at.Add(time.Hour))

	first, last := list(storage.ActionQuery{Limit: 3})
	rest, _ := list(storage.ActionQuery{Before: last, Limit: 3})
	some, _ := list(storage.ActionQuery{Queues: []string{"main", "other"}, Limit: 9})
	assert.Equal(t, []string{"dcb", "a", "da"}, []string{first, rest, some})

	add("main", "e", at.Add(entity.KeepActions+time.Minute))
	kept, _ := list(storage.ActionQuery{Limit: 9})
	assert.Equal(t, "edcb", kept)
}

func keepsSessions(t *testing.T, s storage.Storage) {
	ctx, store, at := t.Context(), s.Gateway(), time.Unix(1_700_000_000, 0).UTC()
	session := func(digest string, hour time.Duration) entity.Session {
		created := at.Add(hour * time.Hour)
		return entity.Session{Digest: digest, Person: entity.Person{User: "u", Groups: []string{"'; --"}}, CreatedAt: created, ExpiresAt: created.Add(2 * time.Hour)}
	}
	a, b, c := session("a", 0), session("b", 1), session("c", 2)
	require.NoError(t, store.AddSession(ctx, a))
	require.NoError(t, store.AddSession(ctx, b))
	require.ErrorIs(t, store.AddSession(ctx, session("a", 1)), entity.ErrInvalid)
	found, err := store.Session(ctx, "a")
	require.NoError(t, err)
	assert.Equal(t, a, found)

	require.NoError(t, store.AddSession(ctx, c))
	all, err := store.Sessions(ctx)
	require.NoError(t, err)
	assert.Equal(t, []entity.Session{b, c}, all, "the first has expired")

	require.NoError(t, store.DeleteSession(ctx, "b"))
	_, err = store.Session(ctx, "b")
	assert.ErrorIs(t, err, entity.ErrNotFound)
}
