// Package changeprovider is the seam that turns what a user names into a pinned
// change.
package changeprovider

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// A Provider knows the changes of one queue's repository.
type Provider interface {
	// Resolve pins each name, which may already be a pinned URI. A name that is
	// malformed, absent or of another repository gives [entity.ErrInvalid] or
	// [entity.ErrNotFound]; a remote that cannot be reached gives an outage.
	//
	// A change comes after any that it cannot land without. Its own Name resolves
	// to it again, at whatever head it has by then.
	Resolve(ctx context.Context, names []string) ([]entity.Change, error)
}

// Capabilities say what a provider brings besides its changes. It declares them with the method
//
//	Capabilities() changeprovider.Capabilities
//
// and a wrapper passes them on by returning [CapabilitiesOf] the provider that it wraps. If
// a wrapper forgets, the changes that need review are refused: see [validator.RequireReview].
type Capabilities struct {
	// Forge is where the provider's pull requests live. The queue then holds them to its
	// rules, follows their stacks, obeys their labels and comments, and reports to them.
	Forge forge.Forge
	// Validators are asked about every request of the queue.
	Validators validator.All
	// ChecksHeads says that the Validators notice when a change gets a new head. Otherwise
	// the queue finds that out by resolving each name again.
	ChecksHeads bool
}

// CapabilitiesOf returns what a provider declares. Being a [forge.Forge] counts as declaring that.
func CapabilitiesOf(p Provider) (c Capabilities) {
	if declares, ok := p.(interface{ Capabilities() Capabilities }); ok {
		c = declares.Capabilities()
	}
	if site, ok := p.(forge.Forge); ok {
		c.Forge = site
	}
	return c
}

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [Provider].
type Factory = extension.Factory[Provider]
