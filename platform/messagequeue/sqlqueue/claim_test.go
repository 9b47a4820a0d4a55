package sqlqueue_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/consumergate/dbgate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	mq "github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

func TestTheUsualOutcomesAreSettledInOneStatement(t *testing.T) {
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t)+"?foreign_key_checks=0") // which must not stop the cascade
	q := mqtest.Queues(t, db, sqlqueue.DropPolls, sqlqueue.Lease(time.Hour))
	h := subscribe(t, q, coalescing)
	mqtest.Publish(t, q, "p", "x")
	for _, o := range []mq.Outcome{{Action: mq.Hold}, ack} {
		c := h.claim("x")[0]
		wire.Drain()
		h.settle(c, o)
		require.Len(t, queueStatements(wire.Drain()), 1, o.Action)
	}
	mqtest.AwaitDrained(t, db)
}

func queueStatements(sent []string) []string {
	return slices.DeleteFunc(sent, func(s string) bool { return strings.HasPrefix(s, "SET") || strings.Contains(s, "mq_flow") })
}

func TestFiftyLeasesAreRenewedInOneStatement(t *testing.T) {
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
	q := mqtest.Queues(t, db, sqlqueue.DropPolls, sqlqueue.Lease(time.Hour))
	h, names := subscribe(t, q, plain), mqtest.Numbers(50)
	for _, name := range names {
		mqtest.Publish(t, q, name, name)
	}
	claims := h.claim(names...)
	expireLeases(t, db)
	wire.Drain()
	lost, err := h.Renew(t.Context(), claims)
	require.NoError(t, err)
	require.Empty(t, lost)
	require.Len(t, queueStatements(wire.Drain()), 1)
	h.claim()
}

func TestAClaimOfManyTakesTwoStatementsAndKnowsHowLateItIs(t *testing.T) {
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
	q := mqtest.Queues(t, db, sqlqueue.DropPolls, sqlqueue.Lease(time.Hour))
	h, names := subscribe(t, q, plain), mqtest.Numbers(10)
	h.claim() // which registers the topic
	for _, name := range names {
		mqtest.Publish(t, q, name, name)
	}
	_, err := db.Exec(t.Context(), "UPDATE mq_lanes SET due_at = due_at - ?", day.Microseconds())
	require.NoError(t, err)
	wire.Drain()
	for _, c := range h.claim(names...) {
		require.Equal(t, day, c.Late.Truncate(time.Hour))
	}
	require.Len(t, queueStatements(wire.Drain()), 2)
}

// Claims that are made together have the same token.
func TestClaimsThatWereMadeTogetherAreRenewedAndLostApart(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q := mqtest.Queues(t, db, sqlqueue.Lease(time.Hour))
		h, names := subscribe(t, q, plain), []string{"kept", "taken", "abandoned"}
		for _, name := range names {
			mqtest.Publish(t, q, name, name)
		}
		claims := map[string]*mq.Claim{}
		for _, c := range h.claim(names...) {
			claims[c.Partition] = c
		}
		_, err := db.Exec(t.Context(), "UPDATE mq_lanes SET due_at = 0 WHERE part = 'taken'")
		require.NoError(t, err)
		h.claim("taken")
		expireLeases(t, db)

		lost, err := h.Renew(t.Context(), []*mq.Claim{claims["kept"], claims["taken"]})
		require.NoError(t, err)
		require.Equal(t, []*mq.Claim{claims["taken"]}, lost)
		h.claim("taken", "abandoned")
	})
}

func TestAClaimObeysAGateThatClosesBetweenItsStatements(t *testing.T) {
	db := dbtest.SQLite(t)
	q := mqtest.Queues(t, db, sqlqueue.Lease(time.Hour))
	h := subscribe(t, q, plain)
	mqtest.Publish(t, q, "p", "x")
	_, err := db.Exec(t.Context(), `CREATE TRIGGER close_gate AFTER UPDATE ON mq_lanes WHEN NEW.token <> 0
		BEGIN INSERT OR IGNORE INTO consumer_gates VALUES ('`+mqtest.Group+`', '', '', '', 0); END`)
	require.NoError(t, err)
	claims, err := h.Claim(t.Context(), 10, true)
	require.NoError(t, err)
	require.Empty(t, claims)
	require.Equal(t, 1, mqtest.Count(t, db, "consumer_gates"))
	h.claim("x") // it was handed back
}

func TestAStaleClaimCannotHoldItsSubpartition(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q := mqtest.Queues(t, db, sqlqueue.Lease(time.Hour))
		h := subscribe(t, q, coalescing)
		mqtest.Publish(t, q, "p", "x")
		stale := h.claim("x")[0]
		expireLeases(t, db)
		fresh := h.claim("x")[0]
		require.ErrorIs(t, h.Settle(t.Context(), stale, mq.Outcome{Action: mq.Hold}), mq.ErrLeaseLost)
		h.settle(fresh, ack)
	})
}

func TestAClaimObeysAGateThatClosedAfterThePublish(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q, sub := mqtest.Queues(t, db), plain
		sub.Gated = true
		h := subscribe(t, q, sub)
		mqtest.Publish(t, q, "p", "x")
		require.NoError(t, dbgate.New(db).Close(t.Context(), consumergate.Closure{Group: mqtest.Group}))
		claims, err := h.Claim(t.Context(), 10, true)
		require.NoError(t, err)
		require.Empty(t, claims)
	})
}

func TestASubpartitionThatIsLockedIsPassedOver(t *testing.T) {
	db := dbtest.MySQL(t)
	q := mqtest.Queues(t, db, sqlqueue.DropPolls)
	h := subscribe(t, q, plain)
	mqtest.Publish(t, q, "locked", "first")
	mqtest.Publish(t, q, "free", "other")
	require.NoError(t, db.InTx(t.Context(), func(ctx context.Context) error {
		require.NoError(t, q.Append(ctx, mqtest.Messages("locked", "second")...))
		h.settle(h.claim("other")[0], ack)
		return nil
	}))
	h.claim("first")
}

func TestALargeAppendKeepsItsOrderAndItsIDs(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q, payloads := mqtest.Queues(t, db), append(mqtest.Numbers(450), strings.Repeat("x", 2<<20), "last")
		h := subscribe(t, q, mq.Subscription{Topic: mqtest.Topic, Batch: 1000})
		require.NoError(t, q.Append(t.Context(), slices.Concat(mqtest.Messages("a", "a1", "a2"), mqtest.Messages("b", "b1"))...))
		for _, c := range h.claim("a1", "b1") {
			require.Equal(t, 1, mqtest.Count(t, db, fmt.Sprintf("mq_messages WHERE id = %d AND part = '%s'", c.ID, c.Partition)))
		}
		mqtest.Publish(t, q, "long", payloads...)
		require.Equal(t, payloads, delivered(h.claim("0")[0]))
	})
}

func delivered(c *mq.Claim) []string {
	payloads := []string{string(c.Payload)}
	for _, payload := range c.Behind {
		payloads = append(payloads, string(payload))
	}
	return payloads
}

// Two processes publish, claim and settle at random.
func TestRivalConsumersNeitherLoseRepeatNorReorderAMessage(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		dice := rand.New(rand.NewPCG(1, 2))
		var queues [2]*sqlqueue.Queues
		var consumers [2]manualConsumer
		for i := range queues {
			queues[i] = mqtest.Queues(t, db, sqlqueue.Lease(time.Hour))
			consumers[i] = subscribe(t, queues[i], mq.Subscription{Topic: mqtest.Topic, Batch: 2})
		}
		subpartitions, leased := map[string][]string{}, map[string]bool{}
		var claims [2][]*mq.Claim
		for step := range 500 {
			switch i := dice.IntN(2); dice.IntN(5) {
			case 0:
				partition, payloads := fmt.Sprint(dice.IntN(2)), []string{fmt.Sprint(step, "a"), fmt.Sprint(step, "b")}[dice.IntN(2):]
				mqtest.Publish(t, queues[i], partition, payloads...)
				subpartitions[partition] = append(subpartitions[partition], payloads...)
			case 1, 2:
				got, err := consumers[i].Claim(t.Context(), []int{3, 1}[i], false)
				require.NoError(t, err)
				for _, c := range got {
					waiting := subpartitions[c.Partition]
					require.False(t, leased[c.Partition], "step %d", step)
					require.Equal(t, waiting[:min(2, c.Depth)], delivered(c), "step %d", step)
					leased[c.Partition], claims[i] = true, append(claims[i], c)
				}
			default:
				for _, c := range claims[i] {
					outcome := mq.Outcome{Action: mq.Release}
					if dice.IntN(5) > 0 {
						outcome, subpartitions[c.Partition] = ack, subpartitions[c.Partition][1+len(c.Behind):]
					}
					consumers[i].settle(c, outcome)
					leased[c.Partition] = false
				}
				claims[i] = nil
				require.Equal(t, len(subpartitions["0"])+len(subpartitions["1"]), mqtest.Count(t, db, "mq_messages"), "step %d", step)
			}
		}
	})
}
