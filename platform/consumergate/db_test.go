package consumergate_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
)

func TestADBGateHoldsOnEveryReplicaAndOutlivesThem(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		inbox := mqtest.NewInbox()
		replica := func() world { return newWorld(t, db, consumergate.Config{DB: true}) }
		operator := replica()
		operator.Shut("blocked")

		for generation := range 2 {
			a, b := replica(), replica()
			runningA, runningB := mqtest.Run(t, a.Runtime, inbox.Stage()), mqtest.Run(t, b.Runtime, inbox.Stage())
			// Each publish wakes its own replica, which claims the older subpartition first if it can.
			for _, w := range []world{a, b} {
				w.Publish("blocked", "held")
				w.Publish("other", "flowing")
				inbox.Expect(t, "flowing")
			}
			mqtest.Stop(t, runningA)
			mqtest.Stop(t, runningB)
			require.Empty(t, inbox)
			require.Len(t, operator.Blocked(), 1)
			require.Equal(t, 2*(generation+1), mqtest.Count(t, db, "mq_messages"))
		}

		mqtest.Run(t, replica().Runtime, inbox.Stage())
		operator.Lift("blocked")
		inbox.Expect(t, "held", "held", "held", "held")
	})
}

func TestADBGateAddsNoQueryPerDelivery(t *testing.T) {
	const deliveries = 50
	// statements counts what the server is sent, polls aside, for a subpartition to be drained.
	statements := func(cfg consumergate.Config) int {
		db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
		w, inbox := newWorld(t, db, cfg, sqlqueue.Lease(time.Hour)), mqtest.NewInbox()
		w.Publish("p", mqtest.Numbers(deliveries)...)
		wire.Drain()
		stage := inbox.Stage()
		stage.Concurrency = 1 // every claim then finds a message
		running := mqtest.Run(t, w.Runtime, stage)
		inbox.Expect(t, mqtest.Numbers(deliveries)...)
		mqtest.Stop(t, running)
		return len(slices.DeleteFunc(wire.Drain(), func(s string) bool {
			return strings.HasPrefix(s, "SELECT l.topic, ") || strings.HasPrefix(s, "SET ")
		}))
	}
	ungated, gated := statements(consumergate.Config{}), statements(consumergate.Config{DB: true})
	t.Logf("statements for %d deliveries: %d without a gate, %d with", deliveries, ungated, gated)
	require.Greater(t, ungated, deliveries)
	// The slack is one registration, and a last empty claim that may or may not beat Stop.
	require.InDelta(t, ungated, gated, 4)
}

func TestADBGateMustShareTheQueuesDatabase(t *testing.T) {
	w := newWorld(t, dbtest.SQLite(t), consumergate.Config{DB: true})
	_, err := pipeline.Construct(pipeline.Runtime{Service: "svc", Queues: sqlqueue.New(dbtest.SQLite(t)), Gate: w.Backend}, nil)
	require.ErrorContains(t, err, "same database")
}
