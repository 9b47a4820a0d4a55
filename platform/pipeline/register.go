package pipeline

import (
	"context"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/upstream"
)

// OnNode makes the service part of a node that the host runs, as one that has an
// address must be. Without it, a pipeline is a node of its own.
func OnNode(node *nodes.Node) Option {
	return func(o *options) { o.node = node }
}

// Registry returns the database in which the service's nodes register, if there is
// one. It prefers the storage's database, since deployments may share their Queues.
func (rt Runtime) Registry() *database.DB {
	switch {
	case rt.Outbox != nil:
		return rt.Outbox.Database()
	case rt.Queues != nil:
		return rt.Queues.Database()
	}
	return nil
}

// register makes the service's stages known to the fleet for as long as work runs.
// The relay may be nil.
func register(rt Runtime, node *nodes.Node, work lifecycle.Component, stages, relay *consumer.Engine) lifecycle.Component {
	upstreams := &upstream.Registry{}
	work = withValues{work, upstreams.Context}
	if node == nil {
		if rt.Registry() == nil {
			return work
		}
		node = nodes.New(rt.Registry(), nodes.Identity{}, rt.Logger)
		work = node.Run(work)
	}
	work = withValues{work, node.Context}
	gates := "custom"
	if backend, ok := rt.Gate.(consumergate.Backend); ok {
		gates = backend.Name()
	}
	node.Add(func() nodes.Service {
		service := nodes.Service{Name: rt.Service, Gates: gates, Topics: topics(stages, nodes.Stage), Upstreams: upstreams.Reports()}
		if relay != nil {
			service.Topics = append(service.Topics, topics(relay, nodes.Outbox)...)
		}
		return service
	})
	return work
}

// withValues adds values to the context of a component's work. It relies on a component running
// with the values of the context that it was started with.
type withValues struct {
	lifecycle.Component
	add func(context.Context) context.Context
}

func (c withValues) Start(ctx context.Context) error { return c.Component.Start(c.add(ctx)) }

func topics(engine *consumer.Engine, role nodes.Role) (all []nodes.Topic) {
	for sub, load := range engine.Loads() {
		topic := nodes.Topic{Name: sub.Topic, Group: sub.Group, Role: role, Coalesce: sub.Coalesce, Load: load}
		if sub.NeverGiveUp {
			topic.Role = nodes.Reconciler
		}
		all = append(all, topic)
	}
	return all
}
