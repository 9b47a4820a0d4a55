package sqlqueue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

const forgetFailures = "attempts = 0, failing_since = 0, last_error = NULL, "

// shortDelay divides the delays that this process ends with a timer, so that it claims
// the message again itself, from those that are left to the poll. Consumers rely on it:
// a hold of this length or more is how one offers a message to the other replicas.
const shortDelay = 2 * time.Second

// clockStep is the resolution of SQLite's clock.
const clockStep = time.Millisecond

// Settle is not synced: losing it costs a redelivery, which consumers of an
// at-least-once queue already expect.
func (s *subscriber) Settle(ctx context.Context, c *messagequeue.Claim, o messagequeue.Outcome) error {
	if settled, err := s.settleIfUnchanged(ctx, c, o); settled || err != nil {
		return err
	}
	return s.db.InUnsyncedTx(ctx, func(ctx context.Context) error {
		depth, err := s.lockClaimed(ctx, c)
		if err != nil {
			return err
		}
		switch o.Action {
		case messagequeue.Ack:
			return s.remove(ctx, c, depth)
		case messagequeue.Hold:
			return s.hold(ctx, c, depth, o.Delay)
		case messagequeue.Wait:
			return s.fail(ctx, c, c.Attempts, o)
		case messagequeue.Retry:
			return s.fail(ctx, c, c.Attempts+1, o)
		case messagequeue.Bury:
			return s.bury(ctx, c, depth, o)
		case messagequeue.Release:
			return s.unlease(ctx, c, 0, "")
		}
		return fmt.Errorf("unknown action %q", o.Action)
	})
}

// settleIfUnchanged handles the two usual outcomes with one statement in place of a
// transaction, on condition that nothing has joined the lane since it was claimed.
func (s *subscriber) settleIfUnchanged(ctx context.Context, c *messagequeue.Claim, o messagequeue.Outcome) (bool, error) {
	switch {
	case o.Action == messagequeue.Ack:
		return s.dropLane(ctx, c)
	case o.Action == messagequeue.Hold && s.Coalesce && c.Depth == 1:
		return s.unleaseIf(ctx, c, " AND depth = 1", o.Delay, forgetFailures+"wakeable = 1, ")
	}
	return false, nil
}

// lockClaimed locks c's lane and returns how many messages it has now.
func (s *subscriber) lockClaimed(ctx context.Context, c *messagequeue.Claim) (int, error) {
	var depth int
	var token int64
	err := s.db.QueryRow(ctx, "SELECT depth, token FROM mq_lanes"+inLane+s.db.ForUpdate(), lane(c.Message)...).Scan(&depth, &token)
	if errors.Is(err, sql.ErrNoRows) || err == nil && token != c.Token {
		return 0, messagequeue.ErrLeaseLost
	}
	return depth, err
}

// covered is how many messages, from the head of the lane, c stands for.
func (s *subscriber) covered(c *messagequeue.Claim) int {
	if s.Coalesce {
		return c.Depth
	}
	return 1 + len(c.Behind)
}

// dropLane deletes c's lane, and so its messages, if c holds it and stands for them all.
func (s *subscriber) dropLane(ctx context.Context, c *messagequeue.Claim) (bool, error) {
	n := s.covered(c)
	if c.Depth > n {
		return false, nil
	}
	dropped, err := matched(s.db.ExecUnsynced(ctx, "DELETE FROM mq_lanes"+inLane+" AND token = ? AND depth = ?", append(lane(c.Message), c.Token, n)...))
	if dropped {
		s.queues.flow.count(ctx, c.Topic, moved{out: n})
	}
	return dropped, err
}

// remove deletes the messages that c stands for, and the lane if that empties it.
func (s *subscriber) remove(ctx context.Context, c *messagequeue.Claim, depth int) error {
	n := s.covered(c)
	if n == depth {
		_, err := s.dropLane(ctx, c)
		return err
	}
	if err := s.deleteFirst(ctx, c, n); err != nil {
		return err
	}
	return s.unlease(ctx, c, 0, forgetFailures+"depth = ?, ", depth-n)
}

// deleteFirst deletes n messages of c's lane, and leaves its depth to the caller.
func (s *subscriber) deleteFirst(ctx context.Context, c *messagequeue.Claim, n int) error {
	if n == 0 {
		return nil
	}
	// Deleting a range would wait for whoever has locked the row just past it.
	first := "SELECT id FROM mq_messages" + s.db.UseIndex("mq_messages_lane") + inLane + " ORDER BY id LIMIT ?"
	query := "DELETE FROM mq_messages WHERE id IN (" + first + ")"
	if s.db.Dialect() == database.MySQL {
		query = "DELETE m FROM (" + first + ") f STRAIGHT_JOIN mq_messages m" + s.db.UseIndex("PRIMARY") + " ON m.id = f.id"
	}
	if _, err := s.db.Exec(ctx, query, append(lane(c.Message), n)...); err != nil {
		return err
	}
	s.queues.flow.count(ctx, c.Topic, moved{out: n})
	return nil
}

func (s *subscriber) hold(ctx context.Context, c *messagequeue.Claim, depth int, delay time.Duration) error {
	if !s.Coalesce {
		return s.unlease(ctx, c, delay, forgetFailures)
	}
	// A stage that polls holds its message and never acknowledges it, so the older
	// messages must be deleted here or the lane would grow without end.
	outdated := c.Depth - 1
	if err := s.deleteFirst(ctx, c, outdated); err != nil {
		return err
	}
	if depth > c.Depth { // the controller has not seen the newest signal
		return s.unlease(ctx, c, 0, forgetFailures+"depth = ?, ", depth-outdated)
	}
	return s.unlease(ctx, c, delay, forgetFailures+"wakeable = 1, depth = 1, ")
}

func (s *subscriber) fail(ctx context.Context, c *messagequeue.Claim, attempts int, o messagequeue.Outcome) error {
	now := s.db.NowMicros()
	return s.unlease(ctx, c, o.Delay,
		"attempts = ?, last_error = ?, failing_since = CASE WHEN failing_since BETWEEN 1 AND "+now+" THEN failing_since ELSE "+now+" END, ",
		attempts, o.Cause)
}

func (s *subscriber) bury(ctx context.Context, c *messagequeue.Claim, depth int, o messagequeue.Outcome) error {
	_, err := s.db.Exec(ctx,
		`INSERT INTO mq_dead_letters (failed_at, payload, cause, attempts, topic, part, lane_key)
		VALUES (`+s.db.NowMicros()+`, ?, ?, ?, ?, ?, ?)`,
		lane(c.Message, c.Payload, o.Cause, c.Attempts+1)...)
	if err != nil {
		return err
	}
	if o.Forward != "" {
		forwarded := c.Message
		forwarded.Topic = o.Forward
		if err := s.queues.enqueue(ctx, o.Cause, forwarded); err != nil {
			return err
		}
	}
	head := *c
	head.Behind = nil
	return s.remove(ctx, &head, depth)
}

// unlease makes c's lane due after delay. Each further assignment in set ends
// with a comma.
func (s *subscriber) unlease(ctx context.Context, c *messagequeue.Claim, delay time.Duration, set string, args ...any) error {
	_, err := s.unleaseIf(ctx, c, "", delay, set, args...)
	return err
}

// unleaseIf is unlease with a further SQL condition. It reports whether c held the lane
// and the condition was met.
func (s *subscriber) unleaseIf(ctx context.Context, c *messagequeue.Claim, condition string, delay time.Duration, set string, args ...any) (bool, error) {
	length := max(delay, 0).Microseconds()
	done, err := matched(s.db.ExecUnsynced(ctx,
		"UPDATE mq_lanes SET "+set+"token = 0, wait_length = ?, due_at = "+s.db.NowMicros()+" + ?"+inLane+" AND token = ?"+condition,
		append(lane(c.Message, append(args, length, length)...), c.Token)...))
	wake := func() { s.queues.wake(c.Topic) }
	switch {
	case !done:
	case delay <= 0:
		s.db.AfterCommit(ctx, wake)
	case delay < shortDelay:
		s.db.AfterCommit(ctx, func() { time.AfterFunc(delay+clockStep, wake) })
	}
	return done, err
}
