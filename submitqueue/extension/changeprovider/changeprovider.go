// Package changeprovider is the seam that turns what a user names into a pinned
// change.
package changeprovider

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
)

// A Provider knows the changes of one queue's repository.
type Provider interface {
	// Resolve pins each name, which may already be a pinned URI. A name that is
	// malformed, absent or of another repository gives [entity.ErrInvalid] or
	// [entity.ErrNotFound]; a remote that cannot be reached gives an outage.
	//
	// A change comes after any that it cannot land without. Its own Name resolves
	// to it again, at whatever head it has by then.
	//
	// When a queue is wired, Resolve is called with no names and a context that has ended.
	// A forge answers that call with [extension.Declare], so a wrapper should pass it on.
	Resolve(ctx context.Context, names []string) ([]entity.Change, error)
}

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [Provider].
type Factory = extension.Factory[Provider]
