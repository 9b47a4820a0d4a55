package sqlqueue

import "context"

// CheckSchema fails unless the queue's tables are up to date. It only reads.
func (q *Queues) CheckSchema(ctx context.Context) error { return q.Database().CheckSchema(ctx, Schema) }
