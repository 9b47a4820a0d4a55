package storage

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Runway holds what runway has tried to push.
type Runway interface {
	// LockMerge holds the record of a push until the transaction ends. It is zero
	// at first.
	LockMerge(ctx context.Context, queue string, push int64) (Merge, error)
	SaveMerge(ctx context.Context, queue string, push int64, m Merge) error

	// AddCopies records copies before they are pushed. Repeats are ignored.
	AddCopies(ctx context.Context, queue string, copies []entity.Copy) error
	// CopiesOf returns the copies made of these submitted commits.
	CopiesOf(ctx context.Context, queue string, sources []entity.SHA) ([]entity.Copy, error)
	// CopiesIn returns the copies that these trunk commits carry.
	CopiesIn(ctx context.Context, queue string, landed []entity.SHA) ([]entity.Copy, error)
}

// Merge is runway's record of one push.
type Merge struct {
	// Requests is what the attempts have tried to land. It is written before the
	// first of them, so that git can be asked afterwards whether one succeeded.
	Requests []Merged `json:"requests,omitempty"`
	// InDoubt counts the attempts that began and are not known to have failed.
	InDoubt int `json:"in_doubt,omitempty"`
	// Closed forbids further attempts, and says why.
	Closed *Closure `json:"closed,omitempty"`
	// Reported is set once the orchestrator has been sent the result.
	Reported bool `json:"reported,omitempty"`
}

// Merged is where a request stands in a push.
type Merged struct {
	Request int64 `json:"request"`
	// Tip is trunk with the request applied, and Last is its last commit there.
	Tip  entity.SHA `json:"tip"`
	Last entity.SHA `json:"last"`
}

// A Closure says why runway gave up on a push. The zero value means that trunk had moved.
type Closure struct {
	Fault *entity.Fault `json:"fault,omitempty"`
	// Unverified means that the result was not the tree that had been built, or that
	// the config has changed since.
	Unverified bool `json:"unverified,omitempty"`
}
