package storage

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// PullRecords holds what the gateway has read from each queue's forge, and what it has
// written there. A value that was never saved reads as its zero value.
type PullRecords interface {
	PullRecord(ctx context.Context, queue string, pull int64) (PullRecord, error)
	SavePullRecord(ctx context.Context, queue string, pull int64, r PullRecord) error
	PollState(ctx context.Context, queue string) (PollState, error)
	SavePollState(ctx context.Context, queue string, s PollState) error
}

// A PullRecord is what a queue remembers about one pull request.
type PullRecord struct {
	// Repository is the one that has the pull request. Version 1 stored none.
	Repository string `json:"repository,omitempty"`
	// Requests ends with the newest request that includes the pull request. Before that
	// come any that were still active when it was accepted, as happens with stacks.
	Requests []int64 `json:"requests,omitempty"`
	// Refusal is the reason why an order was refused, if one has been since the
	// newest request was accepted. Withdrawn is set if an order has cancelled since then.
	Refusal   string `json:"refusal,omitempty"`
	Withdrawn bool   `json:"withdrawn,omitempty"`

	// Try is the newest try whose last change is the pull request. TryRefusal is the reason why
	// an order to try was refused, if one has been since.
	Try        int64  `json:"try,omitempty"`
	TryRefusal string `json:"try_refusal,omitempty"`

	// LastOrderAt is the time of the last order that was handled, and LastOrders has the
	// ids of the handled orders with exactly that time. Those and all earlier orders are
	// ignored when a poll lists them again.
	LastOrderAt time.Time `json:"heard_at,omitzero"`
	LastOrders  []string  `json:"heard,omitempty"`

	LastReported Reported `json:"told,omitzero"`
}

// Reported is what the queue has written to a pull request, so that it writes nothing twice.
type Reported struct {
	// Comment is the id of the queue's comment.
	Comment int64 `json:"comment,omitempty"`
	// Request is the one that the comment was last written for, and At is when.
	Request int64     `json:"request,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Waiting is set if the comment says that the request is waiting.
	Waiting bool `json:"waiting,omitempty"`
	// Notice is a digest of what the comment says of a freeze, a hotfix, a try and a refused order.
	Notice string `json:"notice,omitempty"`
	// CIEdits is what the comment says of the CI definitions that a fork edits.
	CIEdits string `json:"ci_edits,omitempty"`
	// Content is a digest of the comment, and Status is one of the commit status.
	Content string `json:"story,omitempty"`
	Status  string `json:"status,omitempty"`
	// Ending is a digest of the last ending or refusal after which the queue removed the
	// label and, for a landing, closed the pull request.
	Ending string `json:"ending,omitempty"`
}

// A PollState says how far a queue has read its forge.
type PollState struct {
	// Repository is the one that was read. Version 1 stored none.
	Repository string `json:"repository,omitempty"`
	// Since is the time from which the next poll reads orders.
	Since time.Time `json:"since"`
	// Heads has the head of each open pull request. It is nil until they have been listed.
	Heads map[int64]SeenHead `json:"heads"`
}

// A SeenHead says that a pull request already had a head at some time on the forge's clock.
type SeenHead struct {
	Head entity.SHA `json:"head"`
	At   time.Time  `json:"by"`
}
