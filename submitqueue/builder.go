// Package submitqueue builds a merge queue that runs inside your own program.
//
// [New] starts a [Builder]. Give it storage, a message queue and a [QueueBuilder]
// for each queue, and [Builder.Create] returns an [App]: the gateway, the
// orchestrator and runway, as one component to start and stop.
//
// The builder is a thin layer over package [wiring]. Use that package yourself to run
// the services apart, to add a stage, or to run stovepipe.
package submitqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension/counter"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// A Builder gathers the pieces of an [App]. Storage, MessageQueue and one Queue
// are required. Queue, Hook and Option may be called many times, and the other
// methods once.
type Builder struct {
	shared   wiring.Shared
	listener net.Listener

	queues  []QueueBuilder
	options []pipeline.Option
	// mistakes has the calls that were refused.
	mistakes []error
}

// New returns an empty builder.
func New() *Builder { return &Builder{} }

// Logger sets the log. By default there is none.
func (b *Builder) Logger(l *zap.SugaredLogger) *Builder {
	return once(b, "Logger", &b.shared.Logger, l)
}

// Scope sets where metrics go. By default they go nowhere.
func (b *Builder) Scope(s tally.Scope) *Builder { return once(b, "Scope", &b.shared.Scope, s) }

// Storage sets where requests, builds and evidence are kept.
func (b *Builder) Storage(s storage.Storage) *Builder {
	return once(b, "Storage", &b.shared.Storage, s)
}

// Counter sets what numbers the requests. The default is the storage.
func (b *Builder) Counter(c counter.Counter) *Builder {
	return once(b, "Counter", &b.shared.Counter, c)
}

// MessageQueue sets what carries messages between stages. If it is not in the
// storage's database, they reach it through an outbox.
func (b *Builder) MessageQueue(q messagequeue.Stores) *Builder {
	return once(b, "MessageQueue", &b.shared.Messages, q)
}

// Gate lets operators stop and start stages. By default they cannot.
func (b *Builder) Gate(g consumergate.Backend) *Builder {
	return once[consumergate.Gate](b, "Gate", &b.shared.Gate, g)
}

// Listener sets where [App.ServeGRPC] takes calls, and the App closes it. The default
// is [DefaultAddress].
func (b *Builder) Listener(l net.Listener) *Builder { return once(b, "Listener", &b.listener, l) }

// Queue adds a queue.
func (b *Builder) Queue(q QueueBuilder) *Builder {
	b.queues = append(b.queues, q)
	return b
}

// Hook adds a receiver of each request's end and of trunk's health.
func (b *Builder) Hook(r hook.Receiver) *Builder {
	switch {
	case r.Name == "" || r.Hook == nil:
		b.mistakes = append(b.mistakes, errors.New("a hook needs a Name and a Hook"))
	case slices.ContainsFunc(b.shared.Hooks, func(earlier hook.Receiver) bool { return earlier.Name == r.Name }):
		b.mistakes = append(b.mistakes, fmt.Errorf("hook %q is given twice", r.Name))
	default:
		b.shared.Hooks = append(b.shared.Hooks, r)
	}
	return b
}

// Option adds an option for every service. [pipeline.Components] start once,
// before any stage.
func (b *Builder) Option(o pipeline.Option) *Builder {
	if o == nil {
		b.mistakes = append(b.mistakes, errors.New("an Option is nil"))
	} else {
		b.options = append(b.options, o)
	}
	return b
}

func once[T comparable](b *Builder, method string, field *T, value T) *Builder {
	var unset T
	if *field != unset {
		b.mistakes = append(b.mistakes, fmt.Errorf("%s is given twice", method))
	}
	*field = value
	return b
}

// Create returns the App, or an error with a line for each piece that is missing,
// repeated or wrong. It opens the queues' git caches, which [App.Stop] closes, and
// touches neither the database nor the network.
func (b *Builder) Create() (*App, error) {
	repos, shared := &repositories{}, b.shared
	// Start migrates before the node registers, which is before any service starts.
	shared.Hooks, shared.NoMigrate = slices.Clone(shared.Hooks), true
	// A queue with a problem is left out, so that the engine can still look for others.
	queues, queuesErr := describeAll(b.queues, repos)
	set, setErr := wiring.New(shared, queues...)
	var (
		app       *App
		engineErr error
	)
	if setErr == nil {
		app, engineErr = b.construct(shared, set)
	}
	if err := errors.Join(errors.Join(b.mistakes...), setErr, b.checkHooks(), queuesErr, engineErr); err != nil {
		return nil, errors.Join(err, repos.close())
	}
	repos.owned.Commit(set)
	app.set, app.repos = set, repos
	return app, nil
}

// checkHooks finds a hook's Types and Queues that do not exist.
func (b *Builder) checkHooks() error {
	var problems []error
	for _, r := range b.shared.Hooks {
		for _, kind := range r.Types {
			if !slices.Contains(hook.Types(), kind) {
				problems = append(problems, fmt.Errorf("hook %q: there is no type of event %q", r.Name, kind))
			}
		}
		for _, name := range r.Queues {
			if !slices.ContainsFunc(b.queues, func(q QueueBuilder) bool { return q.name == name }) {
				problems = append(problems, fmt.Errorf("hook %q: there is no queue %q", r.Name, name))
			}
		}
	}
	return errors.Join(problems...)
}

// checkTopics finds a topic that two services would consume. Each service checks only its own.
func checkTopics(services []nodes.Service) error {
	var problems []error
	groups := map[string]string{}
	for _, service := range services {
		for _, topic := range service.Topics {
			if other, taken := groups[topic.Name]; taken && topic.Role == nodes.Stage {
				problems = append(problems, fmt.Errorf("the stages %s and %s have the same topic, %q; give each its own in TopicNames", other, topic.Group, topic.Name))
			}
			if topic.Role != nodes.Outbox {
				groups[topic.Name] = topic.Group
			}
		}
	}
	return errors.Join(problems...)
}

func (b *Builder) construct(shared wiring.Shared, set *wiring.Set) (*App, error) {
	registry := gateway.Deps{Storage: shared.Storage, Queues: shared.Messages}.Runtime().Registry()
	node := nodes.New(registry, nodes.Identity{}, cmp.Or(shared.Logger, zap.NewNop().Sugar()))
	opts := append([]pipeline.Option{pipeline.OnNode(node)}, b.options...)
	// The orchestrator starts first, so it is the one that gets the host's Components.
	middle, orchestratorErr := set.Orchestrator(orchestrator.Stages, opts...)
	back, runwayErr := set.Runway(runway.Stages, pipeline.Shared(opts...))
	front, gatewayErr := set.Gateway(gateway.Stages, pipeline.Shared(opts...))
	if err := errors.Join(runwayErr, orchestratorErr, gatewayErr, checkTopics(node.Report().Services)); err != nil {
		return nil, err
	}
	var services lifecycle.Component = lifecycle.NewGroup(middle, back, front)
	if registry != nil {
		services = node.Run(services)
	}
	running, stopRunning := context.WithCancel(context.Background())
	return &App{
		services:     lifecycle.NewGroup(lifecycle.OnStart(shared.Migrate), services),
		gateway:      front.Controllers,
		orchestrator: middle.Controllers,
		runway:       back.Controllers,
		listener:     b.listener,
		running:      running,
		stopRunning:  stopRunning,
		ended:        make(chan struct{}),
	}, nil
}
