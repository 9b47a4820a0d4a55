package sqlqueue

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// Stalled implements [messagequeue.Stores]. While the database has no room, every
// subpartition is stalled, though that cannot be written to its row.
func (q *Queues) Stalled(ctx context.Context, partition string) ([]messagequeue.Stall, error) {
	fullSince, full := q.db.Full()
	return database.Select(ctx, q.db, func(rows *sql.Rows) (messagequeue.Stall, error) {
		var s messagequeue.Stall
		var since int64
		err := rows.Scan(&s.Topic, &s.Partition, &s.Key, &s.LastError, &since, &s.Attempts, &s.Depth)
		s.Since = time.UnixMicro(since).UTC()
		if full != nil {
			s.LastError, s.Since = full.Error(), fullSince.UTC()
		}
		return s, err
	}, `SELECT topic, part, lane_key, COALESCE(last_error, ''), failing_since, attempts, depth FROM mq_lanes
		WHERE (? OR failing_since > 0) AND (? OR part = ?) ORDER BY failing_since`, full != nil, partition == "", partition)
}

// DeadLetters implements [messagequeue.Stores].
func (q *Queues) DeadLetters(ctx context.Context, f messagequeue.DeadLetterFilter) ([]messagequeue.DeadLetter, error) {
	among, args := "", []any{f.AfterID, f.Topic == "", f.Topic, f.Partition == "", f.Partition}
	if len(f.Among) > 0 {
		among = " AND topic IN (" + database.Placeholders(len(f.Among)) + ")"
	}
	for _, topic := range f.Among {
		args = append(args, topic)
	}
	return database.Select(ctx, q.db, func(rows *sql.Rows) (messagequeue.DeadLetter, error) {
		var d messagequeue.DeadLetter
		var failedAt int64
		err := rows.Scan(&d.ID, &d.Topic, &d.Partition, &d.Key, &d.Payload, &d.Cause, &d.Attempts, &failedAt)
		d.FailedAt = time.UnixMicro(failedAt).UTC()
		return d, err
	}, `SELECT id, topic, part, lane_key, payload, cause, attempts, failed_at FROM mq_dead_letters
		WHERE id > ? AND (? OR topic = ?) AND (? OR part = ?)`+among+` ORDER BY id LIMIT ?`,
		append(args, cmp.Or(max(f.Limit, 0), math.MaxInt32))...)
}

// Replay implements [messagequeue.Stores].
func (q *Queues) Replay(ctx context.Context, id int64) error {
	return q.db.InTx(ctx, func(ctx context.Context) error {
		var m messagequeue.Message
		err := q.db.QueryRow(ctx, "SELECT topic, part, lane_key, payload FROM mq_dead_letters WHERE id = ?"+q.db.ForUpdate(), id).
			Scan(&m.Topic, &m.Partition, &m.Key, &m.Payload)
		if errors.Is(err, sql.ErrNoRows) {
			return fmt.Errorf("%w: %d", messagequeue.ErrNoDeadLetter, id)
		}
		if err != nil {
			return err
		}
		if _, err := q.db.Exec(ctx, "DELETE FROM mq_dead_letters WHERE id = ?", id); err != nil {
			return err
		}
		return q.enqueue(ctx, "", m)
	})
}

// Messages lists all the messages of a topic, in order, and claims none. It works on
// every version of [Schema].
func (q *Queues) Messages(ctx context.Context, topic string) ([]messagequeue.Message, error) {
	return database.Select(ctx, q.db, func(rows *sql.Rows) (m messagequeue.Message, err error) {
		err = rows.Scan(&m.Topic, &m.Partition, &m.Key, &m.Payload)
		return m, err
	}, "SELECT topic, part, lane_key, payload FROM mq_messages WHERE topic = ? ORDER BY id", topic)
}

// Purge deletes every message. Dead letters and gates stay. Nothing may be consuming.
func (q *Queues) Purge(ctx context.Context) error {
	_, err := q.db.Exec(ctx, "DELETE FROM mq_lanes") // which cascades
	return err
}
