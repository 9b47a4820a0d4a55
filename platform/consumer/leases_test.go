package consumer_test

import (
	"context"
	"fmt"
	"testing"
	"time"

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

const lease = 400 * time.Millisecond

// A blocker is a controller that waits to be finished or cancelled.
type blocker struct {
	started   mqtest.Inbox
	finish    chan struct{}
	cancelled chan error
}

func newBlocker() blocker {
	return blocker{mqtest.NewInbox(), make(chan struct{}), make(chan error, 4096)}
}

func (b blocker) stage(concurrency int) mqtest.Stage {
	return mqtest.Stage{Concurrency: concurrency, New: mqtest.Use(func(ctx context.Context, d consumer.Delivery) error {
		b.started <- d
		select {
		case <-b.finish:
			return nil
		case <-ctx.Done():
			b.cancelled <- context.Cause(ctx)
			return errs.Permanent(ctx.Err()) // which the engine must not believe
		}
	})}
}

// leaseEnd is when the first lease to run out does so.
func leaseEnd(t *testing.T, db *database.DB) time.Time {
	var micros int64
	require.NoError(t, db.QueryRow(t.Context(), "SELECT MIN(due_at) FROM mq_lanes").Scan(&micros))
	return time.UnixMicro(micros)
}

func TestALeaseLastsAsLongAsItsController(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		const lease = time.Second // long enough for a starved test machine to renew
		q, b, rival := mqtest.Queues(t, db, sqlqueue.Lease(lease)), newBlocker(), mqtest.NewInbox()
		mqtest.Run(t, pipeline.Runtime{Queues: q}, b.stage(0))
		mqtest.Publish(t, q, "p", "slow")
		b.started.Expect(t, "slow")
		mqtest.Run(t, pipeline.Runtime{Queues: sqlqueue.New(db)}, rival.Stage())

		first := leaseEnd(t, db)
		mqtest.Await(t, "the first lease is long over", func() bool { return leaseEnd(t, db).Sub(first) > 2*lease })
		close(b.finish)
		mqtest.AwaitDrained(t, db)
		require.Empty(t, rival)
		require.Empty(t, b.started)
		require.Empty(t, b.cancelled)
	})
}

func TestALostLeaseCancelsItsController(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		rt, watch := mqtest.Watched(pipeline.Runtime{Queues: mqtest.Queues(t, db, sqlqueue.Lease(lease))})
		b := newBlocker()
		mqtest.Run(t, rt, b.stage(0))
		mqtest.Publish(t, rt.Queues, "p", "x")
		b.started.Expect(t, "x")

		// Another process takes the subpartition, and dies with it.
		_, err := db.Exec(t.Context(), "UPDATE mq_lanes SET token = 2")
		require.NoError(t, err)
		require.ErrorIs(t, mqtest.Receive(t, b.cancelled), messagequeue.ErrLeaseLost)
		b.started.Expect(t, "x")
		mqtest.Await(t, "the loss is counted", func() bool { return watch.Counted("deliveries", "lease_lost") == 1 })
	})
}

func TestStopHandsSubpartitionsBackAtOnce(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		rt, b, next := pipeline.Runtime{Queues: mqtest.Queues(t, db, sqlqueue.Lease(time.Hour))}, newBlocker(), mqtest.NewInbox()
		first := mqtest.Run(t, rt, b.stage(0))
		mqtest.Publish(t, rt.Queues, "p", "interrupted", "behind")
		b.started.Expect(t, "interrupted")
		mqtest.Stop(t, first)

		mqtest.Run(t, rt, next.Stage())
		next.Expect(t, "interrupted", "behind")
	})
}

func TestConcurrencyBoundsTheSubpartitionsInFlight(t *testing.T) {
	t.Parallel()
	const slots, subpartitions = 250, 260
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q, b := mqtest.Queues(t, db, sqlqueue.Lease(4*time.Second)), newBlocker()
		var messages []messagequeue.Message
		for _, key := range mqtest.Numbers(subpartitions) {
			messages = append(messages, messagequeue.Message{Topic: mqtest.Topic, Key: key})
		}
		require.NoError(t, q.Append(t.Context(), messages...))
		mqtest.Run(t, pipeline.Runtime{Queues: q}, b.stage(slots))
		for range slots {
			mqtest.Receive(t, b.started)
		}

		var claimedUntil int64
		require.NoError(t, db.QueryRow(t.Context(), "SELECT MAX(due_at) FROM mq_lanes").Scan(&claimedUntil))
		mqtest.Await(t, "every lease is renewed", func() bool {
			return mqtest.Count(t, db, fmt.Sprint("mq_lanes WHERE due_at > ", claimedUntil)) == slots
		})
		require.Empty(t, b.started)
		close(b.finish)
		mqtest.AwaitDrained(t, db)
		require.Len(t, b.started, subpartitions-slots)
	})
}

func TestAnOutageOfTheQueueIsWaitedOut(t *testing.T) {
	t.Parallel()
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
	rt, watch := mqtest.Watched(pipeline.Runtime{Queues: mqtest.Queues(t, db, sqlqueue.Lease(lease))})
	mqtest.Publish(t, rt.Queues, "p", "first", "second")
	cutFor := func(d time.Duration) {
		wire.SetCut(true)
		defer wire.SetCut(false)
		cut, before := time.Now(), watch.Counted("queue_errors", "")
		mqtest.Await(t, "the outage has bitten", func() bool { return time.Since(cut) > d && watch.Counted("queue_errors", "") > before })
	}
	b := newBlocker()
	wire.SetCut(true)
	mqtest.Run(t, rt, b.stage(0))
	cutFor(0)
	b.started.Expect(t, "first")

	cutFor(2 * lease) // while the controller runs
	mqtest.Publish(t, rt.Queues, "other", "after the outage")
	b.started.Expect(t, "after the outage")

	wire.SetCut(true) // as it finishes
	close(b.finish)
	cutFor(2 * lease)
	b.started.Expect(t, "second")
	mqtest.AwaitDrained(t, db)
	require.Empty(t, b.cancelled)
	require.Empty(t, b.started)
	require.Equal(t, 1, watch.Logs.FilterMessageSnippet("message queue failed").Len())
}

func TestStopDoesNotHangOnADeadQueue(t *testing.T) {
	t.Parallel()
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
	rt, watch := mqtest.Watched(pipeline.Runtime{Queues: mqtest.Queues(t, db)})
	b := newBlocker()
	running := mqtest.Run(t, rt, b.stage(0))
	mqtest.Publish(t, rt.Queues, "p", "x")
	b.started.Expect(t, "x")

	wire.SetCut(true)
	mqtest.Stop(t, running)
	require.EqualValues(t, 1, watch.Counted("deliveries", "unsettled"))
}
