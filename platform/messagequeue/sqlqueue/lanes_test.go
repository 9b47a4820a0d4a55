package sqlqueue_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	mq "github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/queuetest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A manualConsumer drives a subscriber one step at a time, in place of the engine.
type manualConsumer struct {
	mq.Subscriber
	t *testing.T
}

func subscribe(t *testing.T, q mq.Stores, sub mq.Subscription) manualConsumer {
	s := q.Subscribe(sub)
	t.Cleanup(s.Close)
	return manualConsumer{s, t}
}

var (
	plain      = mq.Subscription{Topic: mqtest.Topic, Group: mqtest.Group}
	coalescing = mq.Subscription{Topic: mqtest.Topic, Group: mqtest.Group, Coalesce: true}
	ack        = mq.Outcome{Action: mq.Ack}
)

// claim requires that exactly these payloads are due.
func (h manualConsumer) claim(want ...string) []*mq.Claim {
	h.t.Helper()
	claims, err := h.Claim(h.t.Context(), 1000, false)
	require.NoError(h.t, err)
	var got []string
	for _, c := range claims {
		got = append(got, string(c.Payload))
	}
	require.ElementsMatch(h.t, want, got)
	return claims
}

func (h manualConsumer) settle(c *mq.Claim, o mq.Outcome) {
	h.t.Helper()
	require.NoError(h.t, h.Settle(h.t.Context(), c, o))
}

func expireLeases(t *testing.T, db *database.DB) {
	_, err := db.Exec(t.Context(), "UPDATE mq_lanes SET due_at = 0")
	require.NoError(t, err)
}

func TestALockedSubpartitionIsNeitherLostNorInTheWay(t *testing.T) {
	db := dbtest.MySQL(t)
	q := mqtest.Queues(t, db, sqlqueue.Lease(time.Hour))
	h := subscribe(t, q, coalescing)
	for _, partition := range []string{"a", "b", "c"} {
		mqtest.Publish(t, q, partition, "old", partition)
	}
	claims := h.claim("a", "b", "c")
	expireLeases(t, db)

	require.NoError(t, db.InTx(t.Context(), func(ctx context.Context) error {
		require.NoError(t, q.Append(ctx, mqtest.Messages("b", "uncommitted")...))
		lost, err := h.Renew(t.Context(), claims)
		require.NoError(t, err)
		require.Empty(t, lost)
		h.claim()
		for _, c := range claims {
			if c.Partition != "b" {
				h.settle(c, ack)
			}
		}
		return nil
	}))
}

func TestContract(t *testing.T) {
	for name, open := range map[string]func(testing.TB) *database.DB{"sqlite": dbtest.SQLite, "mysql": dbtest.MySQL} {
		t.Run(name, func(t *testing.T) {
			queuetest.Run(t, func(t *testing.T) queuetest.Subject {
				db := open(t)
				return queuetest.Subject{Stores: mqtest.Queues(t, db, sqlqueue.Lease(time.Hour)), Expire: func() { expireLeases(t, db) }}
			})
		})
	}
}
