// Package sqlqueue keeps [messagequeue.Stores] in an SQL database.
//
// Every change to a lane first locks its row in mq_lanes. Message ids
// therefore rise in commit order within a lane, and since there is no cursor
// across lanes, a transaction that commits late cannot be skipped.
package sqlqueue

import (
	"database/sql"
	"embed"
	"io/fs"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

const defaultLease = 5 * time.Second

//go:embed migrations/*.sql
var migrations embed.FS

// Schema has the tables of the queues, their gates and their consumers' nodes.
var Schema = func() database.Schema {
	root, _ := fs.Sub(migrations, "migrations") // fails only for an invalid name
	return database.Schema{Name: "messagequeue", Migrations: root}
}()

// Queues is the topics in one database. Share one within a process: its
// publishes wake its subscribers at once, and they share its one poll.
type Queues struct {
	db     *database.DB
	lease  time.Duration
	poller *poller
	flow   *flow
	stamps stamps
	wake   func(topic string) // tells this process's subscribers; the poll finds whatever it misses

	clockCheckedAt atomic.Pointer[time.Time] // nil before the first poll
}

var _ messagequeue.Stores = (*Queues)(nil)

// An Option adjusts [New].
type Option func(*Queues)

// Lease sets how long the lanes of a dead consumer stay blocked. The default
// is five seconds.
func Lease(d time.Duration) Option {
	return func(q *Queues) {
		if d > 0 {
			q.lease = d
		}
	}
}

// New returns the queues in db, to which [Schema] must be applied before use.
func New(db *database.DB, opts ...Option) *Queues {
	q := &Queues{db: db, lease: defaultLease, flow: newFlow(db)}
	q.stamps.last.Store(rand.Int64())
	q.poller = newPoller(q.dueLanes, q.flow.run)
	q.wake = q.poller.wake
	for _, opt := range opts {
		opt(q)
	}
	return q
}

// Database implements [messagequeue.Stores].
func (q *Queues) Database() *database.DB { return q.db }

// A laneID names a lane.
type laneID struct{ topic, partition, key string }

func laneOf(m messagequeue.Message) laneID { return laneID{m.Topic, m.Partition, m.Key} }

// inLane selects the rows of one lane, given the arguments from [lane].
const inLane = " WHERE topic = ? AND part = ? AND lane_key = ?"

// lane returns the leading arguments followed by those that name m's lane.
func lane(m messagequeue.Message, leading ...any) []any {
	return append(leading, m.Topic, m.Partition, m.Key)
}

// matched reports whether a statement found a row.
func matched(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
