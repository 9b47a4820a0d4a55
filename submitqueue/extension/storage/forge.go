package storage

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Threads is the gateway's memory of each queue's forge. What was never saved
// reads as its zero value.
type Threads interface {
	Thread(ctx context.Context, queue string, pull int64) (Thread, error)
	SaveThread(ctx context.Context, queue string, pull int64, t Thread) error
	Bookmark(ctx context.Context, queue string) (Bookmark, error)
	SaveBookmark(ctx context.Context, queue string, b Bookmark) error
}

// A Thread is what has passed between a queue and one pull request.
type Thread struct {
	// Repository is the one that has the pull request. Version 1 stored none.
	Repository string `json:"repository,omitempty"`
	// Requests has the newest request that holds the pull request, after those that
	// were active when it was accepted. A stack can put it in several.
	Requests []int64 `json:"requests,omitempty"`
	// Refusal is why an order since then was turned away.
	Refusal string `json:"refusal,omitempty"`
	// Withdrawn is set if an order since then was to cancel.
	Withdrawn bool `json:"withdrawn,omitempty"`

	// HeardAt is the time of the last order that was dealt with, and Heard has the
	// ids of all those with that time. No order up to there counts again.
	HeardAt time.Time `json:"heard_at,omitzero"`
	Heard   []string  `json:"heard,omitempty"`

	Told Told `json:"told,omitzero"`
}

// Told is what a pull request shows.
type Told struct {
	Comment int64 `json:"comment,omitempty"`
	// Request is the one that the comment was last written for, and At is when.
	Request int64     `json:"request,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Digests of what the comment says, of what the status says, and of the last
	// ending that was seen through.
	Story  string `json:"story,omitempty"`
	Status string `json:"status,omitempty"`
	Ending string `json:"ending,omitempty"`
	// Ended is the last request whose ending was told in full.
	Ended int64 `json:"ended,omitempty"`
}

// A Bookmark is how far a queue has read its forge.
type Bookmark struct {
	// Repository is the one that was read. Version 1 stored none.
	Repository string `json:"repository,omitempty"`
	// Since is the time before which no order counts.
	Since time.Time `json:"since"`
	// Heads has each open pull request. It is nil until they have been listed.
	Heads map[int64]Sighting `json:"heads"`
}

// A Sighting says that a pull request had a head by a time on the forge's clock.
type Sighting struct {
	Head entity.SHA `json:"head"`
	By   time.Time  `json:"by"`
}
