package merger

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A PullRepo does the work in git that landing a forge's pull requests adds to a [Merger]'s.
type PullRepo interface {
	// Heads asks the remote where some branches and the ticket are now.
	Heads(ctx context.Context, branches ...string) (Heads, error)
	// MoveHeads makes the moves and renews the ticket, all or none, provided that each branch
	// is at its From and the ticket is as given. It returns the new ticket. Its errors are
	// those of [Lander.Land], and like that it cannot succeed once the ticket has moved.
	MoveHeads(ctx context.Context, ticket entity.SHA, moves ...BranchMove) (entity.SHA, error)
	// MoveBranch makes one move in the same way, but takes no notice of the ticket.
	MoveBranch(ctx context.Context, move BranchMove) error

	// ForgeTree returns the tree that a forge, which has no ledger, makes by applying a change
	// to base. pending lists the change's commits that have yet to land. The tree is empty if
	// the forge would find a conflict.
	ForgeTree(ctx context.Context, base, head entity.SHA, strategy entity.Strategy, pending []entity.SHA) (entity.SHA, error)
	// Message returns a commit's message.
	Message(ctx context.Context, commit entity.SHA) (string, error)
}

// Heads is where some branches and the ticket were at one moment.
type Heads struct {
	// Of lacks the branches that do not exist.
	Of     map[string]entity.SHA
	Ticket entity.SHA
}

// A BranchMove takes a branch from one commit to another. With no From it creates the branch,
// and with no To it deletes it.
type BranchMove struct {
	Branch   string
	From, To entity.SHA
}
