package storage

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Actions is the record of who did what.
type Actions interface {
	// AddAction records an action, and removes those that are [entity.KeepActions] older. It needs no lock.
	AddAction(ctx context.Context, a entity.Action) error
	// Actions lists the actions that match, newest first.
	Actions(ctx context.Context, q ActionQuery) ([]entity.Action, error)
}

// An ActionQuery selects up to Limit actions.
type ActionQuery struct {
	// Queues, unless it is empty, are the only queues to list.
	Queues []string
	// Before, unless it is 0, leaves out the actions with that number or a higher one.
	Before int64
	Limit  int
}

// Sessions holds the sessions of people who have signed in. It may return one that has expired.
type Sessions interface {
	// AddSession stores a session, and removes those that had expired when it was created.
	// If another has its digest, the error is [entity.ErrInvalid].
	AddSession(ctx context.Context, s entity.Session) error
	Session(ctx context.Context, digest string) (entity.Session, error)
	// Sessions lists them all, those that expire first at the front.
	Sessions(ctx context.Context) ([]entity.Session, error)
	DeleteSession(ctx context.Context, digest string) error
}
