// Package forge is the seam to the site where a repository's pull requests live.
//
// A [Forge] only translates. What an order means, when to write and what may land
// are decided once, by the gateway and the validators, for every forge.
package forge

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
)

// A Forge is one repository on such a site. A site that is down or that refuses to
// answer gives an outage. Every write is safe to repeat.
type Forge interface {
	// Parse reads a pull request's number, URL or pinned URI. It returns 0 for a name
	// of another kind, and [entity.ErrInvalid] for one of another repository.
	Parse(name string) (number int64, pinned entity.SHA, err error)
	// Change pins a pull request to a commit.
	Change(number int64, head entity.SHA) entity.Change

	// Pull returns a pull request as it is now, or [entity.ErrNotFound].
	Pull(ctx context.Context, number int64) (Pull, error)
	// Pulls lists pull requests, the most recently updated first.
	Pulls(ctx context.Context, filter Filter) iter.Seq2[Pull, error]
	// Rules returns what the repository demands of changes to a branch. If some rules cannot
	// be read, it returns an error and not the rest.
	Rules(ctx context.Context, branch string) (Rules, error)
	// Standings returns the standing of each pull request, by its number. It may leave out
	// what the rules do not ask about, but never the reviews. Every poll calls it with all
	// the pull requests that are waiting, so it should make as few calls as the forge allows.
	Standings(ctx context.Context, rules Rules, pulls []Pull) (map[int64]Standing, error)
	// Access says what a user may do in the repository.
	Access(ctx context.Context, user string) (Access, error)

	// Orders lists the orders given at or after since, oldest first.
	Orders(ctx context.Context, since time.Time) ([]Order, error)
	// Notice reports whether a webhook's delivery is a reason to look for orders now.
	// One that the forge did not sign gives [ErrUnsigned].
	Notice(header http.Header, body []byte) (bool, error)

	// Comment puts the status in the pull request's one comment, and returns its id.
	// Given no id, or one that is gone, it looks for the comment before it makes one.
	Comment(ctx context.Context, number, id int64, status PullStatus) (int64, error)
	// SetStatus sets a commit status on status.Head, with a link to that comment.
	SetStatus(ctx context.Context, number, comment int64, status PullStatus) error
	// Release removes the label that asks to land, so that a user can add it again.
	Release(ctx context.Context, number int64) error
	// Close closes a pull request.
	Close(ctx context.Context, number int64) error
}

// ErrUnsigned means that a delivery has no signature, or the wrong one.
var ErrUnsigned = errors.New("the delivery is not signed with the webhook's secret")

// A Pull is a pull request at one moment.
type Pull struct {
	Number int64
	Head   entity.SHA
	// Branch is the branch that holds Head. It is empty if that is in a fork.
	Branch      string
	Base        string
	Open, Draft bool
	// UpdatedAt is on the forge's clock. A push moves it, among other things, unless it has moved
	// within the last minute.
	UpdatedAt time.Time

	Title, Description string
	// MergedAs is set once the pull request has merged, to the last commit that this put on
	// Base. Head is then the head that was merged.
	MergedAs entity.SHA
	// LaterHead is set if the pull request has merged, and its branch is no longer at Head. Only a
	// forge that has [Merging].MarkMerged need tell.
	LaterHead entity.SHA
}

// A Filter narrows a list of pull requests.
type Filter struct {
	OpenOnly bool
	// Branch, if set, is the [Pull.Branch] to look for.
	Branch string
	// Base, if set, is the [Pull.Base] to look for. A forge may ignore it.
	Base string
}

// Access is what a user may do.
type Access int

// The kinds of access.
const (
	// ReadOnly also covers users who have no access at all.
	ReadOnly Access = iota
	Write
	// Foreign means that the name is not one of this forge's users, but for example
	// that of one of the queue's own tokens.
	Foreign
)

// An Order is a label or a comment by which a user asks to land a pull request, or to cancel.
type Order struct {
	// ID is the same each time that the order is listed.
	ID   string
	Pull int64
	By   string
	// At is on the forge's clock.
	At time.Time
	// Cancel is set if the order is to cancel, and not to land.
	Cancel bool
	// Try is set if the order is to build the pull request on trunk, and not to land it.
	Try bool
	// Words is what follows the command on a comment's first line, in lower case.
	Words string
	// Overtaken is set if the pull request was force-pushed or given another base after the
	// order. Comparing heads cannot show that, since the author can put the old head back.
	Overtaken bool
	// Edited is set for a comment that was changed after it was written. Other users can do
	// that, so the order may not be its author's.
	Edited bool
}

// A PullStatus is what the queue shows on a pull request: the state of its request, or
// why an order was refused.
type PullStatus struct {
	// Request is zero if the order was refused.
	Request entity.RequestID
	Head    entity.SHA
	Status  entity.Status
	// Reason may hold anything that a user or a build wrote.
	Reason string
	// Refusal is why an order was refused after the request was made. It is like Reason.
	Refusal string
	// Position counts from 1 among the active requests, in order of arrival.
	Position int
	// Commit is the request's last commit on trunk. If Above is not 0, that commit is of a
	// later change in the stack.
	Commit entity.SHA
	// Above counts the request's changes that follow this one.
	Above    int
	Build    int64
	BuildURL string
	// RequestURL is the request's page in the console, if its address is known.
	RequestURL string
	// CIEdits lists the CI definitions that a fork's pull request changes.
	CIEdits string
	Hotfix  bool
	// Freeze describes the freeze that holds the request, if one does.
	Freeze string
	// Unlanded is the head of the pull request's branch, if that was pushed to while Head landed.
	// StaysOpen is set with it, unless the pull request was merged or closed before that was seen.
	Unlanded  entity.SHA
	StaysOpen bool
	// Try is the pull request's latest try, if it is to be shown. If that is all there is to show,
	// Status is empty.
	Try TryStatus
	// Cleared is set when the queue is about to call [Merger.Merge]. The commit status must then
	// be green, since the repository may require it. That status has no comment to link to.
	Cleared bool
}

// A TryStatus is the state of a try. It goes in the comment, and never in the commit status.
type TryStatus struct {
	// Request is zero if there is only a Refusal.
	Request entity.RequestID
	Head    entity.SHA
	Status  entity.Status
	// Reason may hold anything that a user or a build wrote.
	Reason   string
	Build    int64
	BuildURL string
	// Refusal says why an order to try was refused, if one has been since Request was made.
	Refusal string
}

// Config says which queue a [Target] is wanted for.
type Config = extension.Config

// A Factory picks a queue's [Target], which is nil if the queue has no forge.
type Factory = extension.Factory[*Target]
