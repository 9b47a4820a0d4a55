package sqlqueue

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// renewBatch keeps a statement within every dialect's limit on arguments.
const renewBatch = 200

func (s *subscriber) Renew(ctx context.Context, claims []*messagequeue.Claim) ([]*messagequeue.Claim, error) {
	var lost []*messagequeue.Claim
	for batch := range slices.Chunk(claims, renewBatch) {
		gone, err := s.renew(ctx, batch)
		if err != nil {
			return lost, err
		}
		lost = append(lost, gone...)
	}
	return lost, nil
}

// renew extends the leases with one statement, and returns the claims that are lost.
//
// It passes over a lane that a publisher has locked, so that one slow transaction does
// not hold up the other leases. Nobody can claim that lane while it is locked.
func (s *subscriber) renew(ctx context.Context, claims []*messagequeue.Claim) ([]*messagequeue.Claim, error) {
	update, args := s.renewal(claims)
	result, err := s.db.ExecUnsynced(ctx, update, args...)
	if err != nil {
		return nil, err
	}
	if renewed, err := result.RowsAffected(); err != nil || renewed == int64(len(claims)) {
		return nil, err
	}
	held, err := database.Select(ctx, s.db, database.Column[int64], "SELECT token FROM mq_lanes WHERE topic = ? AND "+hasTokenOf(claims), s.Topic)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(claims), func(c *messagequeue.Claim) bool { return slices.Contains(held, c.Token) }), nil
}

// renewal returns the UPDATE that extends the claims' leases, and its arguments.
func (s *subscriber) renewal(claims []*messagequeue.Claim) (string, []any) {
	stillHeld, args := " WHERE topic = ? AND "+hasTokenOf(claims), []any{s.Topic}
	if s.db.Dialect() == database.SQLite {
		return "UPDATE mq_lanes SET " + s.fullLease() + stillHeld, args
	}
	// Naming the lanes keeps MySQL from locking the topic's others as it searches.
	const oneLane = "(part = ? AND lane_key = ?)"
	stillHeld += " AND (" + oneLane + strings.Repeat(" OR "+oneLane, len(claims)-1) + ")"
	for _, c := range claims {
		args = append(args, c.Partition, c.Key)
	}
	// Only a SELECT can skip locked rows. The LIMIT keeps the server from merging the
	// SELECT into the UPDATE.
	table := "mq_lanes l" + s.db.UseIndex("PRIMARY")
	return "UPDATE (SELECT topic, part, lane_key FROM " + table + stillHeld + " LIMIT " + strconv.Itoa(len(claims)) + s.db.SkipLocked() +
		") held STRAIGHT_JOIN " + table + " ON l.topic = held.topic AND l.part = held.part AND l.lane_key = held.lane_key SET " + s.fullLease(), args
}

// hasTokenOf is an SQL condition on a lane that one of the claims holds.
func hasTokenOf(claims []*messagequeue.Claim) string {
	tokens := make([]string, len(claims))
	for i, c := range claims {
		tokens[i] = strconv.FormatInt(c.Token, 10)
	}
	return "token IN (" + strings.Join(tokens, ", ") + ")"
}
