package sqlqueue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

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
	// Publishers that lock subpartitions in the same order cannot deadlock each other.
	messages = slices.SortedStableFunc(slices.Values(messages), func(a, b messagequeue.Message) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Key, b.Key))
	})
	return q.db.InTx(ctx, func(ctx context.Context) error {
		for rest := messages; len(rest) > 0; {
			n := fitInOneStatement(rest)
			if err := q.enqueue(ctx, "", rest[:n]...); err != nil {
				return fmt.Errorf("publish to %s: %w", rest[0].Topic, err)
			}
			rest = rest[n:]
		}
		return nil
	})
}

// fitInOneStatement returns how many of the messages, at least one, a statement may hold
// within every dialect's limits on arguments and on size.
func fitInOneStatement(messages []messagequeue.Message) int {
	const maxBytes = 1 << 20
	size := 0
	for i, m := range messages {
		if size += len(m.Payload); i == rowsPerStatement || i > 0 && size > maxBytes {
			return i
		}
	}
	return len(messages)
}

// enqueue appends messages, which are sorted by subpartition, within ctx's transaction.
func (q *Queues) enqueue(ctx context.Context, cause string, messages ...messagequeue.Message) error {
	var (
		subpartitions []subpartitionID
		added         = map[subpartitionID]int{}
		args          []any
	)
	for _, m := range messages {
		id := subpartitionOf(m)
		if added[id]++; added[id] == 1 {
			subpartitions = append(subpartitions, id)
		}
		args = append(args, locate(m, m.Payload, cause)...)
	}
	if err := q.growSubpartitions(ctx, subpartitions, added); err != nil {
		return err
	}
	_, err := q.db.Exec(ctx,
		"INSERT INTO mq_messages (payload, cause, topic, part, lane_key) VALUES "+repeated("(?, ?, ?, ?, ?)", ", ", len(messages)), args...)
	if err != nil {
		return err
	}
	for _, l := range subpartitions {
		q.flow.count(ctx, l.topic, moved{in: added[l]})
		q.db.AfterCommit(ctx, func() { q.wake(l.topic) })
	}
	return nil
}

// growSubpartitions locks the subpartitions, creating any that is missing, and adds to
// their depths.
func (q *Queues) growSubpartitions(ctx context.Context, subpartitions []subpartitionID, added map[subpartitionID]int) error {
	var args []any
	stamp, now := q.stamps.next(), q.db.NowMicros()
	for _, l := range subpartitions {
		args = append(args, l.topic, l.partition, l.key, added[l], stamp)
	}
	_, err := q.db.Exec(ctx,
		"INSERT INTO mq_lanes (topic, part, lane_key, depth, stamp, due_at) VALUES "+repeated("(?, ?, ?, ?, ?, "+now+")", ", ", len(subpartitions))+
			q.db.Upsert([]string{"topic", "part", "lane_key"}, "depth = depth + "+q.db.Proposed("depth")+", stamp = "+q.db.Proposed("stamp")+
				", wait_length = CASE WHEN wakeable = 1 THEN 0 ELSE wait_length END"+
				", due_at = CASE WHEN wakeable = 1 THEN "+now+" ELSE due_at END, wakeable = 0"), args...)
	return err
}

// stamps numbers this process's publishes. It counts up from a random number, so the
// high bits of a subpartition's stamp tell the poller whether another process published
// to it. Every publish must leave a new stamp, because a process of the first release,
// which may share the database during an upgrade, takes the same stamp to mean no new
// message.
type stamps struct{ last atomic.Int64 }

func (s *stamps) next() int64             { return s.last.Add(1) }
func (s *stamps) issued(stamp int64) bool { return stamp>>32 == s.last.Load()>>32 }

func repeated(sql, separator string, n int) string { return sql + strings.Repeat(separator+sql, n-1) }
