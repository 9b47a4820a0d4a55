package storage

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Restore is a time that a queue's state was put back to a backup.
type Restore struct {
	At time.Time `json:"at"`
	// The commits of trunk after From, up to and including To, are the gap. They came after
	// the last landing on record, and what the queue knew of them was lost.
	From entity.SHA `json:"from,omitempty"`
	To   entity.SHA `json:"to,omitempty"`
	// LastPush is the number of the last push before the restore.
	LastPush int64 `json:"last_push,omitempty"`
	// Floor is a number that all later requests and builds are above, and no lost one was.
	Floor int64 `json:"floor"`
}

// LastRestore returns the latest of q.Restores, or the zero value.
func (q Queue) LastRestore() Restore {
	if len(q.Restores) == 0 {
		return Restore{}
	}
	return q.Restores[len(q.Restores)-1]
}

// Tickets records each value that a queue gives its ticket, before it is pushed. A value on
// the remote that is not on record shows that the database has missed some of the queue's work.
type Tickets interface {
	// AddTicket ignores a repeat.
	AddTicket(ctx context.Context, queue string, ticket entity.SHA) error
	HasTicket(ctx context.Context, queue string, ticket entity.SHA) (bool, error)
}
