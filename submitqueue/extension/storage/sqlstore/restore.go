package sqlstore

import (
	"context"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// QueueNames lists the queues of which any service has state.
func (s *Store) QueueNames(ctx context.Context) ([]string, error) {
	return database.Select(ctx, s.db, database.Column[string],
		`SELECT queue FROM gateway_queues UNION SELECT queue FROM orchestrator_queues UNION SELECT queue FROM stovepipe_trunks ORDER BY queue`)
}

// LastPush returns the last push that landed, or the zero value.
func (s *Store) LastPush(ctx context.Context, queue string) (entity.Push, error) {
	return orZero(selectDoc[entity.Push](ctx, s.tables, `SELECT doc FROM orchestrator_pushes WHERE queue = ? ORDER BY number DESC LIMIT 1`, queue))
}

// HighestCount returns the highest number that any counter has given out.
func (s *Store) HighestCount(ctx context.Context) (highest int64, _ error) {
	err := s.db.QueryRow(ctx, `SELECT COALESCE(MAX(number), 0) FROM counters`).Scan(&highest)
	return highest, err
}

// EndSessions signs everybody out.
func (s *Store) EndSessions(ctx context.Context) error {
	return s.exec(ctx, `DELETE FROM gateway_sessions`)
}

// eventsPerRequest is far more than a request has on average.
const eventsPerRequest = 100

// SkipNumbers has the queue's next request numbered above floor. Its events skip ahead too,
// or a client that waits for those after the last that it saw would miss the next ones.
// The gateway's log of the queue must be locked.
func (s *Store) SkipNumbers(ctx context.Context, queue string, floor int64) error {
	if err := s.exec(ctx, `REPLACE INTO counters (name, number) VALUES (?, ?)`, queue, floor); err != nil {
		return err
	}
	return s.exec(ctx, `UPDATE gateway_queues SET last_event = last_event + ? WHERE queue = ?`, floor*eventsPerRequest, queue)
}
