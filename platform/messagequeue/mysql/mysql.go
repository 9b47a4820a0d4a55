// Package mysql wraps [sqlqueue] to count the messages that are published and log replays.
// That is most useful on a shared MySQL server, but it works on any database that sqlqueue does.
package mysql

import (
	"context"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

// Queues is a [messagequeue.Stores].
type Queues struct {
	*sqlqueue.Queues
	logger *zap.SugaredLogger
	scope  tally.Scope
}

// New returns the queues in db. It counts the messages of each topic as
// messages_appended_total, rolled back or not, and logs each replayed dead letter.
func New(db *database.DB, logger *zap.SugaredLogger, scope tally.Scope, opts ...sqlqueue.Option) *Queues {
	if logger == nil {
		logger = zap.NewNop().Sugar()
	}
	if scope == nil {
		scope = tally.NoopScope
	}
	return &Queues{sqlqueue.New(db, opts...), logger, scope}
}

// Append implements [messagequeue.Stores].
func (q *Queues) Append(ctx context.Context, messages ...messagequeue.Message) error {
	if err := q.Queues.Append(ctx, messages...); err != nil {
		return err
	}
	for _, m := range messages {
		q.scope.Tagged(map[string]string{"topic": m.Topic}).Counter("messages_appended_total").Inc(1)
	}
	return nil
}

// Replay implements [messagequeue.Stores].
func (q *Queues) Replay(ctx context.Context, id int64) error {
	if err := q.Queues.Replay(ctx, id); err != nil {
		return err
	}
	q.logger.Infow("replayed a dead letter", "id", id)
	return nil
}
