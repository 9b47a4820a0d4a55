// Package submitqueue builds a merge queue that runs inside your own program.
//
// [New] starts a [Builder]. Give it storage, a message queue and a [QueueBuilder]
// for each queue, and [Builder.Create] returns an [App]: the gateway, the
// orchestrator and runway, as one component to start and stop.
//
// The builder only fills in each service's Deps and calls [pipeline.Construct]. Do
// that yourself to run the services apart, to add a stage, or to run stovepipe.
package submitqueue

import (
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
)

// A Builder gathers the pieces of an [App]. Storage, MessageQueue and one Queue
// are required. Queue, Hook and Option may be called many times, and the other
// methods once.
type Builder struct {
	logger   *zap.SugaredLogger
	scope    tally.Scope
	storage  storage.Storage
	counter  counter.Counter
	messages messagequeue.Stores
	gate     consumergate.Backend
	listener net.Listener

	queues  []QueueBuilder
	hooks   []hook.Receiver
	options []pipeline.Option
	// mistakes has the calls that were refused.
	mistakes []error
}

// New returns an empty builder.
func New() *Builder { return &Builder{} }

// Logger sets the log. By default there is none.
func (b *Builder) Logger(l *zap.SugaredLogger) *Builder { return once(b, "Logger", &b.logger, l) }

// Scope sets where metrics go. By default they go nowhere.
func (b *Builder) Scope(s tally.Scope) *Builder { return once(b, "Scope", &b.scope, s) }

// Storage sets where requests, builds and evidence are kept.
func (b *Builder) Storage(s storage.Storage) *Builder { return once(b, "Storage", &b.storage, s) }

// Counter sets what numbers the requests. The default is the storage.
func (b *Builder) Counter(c counter.Counter) *Builder { return once(b, "Counter", &b.counter, c) }

// MessageQueue sets what carries messages between stages. If it is not in the
// storage's database, they reach it through an outbox.
func (b *Builder) MessageQueue(q messagequeue.Stores) *Builder {
	return once(b, "MessageQueue", &b.messages, q)
}

// Gate lets operators stop and start stages. By default they cannot.
func (b *Builder) Gate(g consumergate.Backend) *Builder { return once(b, "Gate", &b.gate, g) }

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
	case slices.ContainsFunc(b.hooks, func(earlier hook.Receiver) bool { return earlier.Name == r.Name }):
		b.mistakes = append(b.mistakes, fmt.Errorf("hook %q is given twice", r.Name))
	default:
		b.hooks = append(b.hooks, r)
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
	p := newProfiles()
	baseErr := b.checkBase()
	err := errors.Join(errors.Join(b.mistakes...), baseErr, b.checkHooks(), p.addAll(b.queues, b.storage))
	var app *App
	// A queue with a problem is left out of p, so the engine can still look for others.
	if baseErr == nil {
		var engineErr error
		app, engineErr = b.construct(p)
		err = errors.Join(err, engineErr)
	}
	if err != nil {
		return nil, errors.Join(err, p.close())
	}
	return app, nil
}

// checkBase finds what every service would otherwise complain of.
func (b *Builder) checkBase() error {
	var problems []error
	report := func(wrong bool, what string) {
		if wrong {
			problems = append(problems, errors.New(what))
		}
	}
	gate, inClaim := b.gate.(consumergate.InClaim)
	report(b.storage == nil, "there is no Storage")
	report(b.storage != nil && b.numbers() == nil, "there is no Counter, and the storage is not one")
	report(b.messages == nil, "there is no MessageQueue")
	report(b.messages != nil && inClaim && gate.Database() != b.messages.Database(), "a db Gate must be in the database of the MessageQueue")
	return errors.Join(problems...)
}

// checkHooks finds the filters that no event could pass.
func (b *Builder) checkHooks() error {
	var problems []error
	for _, r := range b.hooks {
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

// checkTopics finds a topic that two services would consume, which neither can see.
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

func (b *Builder) numbers() counter.Counter {
	if own, ok := b.storage.(counter.Counter); ok && b.counter == nil {
		return own
	}
	return b.counter
}

func (b *Builder) construct(p *profiles) (*App, error) {
	log := b.logger
	if log == nil {
		log = zap.NewNop().Sugar()
	}
	front := gateway.Deps{
		Logger: log.Named("gateway"), Scope: b.scope, Storage: b.storage, Queues: b.messages, Gate: b.gate,
		Counter: b.numbers(), QueueConfig: p.settings, ChangeProvider: p.providers, SourceControl: p.sources, Forge: p.forges,
	}
	middle := orchestrator.Deps{
		Logger: log.Named("orchestrator"), Scope: b.scope, Storage: b.storage, Queues: b.messages, Gate: b.gate,
		QueueConfig: p.settings, SourceControl: p.sources, Validator: p.validators,
		BuildRunner: p.runners, Analyzer: p.analyzers, Scorer: p.scorers, Hooks: slices.Clone(b.hooks),
	}
	back := runway.Deps{
		Logger: log.Named("runway"), Scope: b.scope, Storage: b.storage, Queues: b.messages, Gate: b.gate,
		Merger: p.mergers,
	}
	registry := front.Runtime().Registry()
	node := nodes.New(registry, nodes.Identity{}, log)
	opts := append([]pipeline.Option{pipeline.OnNode(node)}, b.options...)
	shared := pipeline.Shared(opts...)
	runwayStages, runwayErr := pipeline.Construct(back, runway.Stages, opts...)
	orchestratorStages, orchestratorErr := pipeline.Construct(middle, orchestrator.Stages, shared)
	gatewayStages, gatewayErr := pipeline.Construct(front, gateway.Stages, shared, pipeline.Components(gateway.Pruner(front, shared)))
	if err := errors.Join(runwayErr, orchestratorErr, gatewayErr, checkTopics(node.Report().Services)); err != nil {
		return nil, err
	}
	rpcs := gateway.NewControllers(front, shared)
	applyConfig := func(ctx context.Context) error { return orchestrator.ApplyConfig(ctx, middle, shared) }
	var stages lifecycle.Component = lifecycle.NewGroup(atStart(applyConfig), runwayStages, orchestratorStages, gatewayStages, atStart(rpcs.Listen))
	if registry != nil {
		stages = node.Run(stages)
	}
	return &App{
		services:     lifecycle.NewGroup(migration(b.storage), migration(b.messages), p.collectors(p.settings, log), stages, rpcs.Lookout),
		gateway:      rpcs,
		orchestrator: orchestrator.NewControllers(middle, shared),
		runway:       runway.NewControllers(back, shared),
		listener:     b.listener,
		release:      p.close,
		stopped:      make(chan struct{}),
		ended:        make(chan struct{}),
	}, nil
}
