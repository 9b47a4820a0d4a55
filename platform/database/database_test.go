package database_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
)

// everywhere runs test on every kind of database, with the notes schema applied.
func everywhere(t *testing.T, test func(t *testing.T, db *database.DB)) {
	migrated := func(t *testing.T, db *database.DB) { test(t, withNotes(t, db)) }
	dbtest.Each(t, migrated)
	t.Run("memory", func(t *testing.T) { migrated(t, memory(t)) })
}

func memory(t *testing.T) *database.DB {
	db, err := database.OpenMemory()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func withNotes(t *testing.T, db *database.DB) *database.DB {
	require.NoError(t, db.Migrate(t.Context(), schema("notes", createNotes)))
	return db
}

func note(ctx context.Context, db *database.DB, name string) error {
	_, err := db.Exec(ctx, "INSERT INTO notes (name) VALUES (?)", name)
	return err
}

func notes(t *testing.T, db *database.DB) []string {
	names, err := database.Select(t.Context(), db, database.Column[string], "SELECT name FROM notes ORDER BY id")
	require.NoError(t, err)
	return names
}

func bump(ctx context.Context, db *database.DB, name string) error {
	_, err := db.Exec(ctx, "INSERT INTO counters VALUES (?, 1)"+db.Upsert([]string{"name"}, "n = n + 1"), name)
	return err
}

func counter(t *testing.T, db *database.DB, name string) (n int) {
	require.NoError(t, db.QueryRow(t.Context(), "SELECT n FROM counters WHERE name = ?", name).Scan(&n))
	return n
}

func TestDialectsAgree(t *testing.T) {
	everywhere(t, func(t *testing.T, db *database.DB) {
		ctx := t.Context()
		require.NoError(t, db.Ping(ctx))
		for _, name := range []string{"main", "Main", "main "} {
			require.NoError(t, note(ctx, db, name), "keys compare exactly")
		}
		require.True(t, database.IsDuplicate(note(ctx, db, "main")))

		exec(t, db, "DELETE FROM notes")
		require.NoError(t, note(ctx, db, "next"))
		var id int
		require.NoError(t, db.QueryRow(ctx, "SELECT id FROM notes").Scan(&id))
		require.Greater(t, id, 3, "ids are never reused")

		result, err := db.Exec(ctx, "UPDATE notes SET name = 'next'")
		require.NoError(t, err)
		matched, err := result.RowsAffected()
		require.NoError(t, err)
		require.EqualValues(t, 1, matched)
		require.ErrorIs(t, db.QueryRow(ctx, "SELECT n FROM counters").Scan(&id), sql.ErrNoRows)

		at, err := now(ctx, db)
		require.NoError(t, err)
		require.WithinDuration(t, at, time.Now(), time.Minute)
	})
}

func TestNestedTransactionsShareOneFate(t *testing.T) {
	everywhere(t, func(t *testing.T, db *database.DB) {
		var hooks []string
		write := func(name string, result error) error {
			return db.InTx(t.Context(), func(ctx context.Context) error {
				require.NoError(t, db.InUnsyncedTx(ctx, func(ctx context.Context) error {
					db.AfterCommit(ctx, func() { hooks = append(hooks, notes(t, db)...) })
					return note(ctx, db, name)
				}))
				require.True(t, database.IsDuplicate(note(ctx, db, name)))
				return result
			})
		}
		undo := errors.New("undo")
		require.ErrorIs(t, write("undone", undo), undo)
		require.Panics(t, func() {
			_ = db.InTx(t.Context(), func(ctx context.Context) error { panic(note(ctx, db, "panicked")) })
		})
		require.NoError(t, write("kept", nil))
		require.Equal(t, []string{"kept"}, hooks)
	})
}

func TestEachDatabaseHasItsOwnTransaction(t *testing.T) {
	a, b := withNotes(t, memory(t)), withNotes(t, memory(t))
	require.Error(t, a.InTx(t.Context(), func(ctx context.Context) error {
		return errors.Join(note(ctx, a, "a"), note(ctx, b, "b"), errors.New("undo"))
	}))
	require.Empty(t, notes(t, a))
	require.Equal(t, []string{"b"}, notes(t, b))
}

func TestLockedReadsLoseNoUpdate(t *testing.T) {
	everywhere(t, func(t *testing.T, db *database.DB) {
		require.NoError(t, bump(t.Context(), db, "c"))
		var all errgroup.Group
		for range 40 {
			all.Go(func() error {
				return db.InTx(t.Context(), func(ctx context.Context) error {
					var n int
					if err := db.QueryRow(ctx, "SELECT n FROM counters WHERE name = 'c'"+db.ForUpdate()).Scan(&n); err != nil {
						return err
					}
					_, err := db.Exec(ctx, "UPDATE counters SET n = ?", n+1)
					return err
				})
			})
		}
		require.NoError(t, all.Wait())
		require.Equal(t, 41, counter(t, db, "c"))
	})
}

func TestDeadlockIsRetriedWholeEvenIfSwallowed(t *testing.T) {
	db := withNotes(t, dbtest.MySQL(t))
	var calls, hooks atomic.Int32
	var bothHoldOne sync.WaitGroup
	bothHoldOne.Add(2)
	var all errgroup.Group
	for first, second := range map[string]string{"a": "b", "b": "a"} {
		meet := sync.OnceFunc(func() { bothHoldOne.Done(); bothHoldOne.Wait() })
		all.Go(func() error {
			return db.InTx(t.Context(), func(ctx context.Context) error {
				calls.Add(1)
				db.AfterCommit(ctx, func() { hooks.Add(1) })
				_ = bump(ctx, db, first)
				meet()
				_ = bump(ctx, db, second)
				_ = bump(ctx, db, "after")
				return nil
			})
		})
	}
	require.NoError(t, all.Wait())
	require.Greater(t, calls.Load(), int32(2))
	require.EqualValues(t, 2, hooks.Load())
	require.Equal(t, []int{2, 2, 2}, []int{counter(t, db, "a"), counter(t, db, "b"), counter(t, db, "after")})
}

func openMySQL(t *testing.T, url string) *database.DB {
	db, err := database.OpenMySQL(url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func TestLockTimeoutRollsBackEverything(t *testing.T) {
	t.Parallel()
	db := withNotes(t, openMySQL(t, dbtest.MySQLURL(t)+"?innodb_lock_wait_timeout=1"))
	require.NoError(t, db.InTx(t.Context(), func(holder context.Context) error {
		require.NoError(t, bump(holder, db, "contested"))
		err := db.InTx(t.Context(), func(ctx context.Context) error {
			require.NoError(t, note(ctx, db, "before the timeout"))
			_ = bump(ctx, db, "contested")
			return nil
		})
		require.True(t, errs.IsOutage(err), "got %v", err)
		return nil
	}))
	require.Empty(t, notes(t, db))
}

func TestLockedMicrosIsReadAfterTheWait(t *testing.T) {
	db := withNotes(t, dbtest.MySQL(t))
	require.NoError(t, bump(t.Context(), db, "c"))
	var waiter errgroup.Group
	var released time.Time
	var locked int64
	require.NoError(t, db.InTx(t.Context(), func(ctx context.Context) (err error) {
		require.NoError(t, bump(ctx, db, "c"))
		waiter.Go(func() error {
			return db.InTx(t.Context(), func(ctx context.Context) error {
				return db.QueryRow(ctx, "SELECT "+db.LockedMicros()+" FROM counters WHERE name = 'c'"+db.ForUpdate()).Scan(&locked)
			})
		})
		mqtest.Await(t, "the SELECT has started", func() bool {
			return mqtest.Count(t, db, "information_schema.processlist WHERE db = DATABASE() AND info LIKE '%FOR UPDATE'") == 1
		})
		released, err = now(ctx, db)
		return err
	}))
	require.NoError(t, waiter.Wait())
	require.GreaterOrEqual(t, locked, released.UnixMicro())
}

func TestServerEndsTheTransactionOfAFrozenClient(t *testing.T) {
	t.Parallel()
	url := dbtest.MySQLURL(t)
	healthy, frozen := withNotes(t, openMySQL(t, url)), openMySQL(t, url+"?wait_timeout=1")
	var silence int
	require.NoError(t, healthy.QueryRow(t.Context(), "SELECT @@wait_timeout").Scan(&silence))
	require.Equal(t, 15, silence)

	err := frozen.InTx(t.Context(), func(ctx context.Context) error {
		require.NoError(t, bump(ctx, frozen, "c"))
		return bump(t.Context(), healthy, "c") // waits for the lock, while the other session is silent
	})
	require.True(t, errs.IsOutage(err), "got %v", err)
	require.Equal(t, 1, counter(t, healthy, "c"))
}

func TestOnlyAnUnreachableServerIsAnOutage(t *testing.T) {
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
	_, err := db.Exec(t.Context(), "NONSENSE")
	require.Error(t, err)
	require.False(t, errs.IsOutage(err))

	wire.SetCut(true)
	_, err = now(t.Context(), db)
	require.True(t, errs.IsOutage(err), "got %v", err)
	require.True(t, errs.IsOutage(db.Migrate(t.Context(), schema("notes", createNotes))))
	wire.SetCut(false)
	require.NoError(t, db.Ping(t.Context()))
}

func TestStatementsCountsWhatTheServerIsSent(t *testing.T) {
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
	withNotes(t, db)
	wire.Drain()
	before := db.Statements()
	for _, result := range []error{nil, errors.New("undo")} {
		require.Equal(t, result, db.InTx(t.Context(), func(ctx context.Context) error {
			require.NoError(t, bump(ctx, db, "c"))
			return result
		}))
	}
	require.NoError(t, note(t.Context(), db, "alone"))
	require.Equal(t, 1, counter(t, db, "c"))
	require.Len(t, notes(t, db), 1)
	require.Len(t, wire.Drain(), int(db.Statements()-before))
}

func TestBadURLsAreRefusedWithoutShowingThePassword(t *testing.T) {
	for _, url := range []string{
		"mysql://u:hunter2@127.0.0.1", "postgres://u:hunter2@127.0.0.1/db", "mysql://u:hunter2%zz@127.0.0.1/db",
		"mysql://u:1/hunter2@127.0.0.1/db", "mysql://u:hunter2@127.0.0.1/db?tls=nonsense", "u:hunter2@tcp(127.0.0.1)/db",
	} {
		_, err := database.OpenMySQL(url)
		require.Error(t, err, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestUnsyncedTransactionLeavesTheWriterSynced(t *testing.T) {
	const normal, full = 1, 2
	db, err := database.OpenSQLite(filepath.Join(t.TempDir(), "odd ?#% name.db"))
	require.NoError(t, err)
	defer db.Close()
	var level int
	read := func(ctx context.Context) error { return db.QueryRow(ctx, "PRAGMA synchronous").Scan(&level) }

	require.NoError(t, db.InUnsyncedTx(t.Context(), read))
	require.Equal(t, normal, level)
	require.NoError(t, db.InTx(t.Context(), read))
	require.Equal(t, full, level)
}

func TestCancellationCostsNeitherDataNorTheConnection(t *testing.T) {
	everywhere(t, func(t *testing.T, db *database.DB) {
		require.NoError(t, note(t.Context(), db, "kept"))
		for _, inTx := range []func(context.Context, func(context.Context) error) error{db.InTx, db.InUnsyncedTx} {
			for range 20 {
				ctx, cancel := context.WithCancel(t.Context())
				require.ErrorIs(t, inTx(ctx, func(ctx context.Context) error {
					defer cancel()
					return note(ctx, db, "cancelled")
				}), context.Canceled)
			}
		}
		require.NoError(t, note(t.Context(), db, "also kept"))
		require.Equal(t, []string{"kept", "also kept"}, notes(t, db))
	})
}

func now(ctx context.Context, db *database.DB) (time.Time, error) {
	var micros int64
	err := db.QueryRow(ctx, "SELECT "+db.NowMicros()).Scan(&micros)
	return time.UnixMicro(micros), err
}
