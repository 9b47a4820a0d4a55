// Package consumergate stops and starts a consumer group, or one partition of
// it, while its service runs.
//
// A gate is a barrier and not preemption: a delivery in progress finishes, and
// the next one stays at the head of its subpartition, using no attempt, until the gate
// opens. A gate that cannot be read counts as open.
package consumergate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
)

// ErrDisabled is the result of closing a gate that nothing would obey.
var ErrDisabled = errors.New("gates are off for this service")

// A Gate is what the engine clears each delivery through.
type Gate interface {
	// Enter reports, without waiting, whether the delivery may go ahead. If it
	// may not, it is parked, and the engine asks again every [Recheck]. The
	// answer stands even beside an error, which is only logged and counted.
	Enter(ctx context.Context, entry Entry) (open bool, err error)

	// Leave unparks a delivery that is given up while it is blocked.
	Leave(ctx context.Context, entry Entry) error
}

// Recheck is how often a parked delivery tries its gate.
const Recheck = 100 * time.Millisecond

// InClaim is a gate that is kept beside the message queue, whose claims pass
// over the subpartitions behind it. No blocked delivery ever reaches its Enter.
type InClaim interface {
	Gate

	// Database must be that of the service's queues.
	Database() *database.DB
}

// An Entry is a delivery at a gate.
type Entry struct {
	Group     string    `json:"group"`
	Topic     string    `json:"topic"`
	Partition string    `json:"partition"`
	Key       string    `json:"key,omitempty"`
	MessageID int64     `json:"message_id"`
	Payload   []byte    `json:"payload"`
	ParkedAt  time.Time `json:"parked_at"`
}

// Admin is the operator's side of a gate.
type Admin interface {
	// Close blocks every message published after it returns, and every earlier
	// one that is not already on its way to a controller. It sets CreatedAt
	// itself, and replaces an earlier closure of the same gate.
	Close(ctx context.Context, closure Closure) error

	// Open undoes the Close of the same group and partition, if there was one.
	Open(ctx context.Context, group, partition string) error

	// Gates lists the closed gates by group and partition.
	Gates(ctx context.Context) ([]Closure, error)

	// Parked lists the blocked deliveries by group, topic and message id.
	Parked(ctx context.Context) ([]Entry, error)
}

// A Closure is a closed gate.
type Closure struct {
	Group     string    `json:"group"`
	Partition string    `json:"partition,omitempty"` // empty for all
	Reason    string    `json:"reason,omitempty"`
	CreatedBy string    `json:"created_by,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// Covers reports whether c blocks the group's deliveries in the partition.
func (c Closure) Covers(group, partition string) bool {
	return c.Group == group && (c.Partition == "" || c.Partition == partition)
}

// Validate reports whether c names a gate that could exist.
func (c Closure) Validate() error {
	if c.Group == "" {
		return errors.New("a gate needs a consumer group")
	}
	if max(len(c.Group), len(c.Partition)) > database.MaxKeyLen {
		return fmt.Errorf("a gate's group and partition may each have %d bytes", database.MaxKeyLen)
	}
	return nil
}

// A Backend is both sides of one way to keep gates.
type Backend interface {
	Gate
	Admin

	// Name is "noop", "file" or "db" for the backends in this module.
	Name() string
}

// Config is one service's choice of backend. The zero value chooses none.
type Config struct {
	Dir string // keep gates in this directory; wins over DB
	DB  bool   // keep gates in the message queue's database
}

// A Factory resolves a service's choice.
type Factory interface {
	For(Config) (Backend, error)
}
