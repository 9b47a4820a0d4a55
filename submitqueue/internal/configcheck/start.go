package configcheck

import (
	"context"
	"errors"
	"fmt"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
)

// AtStart returns a component whose start fails if a queue is set up wrongly. problems returns
// what is wrong with one queue, among which may be nils.
func AtStart(config queueconfig.Store, problems func(context.Context, queueconfig.Queue) []error) lifecycle.Component {
	return lifecycle.OnStart(func(ctx context.Context) error {
		queues, all := config.List(ctx)
		for _, q := range queues {
			for _, err := range problems(ctx, q) {
				if err != nil {
					all = errors.Join(all, fmt.Errorf("queue %q: %w", q.Name, err))
				}
			}
		}
		return all
	})
}

// Source returns the problem of a queue's source control. A wrapper is one if it hides which
// git repository the queue is on, since requests would then be bound to no destination.
func Source(ctx context.Context, sources sourcecontrol.Factory, q queueconfig.Queue) error {
	source := Lookup(sources, q)
	if known, _ := destination.LocatorOf(q, sources).Destination(); source != nil && known.Repository == "" {
		// Git refuses a call for another repository before it does anything else. Any other
		// source control finds that the context has ended.
		ctx, cancel := context.WithCancel(destination.Expect(ctx, entity.Destination{Repository: "no repository"}))
		cancel()
		if _, err := source.Trunk(ctx); errors.As(err, new(*destination.MismatchError)) {
			return errors.New("a wrapper hides which repository its source control reads; set the Locator of its settings to its gitrepo.Repo")
		}
	}
	return extension.Check("SourceControl", source)
}

// Seam returns the problem of a queue's implementation of a seam, if it is an [extension.Checker].
func Seam[T any](name string, factory extension.Factory[T], q queueconfig.Queue) error {
	return extension.Check(name, Lookup(factory, q))
}

// Lookup returns a queue's implementation, or nil if the factory is nil or has none. The stage
// that needs a missing one reports that.
func Lookup[T any](factory extension.Factory[T], q queueconfig.Queue) (missing T) {
	if factory != nil {
		if found, err := factory.For(extension.Config{QueueName: q.Name}); err == nil {
			return found
		}
	}
	return missing
}
