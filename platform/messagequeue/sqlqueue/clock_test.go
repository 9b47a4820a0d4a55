package sqlqueue_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	mq "github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

const day = 24 * time.Hour

// setClockBack moves the stored times a day forward, which comes to the same.
func setClockBack(t *testing.T, db *database.DB) {
	_, err := db.Exec(t.Context(),
		"UPDATE mq_lanes SET due_at = due_at + ?, failing_since = CASE WHEN failing_since = 0 THEN 0 ELSE failing_since + ? END",
		day.Microseconds(), day.Microseconds())
	require.NoError(t, err)
}

// await claims whenever the subscriber is ready, until it has had just these payloads.
func (h manualConsumer) await(want ...string) {
	h.t.Helper()
	var got []string
	for len(got) < len(want) {
		mqtest.Receive(h.t, h.Ready())
		claims, err := h.Claim(h.t.Context(), 1000, false)
		require.NoError(h.t, err)
		for _, c := range claims {
			got = append(got, string(c.Payload))
			h.settle(c, ack)
		}
	}
	require.ElementsMatch(h.t, want, got)
}

func TestNoWaitGrowsWhenTheClockIsSetBack(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		const brief = 50 * time.Millisecond
		live := mqtest.Queues(t, db, sqlqueue.Lease(time.Hour), sqlqueue.DropPolls)
		h := subscribe(t, live, coalescing)
		start := func(name string) *mq.Claim {
			mqtest.Publish(t, live, name, name)
			return h.claim(name)[0]
		}
		running, held, retried := start("running"), start("held"), start("retried")
		h.settle(start("held for long"), mq.Outcome{Action: mq.Hold, Delay: time.Hour})
		h.settle(start("woken"), mq.Outcome{Action: mq.Hold, Delay: time.Hour})

		mqtest.Publish(t, live, "abandoned", "abandoned")
		subscribe(t, sqlqueue.New(db, sqlqueue.Lease(brief), sqlqueue.DropPolls), coalescing).claim("abandoned")
		h.settle(held, mq.Outcome{Action: mq.Hold, Delay: brief})
		h.settle(retried, mq.Outcome{Action: mq.Retry, Delay: brief, Cause: "boom"})
		mqtest.Publish(t, live, "woken", "woken")
		mqtest.Publish(t, live, "new", "new")
		setClockBack(t, db)

		successor := subscribe(t, sqlqueue.New(db, sqlqueue.Lease(10*brief)), coalescing)
		successor.await("abandoned", "held", "retried", "woken", "new")
		require.Zero(t, mqtest.Count(t, db, "mq_lanes WHERE due_at > "+db.NowMicros()+" + 3600000000"), "no wait has more than its hour left")
		successor.claim()
		h.settle(running, ack)

		// The clock is set back again, under a process that has been polling.
		mqtest.Publish(t, live, "later", "later")
		setClockBack(t, db)
		successor.await("later")
	})
}

func TestWaitsThatWereStoredWithoutALengthEnd(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		const first = "001_queues.sql"
		text, err := fs.ReadFile(sqlqueue.Schema.Migrations, first)
		require.NoError(t, err)
		require.NoError(t, db.Migrate(t.Context(), database.Schema{Name: sqlqueue.Schema.Name, Migrations: fstest.MapFS{first: {Data: text}}}))
		for name, token := range map[string]int{"delayed": 0, "leased": 7} {
			_, err = db.Exec(t.Context(), "INSERT INTO mq_lanes (topic, part, lane_key, depth, token, due_at) VALUES (?, ?, '', 1, ?, "+db.NowMicros()+")", mqtest.Topic, name, token)
			require.NoError(t, err)
			_, err = db.Exec(t.Context(), "INSERT INTO mq_messages (topic, part, lane_key, payload, cause) VALUES (?, ?, '', ?, '')", mqtest.Topic, name, []byte(name))
			require.NoError(t, err)
		}
		setClockBack(t, db)

		// The lease may belong to a process of that release which still runs.
		patient := subscribe(t, mqtest.Queues(t, db, sqlqueue.Lease(time.Hour)), plain)
		patient.await("delayed")
		patient.claim()
		patient.Close()
		subscribe(t, sqlqueue.New(db, sqlqueue.Lease(200*time.Millisecond)), plain).await("leased")
	})
}

// A negative time spent failing would make the consumer retry without a pause.
func TestASubpartitionIsStillFailingAfterTheClockIsSetBack(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q := mqtest.Queues(t, db, sqlqueue.DropPolls)
		h, outage := subscribe(t, q, plain), mq.Outcome{Action: mq.Wait, Cause: "down"}
		mqtest.Publish(t, q, "p", "x")
		h.settle(h.claim("x")[0], outage)
		setClockBack(t, db)
		expireLeases(t, db)

		stats, err := q.Stats(t.Context())
		require.NoError(t, err)
		require.Positive(t, stats.Lanes[0].FailingFor)
		c := h.claim("x")[0]
		require.Positive(t, c.FailingFor)
		h.settle(c, outage)
		require.Zero(t, mqtest.Count(t, db, "mq_lanes WHERE failing_since > "+db.NowMicros()))
	})
}

func TestCheckingTheClockCostsNoStatement(t *testing.T) {
	db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
	q := mqtest.Queues(t, db, sqlqueue.DropPolls)
	h := subscribe(t, q, plain)
	mqtest.Publish(t, q, "p", "x")
	h.settle(h.claim("x")[0], mq.Outcome{Action: mq.Hold, Delay: time.Hour})
	wire.Drain()
	sqlqueue.Poll(t.Context(), q)
	polled := strings.Join(wire.Drain(), "\n")
	require.Contains(t, polled, "wait_length")
	require.Equal(t, 1, strings.Count(polled, "FROM mq_lanes"))
}
