package wiring

import (
	"context"
	"errors"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/submitqueue/extension/counter"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// Shared is what all the queues of a process have in common. Storage and Messages are required.
type Shared struct {
	Logger   *zap.SugaredLogger
	Scope    tally.Scope
	Storage  storage.Storage
	Messages messagequeue.Stores
	// Counter numbers the requests. The default is the storage.
	Counter counter.Counter
	// Gate lets operators stop and start stages. StovepipeGate, if set, takes its place for stovepipe.
	Gate, StovepipeGate consumergate.Gate
	Hooks               []hook.Receiver
	// Tickets, if set, keeps anything from landing while the storage is behind a remote, as
	// when it has been restored or replaced: see [Set.CheckTickets]. It is usually the storage.
	Tickets storage.Tickets
	// NoMigrate says that the host brings the schemas up to date before a service starts.
	NoMigrate bool
}

func (s Shared) withDefaults() (_ Shared, problems []error) {
	if s.Logger == nil {
		s.Logger = zap.NewNop().Sugar()
	}
	if s.Counter == nil {
		s.Counter, _ = s.Storage.(counter.Counter)
	}
	report := func(wrong bool, what string) {
		if wrong {
			problems = append(problems, errors.New(what))
		}
	}
	gate, inDatabase := s.Gate.(consumergate.InClaim)
	report(s.Storage == nil, "there is no Storage")
	report(s.Storage != nil && s.Counter == nil, "there is no Counter, and the storage is not one")
	report(s.Messages == nil, "there is no MessageQueue")
	report(s.Messages != nil && inDatabase && gate.Database() != s.Messages.Database(), "a db Gate must be in the database of the MessageQueue")
	return s, problems
}

type migrator interface {
	Migrate(context.Context) error
}

// Migrate brings the storage and the message queue up to date, if they have a method
// Migrate(context.Context) error as ours do.
func (s Shared) Migrate(ctx context.Context) error {
	if m, ok := s.Storage.(migrator); ok {
		if err := m.Migrate(ctx); err != nil {
			return err
		}
	}
	if m, ok := s.Messages.(migrator); ok {
		return m.Migrate(ctx)
	}
	return nil
}
