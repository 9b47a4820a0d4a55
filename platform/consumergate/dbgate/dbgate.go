// Package dbgate keeps consumer gates in the message queue's database, where
// they hold for a whole fleet and outlive it.
//
// The tables belong to sqlqueue's schema, because it is sqlqueue's claim that
// obeys them. A blocked subpartition is never claimed, so nobody could keep a record
// of it: what is parked is worked out from the gates and the subpartitions on demand.
package dbgate

import (
	"context"
	"database/sql"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/database"
)

// New returns the gates in db, which must have sqlqueue's schema.
func New(db *database.DB) consumergate.Backend { return gate{db} }

type gate struct{ db *database.DB }

var _ consumergate.InClaim = gate{}

func (gate) Name() string                                            { return "db" }
func (gate) Enter(context.Context, consumergate.Entry) (bool, error) { return true, nil }
func (gate) Leave(context.Context, consumergate.Entry) error         { return nil }
func (g gate) Database() *database.DB                                { return g.db }

func (g gate) Close(ctx context.Context, c consumergate.Closure) error {
	if err := c.Validate(); err != nil {
		return err
	}
	now := g.db.NowMicros()
	_, err := g.db.Exec(ctx,
		"INSERT INTO consumer_gates (consumer_group, part, reason, created_by, created_at) VALUES (?, ?, ?, ?, "+now+")"+
			g.db.Upsert([]string{"consumer_group", "part"}, "reason = ?, created_by = ?, created_at = "+now),
		c.Group, c.Partition, c.Reason, c.CreatedBy, c.Reason, c.CreatedBy)
	return err
}

func (g gate) Open(ctx context.Context, group, partition string) error {
	_, err := g.db.Exec(ctx, "DELETE FROM consumer_gates WHERE consumer_group = ? AND part = ?", group, partition)
	return err
}

func (g gate) Gates(ctx context.Context) ([]consumergate.Closure, error) {
	return database.Select(ctx, g.db, func(rows *sql.Rows) (consumergate.Closure, error) {
		var c consumergate.Closure
		var createdAt int64
		err := rows.Scan(&c.Group, &c.Partition, &c.Reason, &c.CreatedBy, &createdAt)
		c.CreatedAt = time.UnixMicro(createdAt).UTC()
		return c, err
	}, "SELECT consumer_group, part, reason, created_by, created_at FROM consumer_gates ORDER BY consumer_group, part")
}

// Parked lists the next message of each subpartition that only a gate keeps from being
// claimed. It has been parked since it fell due or the gate closed, whichever
// was later.
func (g gate) Parked(ctx context.Context) ([]consumergate.Entry, error) {
	return database.Select(ctx, g.db, func(rows *sql.Rows) (consumergate.Entry, error) {
		var e consumergate.Entry
		var dueAt, closedAt int64
		err := rows.Scan(&e.Group, &e.Topic, &e.Partition, &e.Key, &e.MessageID, &e.Payload, &dueAt, &closedAt)
		e.ParkedAt = time.UnixMicro(max(dueAt, closedAt)).UTC()
		return e, err
	}, `SELECT b.consumer_group, m.topic, m.part, m.lane_key, m.id, m.payload, b.due_at, b.closed_at
		FROM mq_messages m JOIN (
			SELECT t.consumer_group, l.due_at, MIN(g.created_at) AS closed_at, (
				SELECT CASE WHEN t.coalesces = 1 THEN MAX(id) ELSE MIN(id) END FROM mq_messages
				WHERE topic = l.topic AND part = l.part AND lane_key = l.lane_key
			) AS next_id
			FROM consumer_gates g
			JOIN consumer_topics t ON t.consumer_group = g.consumer_group
			JOIN mq_lanes l ON l.topic = t.topic AND (g.part = '' OR g.part = l.part)
			WHERE l.due_at <= `+g.db.NowMicros()+`
			GROUP BY t.consumer_group, t.coalesces, l.topic, l.part, l.lane_key, l.due_at
		) b ON b.next_id = m.id
		ORDER BY b.consumer_group, m.topic, m.id`)
}
