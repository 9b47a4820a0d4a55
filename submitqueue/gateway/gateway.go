// Package gateway is the service that users call. It owns the request log,
// passes requests, cancels and pauses to the orchestrator, and answers queries.
package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/counter"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/health"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// Deps is what the gateway needs from its host.
type Deps struct {
	Logger  *zap.SugaredLogger
	Scope   tally.Scope
	Storage storage.Storage
	Queues  messagequeue.Stores
	// Gate holds the gateway's own stages. It may be nil, for none. Operators can
	// move the gates of any service that uses the same backend, or the db backend.
	Gate consumergate.Gate

	Counter        counter.Counter
	QueueConfig    queueconfig.Store
	ChangeProvider changeprovider.Factory
	SourceControl  sourcecontrol.Factory
	// Forge may be nil, if no queue has one.
	Forge forge.Factory
	// Combiner and Validator serve Preview, and should be those of runway and the orchestrator.
	// Without a Combiner, that call is refused. Validator may be nil where the orchestrator's is.
	Combiner  extension.Factory[merger.Combiner]
	Validator validator.Factory
}

// Runtime is the part of Deps that the engine uses.
func (d Deps) Runtime() pipeline.Runtime {
	return pipeline.Runtime{
		Service: topickey.Gateway, Queues: d.Queues, Outbox: stage.Outbox(d.Storage), Storage: stage.SchemaOf(d.Storage),
		Gate: d.Gate, Logger: d.Logger, Scope: d.Scope,
	}
}

// Stages is the gateway's pipeline.
var Stages = []pipeline.Stage[Deps]{
	{Key: topickey.Log, Job: checkAndPrune, New: stage.OfAll(Deps.log, needSeams), Batch: stage.MessagesPerDelivery},
	{Key: topickey.Listen, Job: startListening, New: stage.Of(Deps.listen), Coalesce: true},
	// GitHub asks that writes not be made many at once.
	{Key: topickey.Report, New: stage.Of(Deps.report), Coalesce: true, Concurrency: 4},
	{Key: topickey.Revert, New: stage.Of(Deps.revert)},
}

// checkAndPrune is the job that checks each queue's implementations, and then runs the [Pruner].
func checkAndPrune(d Deps, opts ...pipeline.Option) lifecycle.Component {
	problems := func(ctx context.Context, q queueconfig.Queue) []error {
		return []error{configcheck.Seam("ChangeProvider", d.ChangeProvider, q), configcheck.Source(ctx, d.SourceControl, q)}
	}
	return lifecycle.NewGroup(configcheck.AtStart(d.QueueConfig, problems), Pruner(d, opts...))
}

// needSeams also checks what the RPCs need, so that a missing dependency is found at boot.
func needSeams(d Deps) error {
	return errors.Join(
		stage.Need("Storage", d.Storage),
		stage.Need("Counter", d.Counter),
		stage.Need("QueueConfig", d.QueueConfig),
		stage.Need("ChangeProvider", d.ChangeProvider),
		stage.Need("SourceControl", d.SourceControl),
	)
}

// Controllers holds the gateway's RPCs, bound to no transport.
type Controllers struct {
	Gateway pb.GatewayServer
	// Webhook takes the forges' deliveries. It checks their signatures, and needs no
	// other guard.
	Webhook http.Handler
	// Listen starts the polling of the forges. Starting the stages does that too, and a
	// second call does no harm.
	Listen func(context.Context) error
	// Lookout keeps reading which nodes there are, so that Health can still ask them
	// when the database is away. Without it, Health asks those that a call last saw.
	Lookout lifecycle.Component
}

// NewControllers returns the gateway's RPCs. Give it the options that
// [pipeline.Construct] gets.
func NewControllers(d Deps, opts ...pipeline.Option) Controllers {
	s := newServer(d, pipeline.NewPublisher(d, opts...))
	return Controllers{Gateway: s, Webhook: http.HandlerFunc(s.pullHandler().ServeWebhook), Listen: s.pullHandler().StartListening, Lookout: lifecycle.Loop(s.keepLookout, nil)}
}

func newServer(d Deps, publisher consumer.Publisher) *server {
	s := &server{
		Deps:         d,
		Pinger:       topickey.Gateway,
		visible:      access.Visible(d.QueueConfig),
		requests:     boundPullRecords{d.Storage.Gateway(), d},
		orchestrator: d.Storage.Orchestrator(),
		publisher:    publisher,
	}
	s.monitor = &health.Monitor{
		Runtime: d.Runtime(), Needs: s.needs, LongRunning: buildGroups(), Gates: s.gates, WaitingBuilds: s.waitingBuilds, Setbacks: s.setbacks,
		Mismatches: s.mismatches, Remotes: s.remotes,
	}
	return s
}
