package sqlqueue

import "context"

// DropWakeUps leaves the poll as the only way to learn of a message.
func DropWakeUps(q *Queues) {
	q.wake = func(string) {}
}

// DropPolls leaves wake-ups as the only way to learn of a message.
func DropPolls(q *Queues) {
	q.poller.query = func(context.Context, []*subscriber) ([]dueSubpartition, error) { return nil, nil }
}

// Poll polls once, even after [DropPolls].
func Poll(ctx context.Context, q *Queues) {
	(&poller{query: q.dueSubpartitions, subscribers: q.poller.subscribers}).poll(ctx)
}
