package nodes

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

func newNode(db *database.DB, id, topic string) *Node {
	n := New(db, Identity{ID: id}, zap.NewNop().Sugar())
	n.Add(func() Service { return Service{Name: "svc", Gates: id, Topics: []Topic{{Name: topic}}} })
	return n
}

// witness is work that calls look when it starts and when it stops.
type witness func()

func (look witness) Start(context.Context) error { look(); return nil }
func (look witness) Stop(context.Context) error  { look(); return nil }

func TestEachPhaseIsOnRecordBeforeItsWork(t *testing.T) {
	db := dbtest.SQLite(t)
	require.NoError(t, db.Migrate(t.Context(), sqlqueue.Schema))
	var phases []Phase
	look := func() {
		entries, err := List(t.Context(), db)
		require.NoError(t, err)
		require.Len(t, entries, 1)
		phases = append(phases, entries[0].Phase)
	}
	running := newNode(db, "a", "work").Run(witness(look))
	require.NoError(t, running.Start(t.Context()))
	look()
	require.NoError(t, running.Stop(t.Context()))
	look()
	assert.Equal(t, []Phase{Starting, Serving, Draining, Stopped}, phases)
}

func TestANodeRunsWithoutItsRegistry(t *testing.T) {
	ran := 0
	running := newNode(dbtest.SQLite(t), "a", "work").Run(witness(func() { ran++ }))
	require.NoError(t, running.Start(t.Context()))
	require.NoError(t, running.Stop(t.Context()))
	assert.Equal(t, 2, ran)
}

func TestNodesLongGoneAreForgottenButNotTheirTopics(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		ctx := t.Context()
		require.NoError(t, db.Migrate(ctx, sqlqueue.Schema))
		record := func(id, topic string, phase Phase, ago time.Duration) *Node {
			n := newNode(db, id, topic)
			n.enter(ctx, phase)
			_, err := db.Exec(ctx, "UPDATE consumer_nodes SET heartbeat_at = heartbeat_at - ? WHERE node = ?", ago.Microseconds(), id)
			require.NoError(t, err)
			return n
		}
		record("just stopped", "work", Stopped, time.Minute)
		record("long stopped", "work", Stopped, 2*time.Hour)
		record("silent", "work", Serving, 3*time.Hour)
		record("long silent", "work", Serving, 25*time.Hour)
		record("last word", "rare", Stopped, 99*time.Hour)
		require.NoError(t, record("live", "work", Serving, 0).prune(ctx))

		entries, err := List(ctx, db)
		require.NoError(t, err)
		var ids []string
		for _, e := range entries {
			ids = append(ids, e.ID)
		}
		assert.Equal(t, []string{"live", "just stopped", "silent", "last word"}, ids)
		assert.Equal(t, []Consumed{{Topic{Name: "work"}, "svc", false}, {Topic{Name: "rare"}, "svc", true}}, Topics(entries))
		assert.Equal(t, entries[0].Services, Current(entries, "svc"))
		assert.Equal(t, entries[1].Services, Current(entries[1:], "svc"))
	})
}

func TestADeadNodeFallsSilentAfterTheClockIsSetBack(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		ctx := t.Context()
		require.NoError(t, db.Migrate(ctx, sqlqueue.Schema))
		advanceClock := func(d time.Duration) {
			_, err := db.Exec(ctx, "UPDATE consumer_nodes SET heartbeat_at = heartbeat_at - ?", d.Microseconds())
			require.NoError(t, err)
		}
		live := func() (ids []string) {
			entries, err := List(ctx, db)
			require.NoError(t, err)
			for _, e := range entries {
				if e.Live() {
					ids = append(ids, e.ID)
				}
			}
			return ids
		}
		newNode(db, "long dead", "work").enter(ctx, Serving)
		advanceClock(time.Minute)
		survivor := newNode(db, "survivor", "work")
		survivor.enter(ctx, Serving)
		newNode(db, "just killed", "work").enter(ctx, Serving)

		advanceClock(-time.Hour)
		assert.ElementsMatch(t, []string{"just killed", "survivor"}, live())
		advanceClock(Lifetime)
		survivor.beat(ctx)
		assert.Equal(t, []string{"survivor"}, live())
	})
}

func TestDiedTellsACrashFromAStall(t *testing.T) {
	for name, c := range map[string]struct {
		// silent is how long the process has been silent when it is asked about.
		silent time.Duration
		// then happens five seconds after that.
		then func(ctx context.Context, n *Node)
		died bool
	}{
		"it writes a heartbeat":               {then: func(ctx context.Context, n *Node) { n.beat(ctx) }},
		"it writes one after a long outage":   {silent: time.Hour, then: func(ctx context.Context, n *Node) { n.beat(ctx) }},
		"it stops cleanly":                    {then: func(ctx context.Context, n *Node) { n.enter(ctx, Stopped) }},
		"its node starts again":               {then: func(ctx context.Context, n *Node) { newNode(n.db, "a", "work").beat(ctx) }, died: true},
		"it has been silent, and remains so":  {silent: deadAfter, then: func(context.Context, *Node) {}, died: true},
		"the registry has forgotten its node": {then: func(ctx context.Context, n *Node) { assert.NoError(t, Forget(ctx, n.db)) }, died: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, db := t.Context(), dbtest.SQLite(t)
				require.NoError(t, db.Migrate(ctx, sqlqueue.Schema))
				n := newNode(db, "a", "work")
				n.enter(ctx, Serving)
				_, err := db.Exec(ctx, "UPDATE consumer_nodes SET heartbeat_at = heartbeat_at - ?", (c.silent + time.Second).Microseconds())
				require.NoError(t, err)
				time.AfterFunc(heartbeat, func() { c.then(ctx, n) })

				asked := time.Now()
				died, err := Died(newNode(db, "b", "work").Context(ctx), Self(n.Context(ctx)))
				require.NoError(t, err)
				assert.Equal(t, c.died, died)
				assert.GreaterOrEqual(t, time.Since(asked), heartbeat, "silence alone settles nothing at first")
			})
		})
	}
}
