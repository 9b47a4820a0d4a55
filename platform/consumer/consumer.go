// Package consumer delivers messages to controllers.
//
// A [Controller] has one method and says everything through its result. Leases,
// retries, dead letters, gates, panics, metrics and log fields are the
// engine's business, which [New] starts.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// A TopicKey is a topic's logical name. A deployment may store it under another.
type TopicKey string

// A Controller handles the messages of one topic.
type Controller interface {
	// Process handles a delivery, possibly not for the first time. It is called
	// concurrently for different subpartitions. ctx ends at shutdown, or if another
	// consumer has taken the message over. The result decides what follows:
	//
	//	nil             the message is acknowledged
	//	Hold(d)         it comes back after d
	//	errs.Outage     it is retried for as long as it takes
	//	errs.Permanent  it is dead-lettered
	//	anything else   it is retried, using an attempt; so is a panic
	Process(ctx context.Context, d Delivery) error
}

// ControllerFunc makes a function a [Controller].
type ControllerFunc func(context.Context, Delivery) error

// Process calls f.
func (f ControllerFunc) Process(ctx context.Context, d Delivery) error { return f(ctx, d) }

// A Message is what a controller publishes. Messages with the same topic,
// partition and key are delivered in order, one at a time.
type Message struct {
	Topic          TopicKey
	Partition, Key string
	Payload        []byte
}

// A Publisher sends messages. Given a context with a storage transaction, it
// sends them if and only if that commits.
type Publisher interface {
	Publish(ctx context.Context, messages ...Message) error
}

// A Delivery is a message handed to a controller.
type Delivery struct {
	ID             int64
	Partition, Key string
	Payload        []byte
	Attempt        int           // from 1
	FailingFor     time.Duration // since the first of an unbroken run of failures, outages included
	Cause          string        // for a reconciler: why the message was dead-lettered

	// Behind holds the payloads that follow in the subpartition, if the stage takes
	// several at once. A nil result acknowledges them too.
	Behind [][]byte

	Publisher Publisher
	Logger    *zap.SugaredLogger // already names the stage and the message

	claim *messagequeue.Claim // nil unless the engine made the delivery
}

// Limit shrinks a delivery to its first n messages, and to no fewer than one. The others
// stay in the subpartition whatever the result, and come in a later delivery. A controller
// calls it, before it returns, when handling them all would take too long.
func (d *Delivery) Limit(n int) {
	d.Behind = d.Behind[:min(len(d.Behind), max(n-1, 0))]
	if d.claim != nil && len(d.Behind) < len(d.claim.Behind) {
		d.claim.Behind = d.Behind
	}
}

// Hold is the result that asks for the same message again after delay. It is
// not a failure. The rest of the subpartition waits.
func Hold(delay time.Duration) error { return holdError{delay} }

// HoldDelay reports whether err is a [Hold], and for how long.
func HoldDelay(err error) (time.Duration, bool) {
	hold, ok := errors.AsType[holdError](err)
	return hold.delay, ok
}

type holdError struct{ delay time.Duration }

func (h holdError) Error() string { return fmt.Sprintf("hold for %s", h.delay) }
