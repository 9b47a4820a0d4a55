package pipeline_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
)

// eachPair runs test with two databases of each kind.
func eachPair(t *testing.T, test func(t *testing.T, storage, queues *database.DB)) {
	t.Run("sqlite", func(t *testing.T) { test(t, dbtest.SQLite(t), dbtest.SQLite(t)) })
	t.Run("mysql", func(t *testing.T) { test(t, dbtest.MySQL(t), dbtest.MySQL(t)) })
}

func work(key, payload string) consumer.Message {
	return consumer.Message{Topic: mqtest.Topic, Partition: "p", Key: key, Payload: []byte(payload)}
}

func TestMessagesShareTheFateOfTheStorageTransaction(t *testing.T) {
	scenario := func(t *testing.T, storage, queues *database.DB) {
		rt := pipeline.Runtime{Service: mqtest.Service, Queues: mqtest.Queues(t, queues), Outbox: mqtest.Queues(t, storage)}
		publisher, inbox := pipeline.NewPublisher(rt), mqtest.NewInbox()
		mqtest.Run(t, rt, inbox.Stage())

		key := strings.Repeat("k", database.MaxKeyLen)
		undo := errors.New("undo")
		require.ErrorIs(t, storage.InTx(t.Context(), func(ctx context.Context) error {
			require.NoError(t, publisher.Publish(ctx, work(key, "rolled back")))
			return undo
		}), undo)
		require.NoError(t, storage.InTx(t.Context(), func(ctx context.Context) error {
			return publisher.Publish(ctx, work(key, "committed"), work(key, ""))
		}))

		d := mqtest.Receive(t, inbox)
		require.Equal(t, []string{"p", key, "committed"}, []string{d.Partition, d.Key, string(d.Payload)})
		inbox.Expect(t, "")
		require.True(t, errs.IsPermanent(publisher.Publish(t.Context(), work(key+"k", "key too long"))))
	}
	t.Run("two databases", func(t *testing.T) { eachPair(t, scenario) })
	t.Run("one database", func(t *testing.T) {
		dbtest.Each(t, func(t *testing.T, db *database.DB) { scenario(t, db, db) })
	})
}

func TestOutboxKeepsMessagesInOrderUntilTheQueueTakesThem(t *testing.T) {
	eachPair(t, func(t *testing.T, storage, queues *database.DB) {
		// The queue refuses everything until it has its tables. The wrapper hides that from Start.
		unmigrated := struct{ messagequeue.Stores }{sqlqueue.New(queues)}
		rt := pipeline.Runtime{Service: mqtest.Service, Queues: unmigrated, Outbox: mqtest.Queues(t, storage)}
		payloads, inbox := mqtest.Numbers(20), mqtest.NewInbox()
		for _, payload := range payloads {
			require.NoError(t, pipeline.NewPublisher(rt).Publish(t.Context(), work("", payload)))
		}
		first := mqtest.Run(t, rt, inbox.Stage(), quickRetries())
		mqtest.Await(t, "the relay has outlasted a budget of attempts", func() bool {
			stalls, err := rt.Outbox.Stalled(t.Context(), "p")
			require.NoError(t, err)
			return len(stalls) == 1 && stalls[0].Attempts > 5
		})
		mqtest.Stop(t, first)

		require.NoError(t, queues.Migrate(t.Context(), sqlqueue.Schema))
		mqtest.Run(t, rt, inbox.Stage())
		inbox.Expect(t, payloads...)
		mqtest.AwaitDrained(t, storage)
		mqtest.AwaitDrained(t, queues)
		require.Empty(t, inbox)
	})
}
