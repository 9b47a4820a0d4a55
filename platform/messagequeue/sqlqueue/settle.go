package sqlqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

const forgetFailures = "attempts = 0, failing_since = 0, last_error = NULL, "

// After a delay of less than shortDelay, a timer has this process claim the message again.
// After a longer one, the message goes to whichever process polls first. Consumers rely
// on that to offer a message to the other replicas.
const shortDelay = 2 * time.Second

// clockStep is the resolution of SQLite's clock.
const clockStep = time.Millisecond

// Settle is not synced: losing it costs a redelivery, which consumers of an
// at-least-once queue already expect.
func (s *subscriber) Settle(ctx context.Context, c *messagequeue.Claim, o messagequeue.Outcome) error {
	switch o.Action {
	case messagequeue.Ack:
		return s.remove(ctx, c, 1+len(c.Behind))
	case messagequeue.Hold:
		return s.hold(ctx, c, o.Delay)
	case messagequeue.Wait:
		return s.fail(ctx, c, c.Attempts, o)
	case messagequeue.Retry:
		return s.fail(ctx, c, c.Attempts+1, o)
	case messagequeue.Bury:
		return s.db.InUnsyncedTx(ctx, func(ctx context.Context) error { return s.bury(ctx, c, o) })
	case messagequeue.Release:
		return s.unlease(ctx, c, "", 0, "")
	}
	return fmt.Errorf("unknown action %q", o.Action)
}

// remove deletes the first n messages of c's subpartition, and the subpartition if that
// empties it. In a coalescing subpartition it deletes all that were there at the claim.
func (s *subscriber) remove(ctx context.Context, c *messagequeue.Claim, n int) error {
	if s.Coalesce {
		n = c.Depth
	}
	if n == c.Depth {
		// Deleting a subpartition deletes its messages.
		dropped, err := rowsMatched(s.db.ExecUnsynced(ctx, "DELETE FROM mq_lanes"+inSubpartition+" AND token = ? AND depth = ?", append(locate(c.Message), c.Token, n)...))
		if dropped > 0 {
			s.queues.flow.count(ctx, c.Topic, moved{out: n})
		}
		if dropped > 0 || err != nil {
			return err
		}
	}
	return s.shorten(ctx, c, n, "", 0, "")
}

// shorten is unlease for a delivery that did not fail. It also deletes the first n messages
// of the subpartition, which must have more.
func (s *subscriber) shorten(ctx context.Context, c *messagequeue.Claim, n int, condition string, delay time.Duration, set string) error {
	if n == 0 {
		return s.unlease(ctx, c, condition, delay, forgetFailures+set)
	}
	// Deleting a range would wait for whoever has locked the row just past it.
	first := "SELECT id FROM mq_messages" + s.db.UseIndex("mq_messages_lane") + inSubpartition + " ORDER BY id LIMIT ?"
	query := "DELETE FROM mq_messages WHERE id IN (" + first + ")"
	if s.db.Dialect() == database.MySQL {
		query = "DELETE m FROM (" + first + ") f STRAIGHT_JOIN mq_messages m" + s.db.UsePrimaryKey() + " ON m.id = f.id"
	}
	return s.db.InUnsyncedTx(ctx, func(ctx context.Context) error {
		if err := s.unlease(ctx, c, condition, delay, forgetFailures+set+"depth = depth - ?, ", n); err != nil {
			return err
		}
		s.queues.flow.count(ctx, c.Topic, moved{out: n})
		_, err := s.db.Exec(ctx, query, append(locate(c.Message), n)...)
		return err
	})
}

func (s *subscriber) hold(ctx context.Context, c *messagequeue.Claim, delay time.Duration) error {
	if !s.Coalesce {
		return s.shorten(ctx, c, 0, "", delay, "")
	}
	// A stage that polls holds its message and never acknowledges it, so the older
	// messages must be deleted here or the subpartition would grow without end.
	outdated := c.Depth - 1
	err := s.shorten(ctx, c, outdated, fmt.Sprint(" AND depth = ", c.Depth), delay, "wakeable = 1, ")
	if errors.Is(err, messagequeue.ErrLeaseLost) {
		// The lease may be intact, with a new message that the controller has not seen.
		// That message ends the hold.
		return s.shorten(ctx, c, outdated, "", 0, "")
	}
	return err
}

func (s *subscriber) fail(ctx context.Context, c *messagequeue.Claim, attempts int, o messagequeue.Outcome) error {
	now := s.db.NowMicros()
	return s.unlease(ctx, c, "", o.Delay,
		"attempts = ?, last_error = ?, failing_since = CASE WHEN failing_since BETWEEN 1 AND "+now+" THEN failing_since ELSE "+now+" END, ",
		attempts, o.Cause)
}

// bury turns the head of c's subpartition into a dead letter, within ctx's transaction.
func (s *subscriber) bury(ctx context.Context, c *messagequeue.Claim, o messagequeue.Outcome) error {
	if err := s.remove(ctx, c, 1); err != nil {
		return err
	}
	_, err := s.db.Exec(ctx,
		`INSERT INTO mq_dead_letters (failed_at, payload, cause, attempts, topic, part, lane_key)
		VALUES (`+s.db.NowMicros()+`, ?, ?, ?, ?, ?, ?)`,
		locate(c.Message, c.Payload, o.Cause, c.Attempts+1)...)
	if err != nil || o.Forward == "" {
		return err
	}
	forwarded := c.Message
	forwarded.Topic = o.Forward
	return s.queues.enqueue(ctx, o.Cause, forwarded)
}

// unlease makes c's subpartition due after delay. It returns ErrLeaseLost unless c
// holds the subpartition and the subpartition meets the SQL condition, which is empty
// or starts with AND. Each further assignment in set ends with a comma.
func (s *subscriber) unlease(ctx context.Context, c *messagequeue.Claim, condition string, delay time.Duration, set string, args ...any) error {
	length := max(delay, 0).Microseconds()
	matched, err := rowsMatched(s.db.ExecUnsynced(ctx,
		"UPDATE mq_lanes SET "+set+"token = 0, wait_length = ?, due_at = "+s.db.NowMicros()+" + ?"+inSubpartition+" AND token = ?"+condition,
		append(locate(c.Message, append(args, length, length)...), c.Token)...))
	wake := func() { s.queues.wake(c.Topic) }
	switch {
	case matched == 0:
		return cmp.Or(err, messagequeue.ErrLeaseLost)
	case delay <= 0:
		s.db.AfterCommit(ctx, wake)
	case delay < shortDelay:
		s.db.AfterCommit(ctx, func() { time.AfterFunc(delay+clockStep, wake) })
	}
	return nil
}
