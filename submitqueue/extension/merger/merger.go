// Package merger is the seam through which runway writes to a repository.
package merger

import (
	"context"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
)

// A Merger makes every write to one repository. A remote that cannot be reached is an
// outage, and one that refuses a push for good gives a [*Refusal].
type Merger interface {
	Combiner
	Lander
	Publisher
}

// A Combiner makes commits, and pushes nothing.
type Combiner interface {
	// Combine applies requests to a base. The same recipe gives the same commits in any
	// process at any time. A request that cannot be applied gives an [*Obstacle].
	Combine(ctx context.Context, recipe Recipe) ([]Applied, error)
}

// A LocalCombiner makes its commits in the git cache that this process's builds are
// checked out from, so those builds need no candidate branch on the remote.
type LocalCombiner interface {
	Combiner
	// Has reports whether a commit is known to be in that cache.
	Has(commit entity.SHA) bool
}

// A Lander moves trunk.
type Lander interface {
	// Observe asks the remote where trunk and the ticket are now.
	Observe(ctx context.Context) (Remote, error)
	// Contains reports whether commit is tip or an ancestor of it.
	Contains(ctx context.Context, tip, commit entity.SHA) (bool, error)
	// Land moves trunk to commit and the ticket to a value that it never had, both
	// or neither, provided that both are still as observed. After [ErrStale] or a
	// [*Refusal] this push did not happen and never will. After any other error it
	// may have happened, or may yet.
	Land(ctx context.Context, observed Remote, commit entity.SHA) error
	// Fence moves the ticket, so that no Land with an earlier observation can
	// succeed once it returns.
	Fence(ctx context.Context) error
}

// A TicketReader is a [Lander] that can say what a value of the ticket stands for.
type TicketReader interface {
	ReadTicket(ctx context.Context, id entity.SHA) (Ticket, error)
}

// A Ticket is what one value of the ticket says.
type Ticket struct {
	// Date is set on a ticket of the first release, which was a commit that said nothing else.
	Date time.Time
	// Highest is the highest number of a request or build that was known to have been used.
	// It is 0 if no database recorded the ticket.
	Highest int64
}

// A Publisher keeps the candidate branches, from which an outside CI fetches what it builds.
type Publisher interface {
	// Candidate returns the commit that a build of tip is to test: tip itself, or
	// a stand-in with the same tree. It gives the same answer each time.
	Candidate(ctx context.Context, build entity.BuildID, base, tip entity.SHA) (entity.SHA, error)
	// Publish points a candidate branch at commit.
	Publish(ctx context.Context, branch string, commit entity.SHA) error
	// Branches lists the remote's branches whose names start with prefix.
	Branches(ctx context.Context, prefix string) ([]string, error)
	// Remove deletes candidate branches, as many of them as it can.
	Remove(ctx context.Context, branches []string) error
}

// A StandInMaker is a [Merger] that can make a stand-in when a build's order asks for
// one and Candidate has given none. With any other merger, such a build ends in an error.
type StandInMaker interface {
	// StandIn returns a new commit on base with tip's tree, the same one each time.
	StandIn(ctx context.Context, build entity.BuildID, base, tip entity.SHA) (entity.SHA, error)
}

// Remote holds the values that trunk and the ticket must still have for a push to succeed.
type Remote struct {
	Trunk entity.SHA
	// Ticket is empty before the queue's first push.
	Ticket entity.SHA
}

// A Recipe is a base and the requests to apply to it, in order.
type Recipe struct {
	Base     entity.SHA
	Requests []entity.Submission
	Ledger   Ledger
	// ListCommits, if it is above 0, asks for a description of each request's commits that
	// lists up to that many. A combiner may leave it out.
	ListCommits int
}

// A Ledger says what earlier pushes made of the commits that were submitted. It also has
// the entries of pushes that failed, so one counts only if the recipe's base contains it.
type Ledger interface {
	// CopiesOf returns the entries whose Source is one of these submitted commits.
	CopiesOf(ctx context.Context, sources []entity.SHA) ([]entity.Copy, error)
	// CopiesIn returns the entries whose Landed is one of these commits of trunk.
	CopiesIn(ctx context.Context, landed []entity.SHA) ([]entity.Copy, error)
}

// Applied is the result of one request of a recipe.
type Applied struct {
	// Tip and Tree are the state of the branch with the request applied.
	Tip, Tree entity.SHA
	// Last is the request's last commit on the branch. It is Tip, unless the
	// request was there already.
	Last entity.SHA
	// Copies has an entry for each of the request's commits that was not there
	// already, itself or as a copy. One that turned out to change nothing is tied
	// to the commit that it would have followed.
	Copies []entity.Copy
	// Described has the same commits, if the recipe asked for that.
	Described *entity.CommitList
}

// ErrStale says that trunk or the ticket was not where it had been observed.
var ErrStale = errors.New("the remote has moved since it was observed")

// A Refusal says that the remote refused a push, and would refuse it again.
type Refusal struct {
	// Words is what the remote said, on one line.
	Words string
	// Doubtful is set if a temporary fault could have produced the same message.
	Doubtful bool
}

func (r *Refusal) Error() string { return "the remote refused the push: " + r.Words }

// An Obstacle is a request that cannot be applied: rejected for a conflict or
// for being past a limit, or cancelled because its commits are gone.
type Obstacle struct {
	entity.Fault
	// Commits lists those of the request that the base lacks, if they are known.
	Commits []entity.SHA
	// Described has those of them that have not landed as copies, if the recipe asked for that.
	Described *entity.CommitList
}

func (o *Obstacle) Error() string { return o.Reason }

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [Merger].
type Factory = extension.Factory[Merger]
