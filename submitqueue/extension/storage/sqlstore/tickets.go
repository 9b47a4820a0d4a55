package sqlstore

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// AddTicket implements storage.Tickets.
func (s *Store) AddTicket(ctx context.Context, queue string, ticket entity.SHA) error {
	return s.exec(ctx, `INSERT INTO runway_tickets (queue, ticket) VALUES (?, ?) `+s.db.Upsert([]string{"queue", "ticket"}, "ticket = ticket"), queue, string(ticket))
}

// HasTicket implements storage.Tickets.
func (s *Store) HasTicket(ctx context.Context, queue string, ticket entity.SHA) (has bool, _ error) {
	err := s.db.QueryRow(ctx, `SELECT COUNT(*) > 0 FROM runway_tickets WHERE queue = ? AND ticket = ?`, queue, string(ticket)).Scan(&has)
	return has, err
}
