package sqlstore_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/counter"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/storagetest"
)

func open(t *testing.T, db *database.DB) *sqlstore.Store {
	t.Helper()
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema, sqlqueue.Schema))
	return sqlstore.New(db)
}

func TestContractOnSQLite(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Storage { return open(t, dbtest.SQLite(t)) })
}

func TestContractOnMySQL(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Storage { return open(t, dbtest.MySQL(t)) })
}

func TestWaitersLearnOfCommitsByAnotherProcess(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		ctx, waiter, writer := t.Context(), open(t, db), open(t, db)
		r := entity.Request{Submission: entity.Submission{ID: entity.RequestID{Queue: "main", Number: 1}}}
		b := entity.Build{ID: entity.BuildID{Queue: "main", Number: 1}, Status: entity.BuildRunning}
		require.NoError(t, writer.Orchestrator().SaveBuild(ctx, b))

		before := db.Statements()
		var waiting sync.WaitGroup
		waiting.Go(func() {
			assert.NoError(t, waiter.Orchestrator().AwaitBuildEnd(ctx, entity.BuildID{Queue: "main", Number: 1}))
		})
		waiting.Go(func() {
			events, err := waiter.Gateway().AwaitEvents(ctx, r.ID, storage.Page{Limit: 10})
			assert.NoError(t, err)
			assert.Len(t, events, 1)
		})
		require.Eventually(t, func() bool { return db.Statements() > before+4 }, time.Minute, time.Millisecond, "they have begun to poll")

		b.Status = entity.BuildStopped
		require.NoError(t, writer.InTx(ctx, func(ctx context.Context) error {
			_, err := writer.Gateway().Lock(ctx, "main")
			return errors.Join(err, writer.Gateway().Accept(ctx, r), writer.Orchestrator().SaveBuild(ctx, b))
		}))
		waiting.Wait()
	})
}

func TestCounterGivesEachNumberOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		var numbers counter.Counter = open(t, db)
		got := make([]int64, 8)
		var group sync.WaitGroup
		for i := range got {
			group.Go(func() {
				var err error
				got[i], err = numbers.Next(t.Context(), "main")
				assert.NoError(t, err)
			})
		}
		group.Wait()
		assert.ElementsMatch(t, []int64{1, 2, 3, 4, 5, 6, 7, 8}, got)

		other, err := numbers.Next(t.Context(), "Main")
		require.NoError(t, err)
		assert.EqualValues(t, 1, other)
	})
}
