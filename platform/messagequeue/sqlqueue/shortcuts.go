package sqlqueue

import (
	"context"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// A lane whose messages are known needs no search. If a publish in this process
// makes it for a subscriber that has room, it is made with a lease, and the claim
// costs no statement. Otherwise the claim costs one.

// handBackTimeout is how long a database gets before the lease is left to run out.
const handBackTimeout = time.Second

// claimOn returns what a claim on the lane holds.
func (s *subscriber) claimOn(l sighting, token int64) *messagequeue.Claim {
	head, behind := l.messages[0], l.messages[1:min(max(s.Batch, 1), len(l.messages))]
	if s.Coalesce {
		head, behind = l.messages[len(l.messages)-1], nil
	}
	c := &messagequeue.Claim{
		ID: head.id, Message: messagequeue.Message{Topic: l.topic, Partition: l.partition, Key: l.key, Payload: head.payload},
		Cause: head.cause, Token: token, Depth: len(l.messages), Late: max(time.Since(l.dueAt), 0),
	}
	for _, m := range behind {
		c.Behind = append(c.Behind, m.payload)
	}
	return c
}

// take leases a lane if it is due and still as it was sighted, and otherwise returns
// nil. The gate is read after the messages were, so it is never older than they are.
func (s *subscriber) take(ctx context.Context, l sighting, gate string) (*messagequeue.Claim, error) {
	c := s.claimOn(l, newToken())
	where := inLane + " AND stamp = ? AND depth = ? AND failing_since = 0 AND due_at <= " + s.db.NowMicros() + gate
	sighted, leased := append(lane(c.Message), l.stamp, c.Depth), []any{c.Token}
	query, args := "UPDATE mq_lanes AS l"+s.setLease()+where, slices.Concat(leased, sighted)
	if s.db.Dialect() == database.MySQL {
		// Only a SELECT can pass over a lane that a publisher has locked. The LIMIT
		// keeps it from being merged into the UPDATE.
		query = "UPDATE (SELECT topic, part, lane_key FROM mq_lanes l" + s.db.UseIndex("PRIMARY") + where + " LIMIT 1" + s.db.SkipLocked() +
			") d STRAIGHT_JOIN mq_lanes t" + s.db.UseIndex("PRIMARY") + " ON t.topic = d.topic AND t.part = d.part AND t.lane_key = d.lane_key" + s.setLease()
		args = slices.Concat(sighted, leased)
	}
	if ok, err := matched(s.db.ExecUnsynced(ctx, query, args...)); !ok {
		return nil, err
	}
	return c, nil
}

// receive gives the subscriber a lane that was leased for it, or else frees the lane.
func (s *subscriber) receive(l sighting) {
	if !s.lookout.grant(l) {
		s.handBack(l)
	}
}

// accept returns the claims on granted lanes. A lease that has aged, in a slow
// transaction or a frozen process, is good only once it has been renewed. So is one
// whose age is unknown, because the clock has been set back.
func (s *subscriber) accept(ctx context.Context, granted []sighting) ([]*messagequeue.Claim, error) {
	var fresh, aged []*messagequeue.Claim
	for _, l := range granted {
		if c := s.claimOn(l, l.token); time.Since(l.dueAt).Abs() < s.Lease()/4 {
			fresh = append(fresh, c)
		} else {
			aged = append(aged, c)
		}
	}
	lost, err := s.Renew(ctx, aged)
	for _, c := range aged {
		if err != nil || slices.Contains(lost, c) {
			s.lookout.letGo(c)
		} else {
			fresh = append(fresh, c)
		}
	}
	return fresh, err
}

func (s *subscriber) handBack(granted ...sighting) {
	ctx, cancel := context.WithTimeout(context.Background(), handBackTimeout)
	defer cancel()
	for _, l := range granted {
		_ = s.Settle(ctx, s.claimOn(l, l.token), messagequeue.Outcome{Action: messagequeue.Release})
	}
}
