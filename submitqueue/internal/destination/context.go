// Package destination keeps work on the repository and the branch that it is for.
//
// A service names the destination in the context of a call, and package gitrepo holds
// the call to it. A context passes through any wrapper around a seam.
package destination

import (
	"context"
	"fmt"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Binding is the destination that a call is for.
type Binding struct {
	entity.Destination
	// Past is set if the queue may since have moved to another branch.
	Past bool
}

type bindingKey struct{}

// Expect makes a call that reads or moves trunk fail with a [*MismatchError], unless
// trunk is d.
func Expect(ctx context.Context, d entity.Destination) context.Context {
	return context.WithValue(ctx, bindingKey{}, Binding{Destination: d})
}

// Revisit makes a call take d's branch for trunk, for as long as that branch exists.
// The repository must still be the one that d names.
func Revisit(ctx context.Context, d entity.Destination) context.Context {
	return context.WithValue(ctx, bindingKey{}, Binding{Destination: d, Past: true})
}

// Of returns the binding of a call, which is zero if it has none.
func Of(ctx context.Context) Binding {
	b, _ := ctx.Value(bindingKey{}).(Binding)
	return b
}

// Check returns a [*MismatchError] if the call may not go on with a queue that lands on actual.
func (b Binding) Check(actual entity.Destination) error {
	wanted := b.Destination
	if b.Past {
		wanted.Branch = ""
	}
	if wanted.Contradicts(actual) {
		return &MismatchError{Submitted: b.Destination, Actual: actual}
	}
	return nil
}

// A MismatchError says that a queue does not land where a request was submitted to.
type MismatchError struct {
	Submitted, Actual entity.Destination
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("it was submitted for %s, and the queue now lands on %s; to land it there, submit it again with sq land", e.Submitted, e.Actual)
}
