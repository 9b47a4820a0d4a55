// Package mysql wraps [sqlstore] to time its transactions and log the slow ones. That is
// most useful on a shared MySQL server, but it works on any database that sqlstore does.
package mysql

import (
	"context"
	"time"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

// slow is long for a transaction, since each one holds its queue's lock.
const slow = time.Second

// Store is a storage.Storage and a counter.Counter.
type Store struct {
	*sqlstore.Store
	logger *zap.SugaredLogger
	times  tally.Timer
}

// New returns the storage in db. It reports the time of each transaction as
// storage_transaction_seconds, and logs one that takes over a second.
func New(db *database.DB, logger *zap.SugaredLogger, scope tally.Scope) *Store {
	if logger == nil {
		logger = zap.NewNop().Sugar()
	}
	if scope == nil {
		scope = tally.NoopScope
	}
	return &Store{sqlstore.New(db), logger, scope.Timer("storage_transaction_seconds")}
}

// InTx calls fn in a transaction.
func (s *Store) InTx(ctx context.Context, fn func(context.Context) error) error {
	start := time.Now()
	err := s.Store.InTx(ctx, fn)
	took := time.Since(start)
	if s.times.Record(took); took > slow {
		s.logger.Warnw("a transaction was slow", "took", took, "error", err)
	}
	return err
}
