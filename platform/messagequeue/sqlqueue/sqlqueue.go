// Package sqlqueue keeps [messagequeue.Stores] in an SQL database.
//
// Each subpartition has a row in the table mq_lanes, and its key is in the column
// lane_key. Every change to a subpartition first locks that row. Message ids
// therefore rise in commit order within a subpartition, and since there is no cursor
// across subpartitions, a transaction that commits late cannot be skipped.
package sqlqueue

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

const (
	defaultLease = 5 * time.Second
	// rowsPerStatement keeps a statement within every dialect's limit on arguments.
	rowsPerStatement = 200
)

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

// Lease sets how long the subpartitions of a dead consumer stay blocked. The default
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
	q.poller = newPoller(q.dueSubpartitions, q.flow.run)
	q.wake = q.poller.wake
	for _, opt := range opts {
		opt(q)
	}
	return q
}

// Migrate applies [Schema]. Any number of processes may call it at once.
func (q *Queues) Migrate(ctx context.Context) error { return q.db.Migrate(ctx, Schema) }

// CheckSchema fails unless the queue's tables are up to date. It only reads.
func (q *Queues) CheckSchema(ctx context.Context) error { return q.db.CheckSchema(ctx, Schema) }

// Database implements [messagequeue.Stores].
func (q *Queues) Database() *database.DB { return q.db }

// A subpartitionID names a subpartition.
type subpartitionID struct{ topic, partition, key string }

func subpartitionOf(m messagequeue.Message) subpartitionID {
	return subpartitionID{m.Topic, m.Partition, m.Key}
}

// inSubpartition selects the rows of one subpartition, given the arguments from [locate].
const inSubpartition = " WHERE topic = ? AND part = ? AND lane_key = ?"

// locate returns the leading arguments followed by those that name m's subpartition.
func locate(m messagequeue.Message, leading ...any) []any {
	return append(leading, m.Topic, m.Partition, m.Key)
}

// updateUnlocked applies the SQL assignments in set to up to limit subpartitions, and
// returns how many it found. The SQL in which follows "FROM mq_lanes l", and takes the
// arguments. An assignment may read the subpartition's earlier due time as was_due.
//
// It passes over a subpartition that a publisher has locked, so that one slow
// transaction does not hold up the others.
func (q *Queues) updateUnlocked(ctx context.Context, which string, limit int, set string, args ...any) (int64, error) {
	picked := "(SELECT topic, part, lane_key, due_at AS was_due FROM mq_lanes l" + which + " LIMIT " + strconv.Itoa(limit) + q.db.SkipLocked() + ") p"
	const same = "u.topic = p.topic AND u.part = p.part AND u.lane_key = p.lane_key AND u.due_at = p.was_due"
	update := "UPDATE mq_lanes AS u SET " + set + " FROM " + picked + " WHERE " + same
	if q.db.Dialect() == database.MySQL {
		// Only a SELECT can skip locked rows. Its LIMIT keeps the server from merging it
		// into the UPDATE.
		update = "UPDATE " + picked + " STRAIGHT_JOIN mq_lanes u" + q.db.UsePrimaryKey() + " ON " + same + " SET " + set
	}
	return rowsMatched(q.db.ExecUnsynced(ctx, update, args...))
}

func rowsMatched(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
