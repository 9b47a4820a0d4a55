package storage

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Gateway is the request log: every request that was accepted, and each change
// of its status.
type Gateway interface {
	PullRecords
	Quarantines
	Actions
	Sessions

	// Lock holds the queue's log until the transaction ends.
	Lock(ctx context.Context, queue string) (Log, error)
	// Accept adds a request, with its first event.
	Accept(ctx context.Context, r entity.Request) error
	// Record updates a request and adds an event, and reports whether it did: progress
	// that is no newer than the last is ignored. Unless the request is unknown, it takes
	// the queue's lock.
	Record(ctx context.Context, id entity.RequestID, p entity.Progress) (moved bool, _ error)
	// Reprioritize sets a request's priority, and whether it is a hotfix. It needs the queue's lock.
	Reprioritize(ctx context.Context, id entity.RequestID, priority int32, hotfix bool) error
	// PruneRequests removes the requests through that number, which have all ended,
	// with their events and receipts. It needs no lock.
	PruneRequests(ctx context.Context, queue string, through int64) error

	Request(ctx context.Context, id entity.RequestID) (entity.Request, error)
	// Requests lists the queue's active requests, or all of them.
	Requests(ctx context.Context, queue string, all bool, page Page) ([]entity.Request, error)
	// Position counts the active requests up to and including id, and all of them.
	Position(ctx context.Context, id entity.RequestID) (position, active int, err error)
	// ActiveWith lists the active requests that have the change, oldest first.
	ActiveWith(ctx context.Context, queue string, change entity.Change) ([]entity.Request, error)

	// Search lists the queue's requests that match, newest first unless the query says otherwise.
	Search(ctx context.Context, queue string, q Query) ([]entity.Request, error)
	// JustEnded lists the requests that ended last, the latest first.
	JustEnded(ctx context.Context, queue string, limit int) ([]entity.Request, error)
	// Landings sums up the requests that landed in each period.
	Landings(ctx context.Context, queue string, periods Periods) ([]Landings, error)
	RequestStats(ctx context.Context, queue string, span Span) (RequestStats, error)
	// PrunedUntil returns the time from which on every request and build of the queue is
	// kept. It is zero if none has been pruned.
	PrunedUntil(ctx context.Context, queue string) (time.Time, error)

	// SaveReceipt keeps the answer to a call that had an idempotency key.
	SaveReceipt(ctx context.Context, queue, key string, r Receipt) error
	Receipt(ctx context.Context, queue, key string) (Receipt, error)

	// Events lists the events of a request, or of its whole queue if its number is 0.
	Events(ctx context.Context, of entity.RequestID, page Page) ([]entity.Event, error)
	// AwaitEvents is Events, but waits until there is one.
	AwaitEvents(ctx context.Context, of entity.RequestID, page Page) ([]entity.Event, error)
	// LastEvent returns the sequence number of the queue's newest event, or 0.
	LastEvent(ctx context.Context, queue string) (int64, error)
}

// Log is the state of a queue's request log, as [Gateway.Lock] found it.
type Log struct {
	// Now is on the database's clock.
	Now time.Time
	// Active counts the requests that have not ended.
	Active int
}

// A Receipt ties an idempotency key to what it was used for.
type Receipt struct {
	// Digest is a hash of the arguments of the call.
	Digest  string
	Request int64
}
