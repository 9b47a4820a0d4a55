package sqlqueue

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// Append implements [messagequeue.Stores].
func (q *Queues) Append(ctx context.Context, messages ...messagequeue.Message) error {
	if len(messages) == 0 {
		return nil
	}
	for _, m := range messages {
		if err := m.Validate(); err != nil {
			return err
		}
	}
	// Publishers that lock lanes in the same order cannot deadlock each other.
	messages = slices.SortedStableFunc(slices.Values(messages), func(a, b messagequeue.Message) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Key, b.Key))
	})
	return q.db.InTx(ctx, func(ctx context.Context) error {
		for rest := messages; len(rest) > 0; {
			n := fitting(rest)
			if err := q.enqueue(ctx, "", rest[:n]...); err != nil {
				return fmt.Errorf("publish to %s: %w", rest[0].Topic, err)
			}
			rest = rest[n:]
		}
		return nil
	})
}

// fitting returns how many of the messages, at least one, a statement may hold
// within every dialect's limits on arguments and on size.
func fitting(messages []messagequeue.Message) int {
	const maxRows, maxBytes = 200, 1 << 20
	size := 0
	for i, m := range messages {
		if size += len(m.Payload); i == maxRows || i > 0 && size > maxBytes {
			return i
		}
	}
	return len(messages)
}

// enqueue appends messages, which are sorted by lane, within ctx's transaction.
func (q *Queues) enqueue(ctx context.Context, cause string, messages ...messagequeue.Message) error {
	var (
		lanes []sighting
		args  []any
		stamp = q.stamps.next()
	)
	for _, m := range messages {
		if len(lanes) == 0 || lanes[len(lanes)-1].laneID != laneOf(m) {
			// The wall clock runs on while a machine sleeps, as a lease does.
			lanes = append(lanes, sighting{laneID: laneOf(m), stamp: stamp, dueAt: time.Now().Round(0)})
		}
		l := &lanes[len(lanes)-1]
		l.messages = append(l.messages, stored{payload: bytes.Clone(m.Payload), cause: cause})
		args = append(args, lane(m, m.Payload, cause)...)
	}
	takers := make([]*subscriber, len(lanes))
	for i := range lanes {
		if takers[i] = q.taker(lanes[i].topic); takers[i] != nil {
			lanes[i].token = newToken()
		}
	}
	leased, err := q.deepen(ctx, lanes)
	if err != nil {
		return err
	}
	result, err := q.db.Exec(ctx,
		"INSERT INTO mq_messages (payload, cause, topic, part, lane_key) VALUES "+repeated("(?, ?, ?, ?, ?)", len(messages)), args...)
	if err != nil {
		return err
	}
	// One INSERT takes consecutive ids, unless a server is set to leave gaps. These
	// then only mislabel a delivery, since the queue goes by position.
	id, err := result.LastInsertId()
	if err != nil {
		return err
	}
	if q.db.Dialect() == database.SQLite { // which gives the last, and MySQL the first
		id -= int64(len(messages) - 1)
	}
	for i, l := range lanes {
		for j := range l.messages {
			l.messages[j].id = id
			id++
		}
		q.flow.count(ctx, l.topic, moved{in: len(l.messages)})
		if l.token != 0 && slices.Contains(leased, l.token) {
			q.db.AfterCommit(ctx, func() { takers[i].receive(l) })
		} else {
			q.db.AfterCommit(ctx, func() { q.wake(l) })
		}
	}
	return nil
}

// deepen locks the lanes and counts their new messages. One that is missing is made,
// and leased if it has a token. The result includes the tokens that took effect.
func (q *Queues) deepen(ctx context.Context, lanes []sighting) ([]int64, error) {
	var (
		args   []any
		tokens []int64
	)
	for _, l := range lanes {
		var lease int64
		if l.token != 0 {
			lease, tokens = q.lease.Microseconds(), append(tokens, l.token)
		}
		args = append(args, l.topic, l.partition, l.key, len(l.messages), l.stamp, l.token, lease, lease)
	}
	now := q.db.NowMicros()
	upsert := "INSERT INTO mq_lanes (topic, part, lane_key, depth, stamp, token, wait_length, due_at) VALUES " + repeated("(?, ?, ?, ?, ?, ?, ?, "+now+" + ?)", len(lanes)) +
		q.db.Upsert([]string{"topic", "part", "lane_key"}, "depth = depth + "+q.db.Proposed("depth")+", stamp = "+q.db.Proposed("stamp")+
			", wait_length = CASE WHEN wakeable = 1 THEN 0 ELSE wait_length END"+
			", due_at = CASE WHEN wakeable = 1 THEN "+now+" ELSE due_at END, wakeable = 0")
	if q.db.Dialect() == database.SQLite {
		return database.Select(ctx, q.db, database.Column[int64], upsert+" RETURNING token", args...)
	}
	result, err := q.db.Exec(ctx, upsert, args...)
	if err != nil || len(tokens) == 0 {
		return nil, err
	}
	// MySQL counts an inserted row once, and an updated one twice.
	switch rows, err := result.RowsAffected(); {
	case err != nil || rows == int64(2*len(lanes)):
		return nil, err
	case rows == int64(len(lanes)):
		return tokens, nil
	}
	ids := make([]laneID, len(lanes))
	for i, l := range lanes {
		ids[i] = l.laneID
	}
	return q.tokens(ctx, ids, "")
}

func repeated(row string, n int) string { return row + strings.Repeat(", "+row, n-1) }
