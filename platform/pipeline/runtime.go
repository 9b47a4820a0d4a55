package pipeline

import (
	"errors"
	"fmt"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/consumergate/noopgate"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// Deps is a service's dependencies, of which the engine needs only a few.
type Deps interface {
	Runtime() Runtime
}

// Runtime is what the engine needs from a service. Service and Queues are required.
type Runtime struct {
	Service string
	Queues  messagequeue.Stores

	// Outbox is a queue in the database of the service's storage. If Queues is
	// elsewhere, messages commit here with the state that caused them, and are
	// then relayed.
	Outbox messagequeue.Stores

	// Storage, if set, makes a start fail until the service's storage has been migrated.
	Storage SchemaChecker

	Gate   consumergate.Gate
	Logger *zap.SugaredLogger
	Scope  tally.Scope
}

// Runtime makes a bare Runtime serve as [Deps].
func (rt Runtime) Runtime() Runtime { return rt }

func (rt Runtime) withDefaults() Runtime {
	if rt.Gate == nil {
		rt.Gate = noopgate.New()
	}
	if rt.Logger == nil {
		rt.Logger = zap.NewNop().Sugar()
	}
	if rt.Scope == nil {
		rt.Scope = tally.NoopScope
	}
	return rt
}

func (rt Runtime) validate() error {
	if rt.Service == "" {
		return errors.New("pipeline: the service has no name")
	}
	if rt.Queues == nil {
		return fmt.Errorf("%s: Queues is required", rt.Service)
	}
	if gate, ok := rt.Gate.(consumergate.InClaim); ok && gate.Database() != rt.Queues.Database() {
		return fmt.Errorf("%s: the db gate must use the same database as Queues", rt.Service)
	}
	return nil
}

func (rt Runtime) usesOutbox() bool {
	return rt.Outbox != nil && rt.Queues != nil && rt.Outbox.Database() != rt.Queues.Database()
}
