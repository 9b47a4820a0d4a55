package sqlqueue

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

type subscriber struct {
	messagequeue.Subscription
	queues     *Queues
	db         *database.DB
	ready      chan struct{} // holds a signal while a subpartition may be due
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

// gateIsOpen is a condition on a row of mq_lanes that is named l.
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
		return nil, s.explainGateError(ctx, err)
	}
	if !gated {
		return s.claim(ctx, limit, "TRUE")
	}
	claims, err := s.claim(ctx, limit, gateIsOpen)
	return claims, s.explainGateError(ctx, err)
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

// explainGateError returns ErrGatesUnreadable in place of err if a query of the gates' tables
// alone fails too. The consumer then ignores the gates, so a guess would not do: any
// brief error could open a closed gate.
func (s *subscriber) explainGateError(ctx context.Context, err error) error {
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

// claim leases the subpartitions that have been due for longest, with one statement,
// and reads their heads with another. gate is an SQL condition on a subpartition that
// may be claimed.
func (s *subscriber) claim(ctx context.Context, limit int, gate string) ([]*messagequeue.Claim, error) {
	token, now := rand.Int64()|1, s.db.NowMicros()
	// The order must come from the index, since a sort would lock every candidate.
	due := s.db.UseIndex("mq_lanes_due") + " WHERE topic = ? AND due_at <= " + now + " AND " + gate + " ORDER BY due_at"
	set := fmt.Sprintf("token = %d, claimed_late = %s - was_due, ", token, now) + s.fullLease()
	leased, err := s.queues.updateUnlocked(ctx, due, limit, set, s.Topic)
	if err != nil || leased == 0 {
		return nil, err
	}
	// After an error from here on, the leases run out and the subpartitions are claimed again.
	heads, err := s.readHeads(ctx, token, leased, gate)
	if err != nil {
		return nil, err
	}
	var claims []*messagequeue.Claim
	for _, h := range heads {
		if h.gateOpen {
			claims, err = append(claims, h.Claim), s.readFollowers(ctx, h.Claim)
		} else {
			err = s.unlease(ctx, h.Claim, "", 0, "")
		}
		if err != nil {
			return nil, err
		}
	}
	return claims, nil
}

// A head is the message to deliver from a subpartition that has just been leased.
type head struct {
	*messagequeue.Claim
	// gateOpen is read together with the message. The gate may have closed since the
	// lease began, and a message that was published after that must not pass.
	gateOpen bool
}

// readHeads reads the n subpartitions that have the token. A new lease is among the
// last to fall due, so searching backwards finds them without visiting a backlog.
func (s *subscriber) readHeads(ctx context.Context, token, n int64, gate string) ([]head, error) {
	order := "id"
	if s.Coalesce {
		order = "id DESC"
	}
	return database.Select(ctx, s.db, func(rows *sql.Rows) (head, error) {
		h := head{Claim: &messagequeue.Claim{Message: messagequeue.Message{Topic: s.Topic}, Token: token}}
		var failing, late int64
		err := rows.Scan(&h.Partition, &h.Key, &h.Depth, &h.Attempts, &failing, &late, &h.ID, &h.Payload, &h.Cause, &h.gateOpen)
		h.FailingFor, h.Late = time.Duration(failing)*time.Microsecond, time.Duration(late)*time.Microsecond
		return h, err
	}, `SELECT l.part, l.lane_key, depth, attempts, `+s.queues.failingFor()+`, claimed_late, m.id, payload, cause, `+gate+`
		FROM mq_lanes l`+s.db.UseIndex("mq_lanes_due")+s.db.JoinInOrder()+`mq_messages m ON m.id = (
			SELECT id FROM mq_messages`+s.db.UseIndex("mq_messages_lane")+`
			WHERE topic = l.topic AND part = l.part AND lane_key = l.lane_key ORDER BY `+order+` LIMIT 1)
		WHERE l.topic = ? AND token = ? ORDER BY due_at DESC LIMIT ?`, s.Topic, token, n)
}

// readFollowers reads the further messages of a delivery. It need not check the gate
// again, since it reads no more messages than the subpartition had when the gate was
// seen open.
func (s *subscriber) readFollowers(ctx context.Context, c *messagequeue.Claim) (err error) {
	limit := min(s.Batch, c.Depth) - 1
	if limit <= 0 || c.FailingFor > 0 || c.Attempts > 0 {
		return nil
	}
	c.Behind, err = database.Select(ctx, s.db, database.Column[[]byte],
		"SELECT payload FROM mq_messages"+s.db.UseIndex("mq_messages_lane")+inSubpartition+" AND id > ? ORDER BY id LIMIT ?",
		append(locate(c.Message), c.ID, limit)...)
	return err
}

// fullLease is the SQL assignments that make a subpartition's lease start now.
func (s *subscriber) fullLease() string {
	return fmt.Sprintf("wakeable = 0, wait_length = %[1]d, due_at = %[2]s + %[1]d", s.Lease().Microseconds(), s.db.NowMicros())
}

// A leaseID names the lease of one claim within a topic.
type leaseID struct {
	partition, key string
	token          int64
}

func (s *subscriber) Renew(ctx context.Context, claims []*messagequeue.Claim) (lost []*messagequeue.Claim, _ error) {
	for some := range slices.Chunk(claims, rowsPerStatement) {
		// Naming the subpartitions keeps MySQL from locking the topic's others as it searches.
		which := s.db.UsePrimaryKey() + " WHERE topic = ? AND (" + repeated("(part = ? AND lane_key = ? AND token = ?)", " OR ", len(some)) + ")"
		args := []any{s.Topic}
		for _, c := range some {
			args = append(args, c.Partition, c.Key, c.Token)
		}
		renewed, err := s.queues.updateUnlocked(ctx, which, len(some), s.fullLease(), args...)
		if err != nil {
			return lost, err
		}
		if renewed == int64(len(some)) {
			continue
		}
		// A lease that was passed over is not lost: nobody can claim a subpartition while it
		// is locked.
		held, err := database.Select(ctx, s.db, func(rows *sql.Rows) (l leaseID, err error) {
			err = rows.Scan(&l.partition, &l.key, &l.token)
			return l, err
		}, "SELECT part, lane_key, token FROM mq_lanes"+which, args...)
		if err != nil {
			return lost, err
		}
		for _, c := range some {
			if !slices.Contains(held, leaseID{c.Partition, c.Key, c.Token}) {
				lost = append(lost, c)
			}
		}
	}
	return lost, nil
}
