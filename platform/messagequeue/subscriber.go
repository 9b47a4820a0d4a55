package messagequeue

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrLeaseLost means that a claim expired and another took its subpartition.
	ErrLeaseLost = errors.New("the lease on the message was lost")

	// ErrGatesUnreadable means that a gated claim failed only because the
	// store's gates could not be read.
	ErrGatesUnreadable = errors.New("the gates cannot be read")
)

// A Subscription says what to consume. A topic has one group; subscribers of
// that group, in any number of processes, share its subpartitions.
type Subscription struct {
	Topic string
	Group string

	// Coalesce delivers the newest message of a subpartition in place of all that are
	// in it, and lets a publish cut a hold short.
	Coalesce bool

	// Batch is how many messages a claim may hold, the head included. A subpartition
	// whose head is failing gives the head alone.
	Batch int

	// Gated says that the group's gates are kept in this store.
	Gated bool
}

// A Subscriber leases the subpartitions of one topic. Call Claim from one goroutine;
// the other methods are safe for concurrent use.
type Subscriber interface {
	// Ready receives when Claim is likely to find something.
	Ready() <-chan struct{}

	// Lease is how long a claim lasts unless it is renewed.
	Lease() time.Duration

	// Claim leases up to limit subpartitions that are due, and returns the head of
	// each. If gated, it passes over subpartitions behind a closed gate.
	Claim(ctx context.Context, limit int, gated bool) ([]*Claim, error)

	// Renew extends the leases and returns those that are certainly lost.
	Renew(ctx context.Context, claims []*Claim) (lost []*Claim, err error)

	// Settle ends a claim. It changes nothing and returns [ErrLeaseLost] if
	// the claim no longer holds its subpartition.
	Settle(ctx context.Context, claim *Claim, outcome Outcome) error

	// Close frees the subscriber. Unsettled claims are left to expire.
	Close()
}

// A Claim is a lease on a subpartition, and the message to deliver under it.
type Claim struct {
	ID int64
	Message
	Cause string // why the message was dead-lettered, if it was forwarded

	// Behind holds the next payloads of the subpartition, in order. An [Ack] deletes them
	// too. The consumer may drop some from the end before it settles.
	Behind [][]byte

	Token      int64         // fences out earlier claims on the subpartition
	Depth      int           // messages in the subpartition when it was claimed
	Attempts   int           // used before this delivery
	FailingFor time.Duration // since the first of an unbroken run of failures
	Late       time.Duration // how long the subpartition had been due
}

// An Outcome is what becomes of a claimed message.
type Outcome struct {
	Action  Action
	Delay   time.Duration // for Hold, Wait and Retry
	Cause   string        // for Wait, Retry and Bury
	Forward string        // for Bury: a topic that is sent a copy, if any
}

// An Action is a way to end a claim.
type Action string

// All but Ack and Bury leave the message at the head of its subpartition.
const (
	Ack     Action = "ack"         // delete the message
	Hold    Action = "hold"        // come back later, and forget earlier failures
	Wait    Action = "outage"      // record a failure that uses no attempt
	Retry   Action = "retry"       // record a failure that uses an attempt
	Bury    Action = "dead_letter" // turn the message into a dead letter
	Release Action = "release"     // hand the subpartition back as it was found
)
