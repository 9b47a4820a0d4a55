package sqlqueue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

type subscriber struct {
	messagequeue.Subscription
	queues     *Queues
	db         *database.DB
	ready      chan struct{} // holds a signal while a lane may be due
	registered bool          // the topic's group is in consumer_topics
}

// Subscribe implements [messagequeue.Stores].
func (q *Queues) Subscribe(sub messagequeue.Subscription) messagequeue.Subscriber {
	s := &subscriber{Subscription: sub, queues: q, db: q.db, ready: make(chan struct{}, 1)}
	s.signal()
	q.poller.add(s)
	return s
}

func (s *subscriber) Ready() <-chan struct{} { return s.ready }
func (s *subscriber) Lease() time.Duration   { return s.queues.lease }
func (s *subscriber) Close()                 { s.queues.poller.remove(s) }

func (s *subscriber) signal() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

// gateIsOpen is a condition on a row, named l, of mq_lanes or mq_messages.
const gateIsOpen = `NOT EXISTS (
	SELECT 1 FROM consumer_topics t JOIN consumer_gates g ON g.consumer_group = t.consumer_group
	WHERE t.topic = l.topic AND (g.part = '' OR g.part = l.part))`

func (s *subscriber) Claim(ctx context.Context, limit int, gated bool) ([]*messagequeue.Claim, error) {
	select {
	case <-s.ready: // this claim will find whatever the signal was about
	default:
	}
	// Gates need the registration. Without them only health does, and it can wait.
	if err := s.register(ctx); err != nil && (gated || errs.IsOutage(err)) {
		return nil, s.blameGates(ctx, err)
	}
	if !gated {
		return s.claim(ctx, limit, "")
	}
	claims, err := s.claim(ctx, limit, " AND "+gateIsOpen)
	return claims, s.blameGates(ctx, err)
}

func (s *subscriber) register(ctx context.Context) error {
	if s.registered {
		return nil
	}
	_, err := s.db.ExecUnsynced(ctx,
		"INSERT INTO consumer_topics (topic, consumer_group, coalesces) VALUES (?, ?, ?)"+
			s.db.Upsert([]string{"topic"}, "consumer_group = ?, coalesces = ?"),
		s.Topic, s.Group, s.Coalesce, s.Group, s.Coalesce)
	s.registered = err == nil
	return err
}

// blameGates returns ErrGatesUnreadable in place of err if a query of the gates' tables
// alone fails too. The consumer then ignores the gates, so a guess would not do: any
// brief error could open a closed gate.
func (s *subscriber) blameGates(ctx context.Context, err error) error {
	if err == nil || errs.IsOutage(err) {
		return err
	}
	var n int
	probe := s.db.QueryRow(ctx, "SELECT COUNT(*) FROM consumer_topics, consumer_gates").Scan(&n)
	if probe == nil || errs.IsOutage(probe) || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w: %w", messagequeue.ErrGatesUnreadable, probe)
}

func newToken() int64 { return rand.Int64() | 1 }

// claim leases the lanes that have been due for longest. gate is an SQL condition
// that starts with AND, or is empty.
func (s *subscriber) claim(ctx context.Context, limit int, gate string) ([]*messagequeue.Claim, error) {
	var claims []*messagequeue.Claim
	err := s.db.InUnsyncedTx(ctx, func(ctx context.Context) error {
		claims = nil
		due, err := s.lockDueLanes(ctx, limit, gate)
		if err != nil {
			return err
		}
		for _, c := range due {
			err := s.readHead(ctx, c, gate)
			if errors.Is(err, sql.ErrNoRows) {
				continue
			}
			if err != nil {
				return err
			}
			if err := s.readFollowers(ctx, c); err != nil {
				return err
			}
			c.Token = newToken()
			if _, err := s.db.Exec(ctx, "UPDATE mq_lanes SET token = ?, "+s.fullLease()+inLane, lane(c.Message, c.Token)...); err != nil {
				return err
			}
			claims = append(claims, c)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return claims, nil
}

// lockDueLanes takes its order from mq_lanes_due; a sort would lock every candidate.
func (s *subscriber) lockDueLanes(ctx context.Context, limit int, gate string) ([]*messagequeue.Claim, error) {
	now := s.db.NowMicros()
	return database.Select(ctx, s.db, func(rows *sql.Rows) (*messagequeue.Claim, error) {
		c := &messagequeue.Claim{Message: messagequeue.Message{Topic: s.Topic}}
		var failingMicros, lateMicros int64
		err := rows.Scan(&c.Partition, &c.Key, &c.Depth, &c.Attempts, &failingMicros, &lateMicros)
		c.Late = time.Duration(lateMicros) * time.Microsecond
		c.FailingFor = time.Duration(failingMicros) * time.Microsecond
		return c, err
	}, `SELECT part, lane_key, depth, attempts, `+s.queues.failingFor()+`, `+now+` - due_at
		FROM mq_lanes l`+s.db.UseIndex("mq_lanes_due")+`
		WHERE topic = ? AND due_at <= `+now+gate+` ORDER BY due_at LIMIT ?`+s.db.SkipLocked(),
		s.Topic, limit)
}

// readHead looks at the gate again because a locking read can find a lane
// that is newer than its view of the gates. Here one snapshot has both, so a
// message published after its gate closed is never seen without the gate.
func (s *subscriber) readHead(ctx context.Context, c *messagequeue.Claim, gate string) error {
	order := " ORDER BY id LIMIT 1"
	if s.Coalesce {
		order = " ORDER BY id DESC LIMIT 1"
	}
	return s.db.QueryRow(ctx,
		"SELECT id, payload, cause FROM mq_messages l"+s.db.UseIndex("mq_messages_lane")+inLane+gate+order,
		lane(c.Message)...).Scan(&c.ID, &c.Payload, &c.Cause)
}

// readFollowers reads the rest of a batch. It need not check the gate again, since
// no message can join a lane that is locked.
func (s *subscriber) readFollowers(ctx context.Context, c *messagequeue.Claim) (err error) {
	limit := min(s.Batch, c.Depth) - 1
	if limit <= 0 || c.FailingFor > 0 || c.Attempts > 0 {
		return nil
	}
	c.Behind, err = database.Select(ctx, s.db, database.Column[[]byte],
		"SELECT payload FROM mq_messages"+s.db.UseIndex("mq_messages_lane")+inLane+" AND id > ? ORDER BY id LIMIT ?",
		append(lane(c.Message), c.ID, limit)...)
	return err
}

// fullLease is the SQL assignments that make a lane's lease start now.
func (s *subscriber) fullLease() string {
	return fmt.Sprintf("wakeable = 0, wait_length = %[1]d, due_at = %[2]s + %[1]d", s.Lease().Microseconds(), s.db.NowMicros())
}
