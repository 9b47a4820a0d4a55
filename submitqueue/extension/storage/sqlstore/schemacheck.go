package sqlstore

import (
	"context"

	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

// CheckSchema fails unless the tables of the stores and of their outbox are up to date.
func (s *Store) CheckSchema(ctx context.Context) error {
	return s.db.CheckSchema(ctx, Schema, sqlqueue.Schema)
}
