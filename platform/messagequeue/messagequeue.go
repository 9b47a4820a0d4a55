// Package messagequeue is the seam for a durable, at-least-once message queue.
//
// A topic is divided into partitions, and a message's optional key divides its
// partition further. The messages that share a topic, a partition and a key form a
// subpartition. It is delivered in order, one delivery at a time, and never waits for
// another subpartition. Its oldest message is its head. A message exists until it is
// acknowledged or dead-lettered.
package messagequeue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/errs"
)

// ErrNoDeadLetter is the result of replaying a dead letter that is not there.
var ErrNoDeadLetter = errors.New("no such dead letter")

// Stores is a set of topics, which need no creating.
type Stores interface {
	// Append stores all of the messages or none. If ctx has a transaction
	// on Database, they are part of it.
	Append(ctx context.Context, messages ...Message) error

	// Subscribe opens a subscriber, without waiting for the store.
	Subscribe(Subscription) Subscriber

	// Database is the database whose transactions Append joins, if any.
	Database() *database.DB

	// Stalled lists, oldest first, the subpartitions of a partition whose head failed
	// and is being retried. An empty partition means all.
	Stalled(ctx context.Context, partition string) ([]Stall, error)

	// Stats summarizes the whole store. Subpartitions whose lateness is on either side of
	// one of the bounds are in different groups.
	Stats(ctx context.Context, lateness ...time.Duration) (Stats, error)

	// DeadLetters lists, oldest first, the dead letters that match.
	DeadLetters(ctx context.Context, filter DeadLetterFilter) ([]DeadLetter, error)

	// Replay moves a dead letter to the back of the subpartition that it came from.
	Replay(ctx context.Context, id int64) error
}

// A Message is a payload and the subpartition that it travels in.
type Message struct {
	Topic     string
	Partition string // what a gate covers
	Key       string // optional; splits the partition into independent subpartitions
	Payload   []byte
}

// Validate returns a permanent error if no queue could store m.
func (m Message) Validate() error {
	if m.Topic == "" {
		return errs.Permanent(errors.New("message has no topic"))
	}
	for _, name := range []string{m.Topic, m.Partition, m.Key} {
		if len(name) > database.MaxKeyLen {
			return errs.Permanent(fmt.Errorf(
				"a message's topic, partition and key may each have %d bytes, and %.40q… has %d",
				database.MaxKeyLen, name, len(name)))
		}
	}
	return nil
}

// A Stall is a subpartition whose head keeps failing.
type Stall struct {
	Topic, Partition, Key string
	LastError             string
	Since                 time.Time
	Attempts              int // used so far; an outage uses none
	Depth                 int // messages in the subpartition, the head included
}

// A DeadLetter is a message that was given up on.
type DeadLetter struct {
	ID int64
	Message
	Cause    string
	Attempts int
	FailedAt time.Time
}

// A DeadLetterFilter selects dead letters. Its zero value selects all.
type DeadLetterFilter struct {
	Topic, Partition string
	Among            []string // topics
	AfterID          int64
	Limit            int
}
