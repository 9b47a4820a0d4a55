package storage

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Runway stores runway's attempts to push, and the ledger. The ledger has an [entity.Copy]
// for each submitted commit, which names the commit that runway made of it for trunk.
type Runway interface {
	// LockPush locks the record of a push until the transaction ends, and returns it.
	// A push that has no record yet gives an empty one.
	LockPush(ctx context.Context, queue string, push int64) (PushRecord, error)
	SavePush(ctx context.Context, queue string, push int64, record PushRecord) error

	// AddCopies adds to the ledger, before the commits are pushed. Repeats are ignored.
	AddCopies(ctx context.Context, queue string, copies []entity.Copy) error
	// CopiesOf returns the ledger's entries whose Source is one of these submitted commits.
	CopiesOf(ctx context.Context, queue string, sources []entity.SHA) ([]entity.Copy, error)
	// CopiesIn returns the ledger's entries whose Landed is one of these commits of trunk.
	CopiesIn(ctx context.Context, queue string, landed []entity.SHA) ([]entity.Copy, error)
}

// A PushRecord is what runway knows of its attempts at one push.
type PushRecord struct {
	// Requests is what the attempts have tried to land. It is written before the
	// first of them, so that git can be asked afterwards whether one succeeded.
	Requests []PushedRequest `json:"requests,omitempty"`
	// InDoubt counts the attempts that began and are not known to have failed.
	InDoubt int `json:"in_doubt,omitempty"`
	// Closed, if set, forbids further attempts.
	Closed *CloseReason `json:"closed,omitempty"`
	// Reported is set once the orchestrator has been sent the result.
	Reported bool `json:"reported,omitempty"`
	// Edits are written before the first of them is made, and undone unless the push lands.
	Edits []PullEdit `json:"edits,omitempty"`
	// Merge is set if the attempts are calls to the forge.
	Merge ForgeMerge `json:"merge,omitzero"`
}

// NeedsRemote reports whether the attempts may have changed something there.
func (r PushRecord) NeedsRemote() bool { return r.InDoubt > 0 || r.Edits != nil || r.Merge.Cleared }

// A PullEdit is what runway changes in a pull request, so that a push shows it as merged.
type PullEdit struct {
	Pull int64 `json:"pull"`
	// Branch, if set, is moved From the submitted head To the commit that lands.
	Branch string     `json:"branch,omitempty"`
	From   entity.SHA `json:"from,omitempty"`
	To     entity.SHA `json:"to,omitempty"`
	// Base is set if the pull request is retargeted to trunk. It is the base to go back to.
	Base string `json:"base,omitempty"`
}

// A ForgeMerge is a pull request that runway asks the forge to merge.
type ForgeMerge struct {
	Pull int64      `json:"pull"`
	Head entity.SHA `json:"head"`
	// Cleared is set while the queue's status on Head may be green.
	Cleared bool `json:"cleared,omitempty"`
	// CalledAt is when the latest call began.
	CalledAt time.Time `json:"called_at,omitzero"`
}

// A PushedRequest is one request of a push, with the commits that runway made for it.
type PushedRequest struct {
	Request int64 `json:"request"`
	// Tip is trunk's head once the request is applied.
	Tip entity.SHA `json:"tip"`
	// Last is the request's last commit on trunk. It differs from Tip only if trunk had
	// the request's commits already.
	Last entity.SHA `json:"last"`
}

// A CloseReason says why runway gave up on a push. The zero value means that trunk had moved.
type CloseReason struct {
	Fault *entity.Fault `json:"fault,omitempty"`
	// Unverified means that the result was not the tree that had been built, or that
	// the config has changed since.
	Unverified bool `json:"unverified,omitempty"`
}
