// Package stovepipe validates trunk after landing. It knows which commits are
// green, finds the one that broke the rest, and owns the promoted branch.
//
// It needs no other service. Like the orchestrator, a stage does its slow work
// first and then takes one step, in which package search decides what follows.
package stovepipe

import (
	"context"
	"errors"
	"time"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/announce"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// Deps is what stovepipe needs from its host. The factories are asked only about
// queues whose settings have a Stovepipe.
type Deps struct {
	Logger  *zap.SugaredLogger
	Scope   tally.Scope
	Storage storage.Storage
	Queues  messagequeue.Stores
	// Gate may be nil, for none.
	Gate consumergate.Gate

	QueueConfig   queueconfig.Store
	SourceControl sourcecontrol.Factory
	Promoter      sourcecontrol.PromoterFactory
	// BuildRunner is given commits of trunk. One that needs stand-ins must be in an ontrunk.Pushed.
	BuildRunner buildrunner.Factory
	// Analyzer may be nil, and then every commit affects everything.
	Analyzer conflict.Factory
	// Hooks hear of trunk turning red, of culprits and of recovery.
	Hooks []hook.Receiver
	// CurrentHooks, if set, takes the place of Hooks, for a host that changes them while it runs.
	CurrentHooks func() []hook.Receiver
	// ChangedAt, if set, says when the running host last added or removed a queue, or gave it
	// another repository, runner or analyzer. That counts as a restart does for the whole config.
	ChangedAt func(queue string) time.Time

	// started is when this process took up its config.
	started time.Time
}

// Runtime is the part of Deps that the engine uses.
func (d Deps) Runtime() pipeline.Runtime {
	return pipeline.Runtime{
		Service: topickey.Stovepipe, Queues: d.Queues, Outbox: stage.Outbox(d.Storage), Storage: stage.SchemaOf(d.Storage),
		Gate: d.Gate, Logger: d.Logger, Scope: d.Scope,
	}
}

// maxBuilds is how many builds one process follows at once, over all its queues.
const maxBuilds = 4096

// Stages is stovepipe's pipeline. It runs a [Poller] and a [Pruner].
var Stages = []pipeline.Stage[Deps]{
	{Key: topickey.Process, Job: jobs, New: withStartTime(stage.Of(watching(Deps.process), needSeams)), Coalesce: true},
	{Key: topickey.Verify, New: withStartTime(stage.Of(watching(Deps.verify))), Concurrency: maxBuilds},
	{Key: topickey.Promote, New: withStartTime(stage.Of(watching(Deps.promote))), Coalesce: true},
	announce.Stage(topickey.Announce, Deps.hooks),
}

func (d Deps) hooks() []hook.Receiver {
	if d.CurrentHooks != nil {
		return d.CurrentHooks()
	}
	return d.Hooks
}

// withStartTime records when a stage is constructed. Of two processes with different
// configs, the one that started later wins: see package configcheck.
func withStartTime(construct func(Deps) (consumer.Controller, error)) func(Deps) (consumer.Controller, error) {
	return func(d Deps) (consumer.Controller, error) {
		d.started = time.Now()
		return construct(d)
	}
}

// jobs checks each watched queue's implementations, and then polls and prunes.
func jobs(d Deps, opts ...pipeline.Option) lifecycle.Component {
	return lifecycle.NewGroup(configcheck.AtStart(d.QueueConfig, d.problems), Poller(d, opts...), Pruner(d))
}

func (d Deps) problems(ctx context.Context, q queueconfig.Queue) []error {
	if q.Stovepipe == nil {
		return nil
	}
	problems := []error{configcheck.Seam("BuildRunner", d.BuildRunner, q), configcheck.Seam("Analyzer", d.Analyzer, q), configcheck.Source(ctx, d.SourceControl, q)}
	if buildrunner.CapabilitiesOf(configcheck.Lookup(d.BuildRunner, q)).NeedsStandIn {
		problems = append(problems, errors.New("its CI starts on a push, so stovepipe needs the runner wrapped in ontrunk.Pushed"))
	}
	return problems
}

func needSeams(d Deps) error {
	return errors.Join(
		stage.Need("Storage", d.Storage),
		stage.Need("QueueConfig", d.QueueConfig),
		stage.Need("SourceControl", d.SourceControl),
		stage.Need("Promoter", d.Promoter),
		stage.Need("BuildRunner", d.BuildRunner),
	)
}

// A job is a delivery, with the settings of its queue.
type job struct {
	consumer.Delivery
	queue queueconfig.Queue
	// config is what was in force when the delivery began.
	config storage.Config
}

// watching gives a handler its job. A message for a queue that is not watched is
// put off, since it may be this replica's config that is out of date.
func watching[P any](handle func(Deps, context.Context, job, P) error) stage.Handler[Deps, P] {
	return func(d Deps, ctx context.Context, in consumer.Delivery, message P) error {
		queue, err := d.watchedQueue(ctx, in.Partition)
		if err != nil {
			return err
		}
		j := job{Delivery: in, queue: queue}
		if j.config, err = d.checkConfig(ctx, j); err != nil {
			return err
		}
		return handle(d, destination.Expect(ctx, j.config.Destination), j, message)
	}
}

func (d Deps) watchedQueue(ctx context.Context, name string) (queueconfig.Queue, error) {
	queue, err := d.QueueConfig.Get(ctx, name)
	if errors.Is(err, entity.ErrNotFound) || (err == nil && queue.Stovepipe == nil) {
		err = consumer.Hold(wakeEvery)
	}
	return queue, err
}

// Controllers holds stovepipe's RPCs, bound to no transport.
type Controllers struct {
	Stovepipe pb.StovepipeServer
}

// NewControllers returns stovepipe's RPCs. They use only Storage, Queues and
// QueueConfig, so any process on the same databases can answer them. Give it the
// options that [pipeline.Construct] gets.
func NewControllers(d Deps, opts ...pipeline.Option) Controllers {
	return Controllers{Stovepipe: &server{Deps: d, Pinger: topickey.Stovepipe, publisher: pipeline.NewPublisher(d, opts...)}}
}
