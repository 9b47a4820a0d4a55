// Package orchestrator takes each request from accepted to ended. It owns the
// plan, the builds and the evidence, and asks runway for every write to git.
//
// A stage does its slow work first, and then takes one step: a transaction that
// locks the queue, reads what is true now and writes what follows. A message that
// is repeated or out of date therefore changes nothing.
package orchestrator

import (
	"time"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/internal/announce"
	"github.com/submitqueue/submitqueue/submitqueue/internal/routing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// Deps is what the orchestrator needs from its host.
type Deps struct {
	Logger  *zap.SugaredLogger
	Scope   tally.Scope
	Storage storage.Storage
	Queues  messagequeue.Stores
	// Gate may be nil, for none.
	Gate consumergate.Gate

	QueueConfig   queueconfig.Store
	SourceControl sourcecontrol.Factory
	BuildRunner   buildrunner.Factory
	// One of Validator and ChangeProvider is needed. With no Validator, a change must
	// keep the submitted head, and pass the validators that its provider declares. A queue
	// that has a forge needs a Validator from package pullrequest.
	Validator      validator.Factory
	ChangeProvider changeprovider.Factory
	// Analyzer may be nil, and then every request affects everything.
	Analyzer conflict.Factory
	// LocalCombiner may be nil, and need not have every queue. If it has a queue whose runner
	// needs no branch, that queue's candidates are not pushed to the remote. It must share its
	// git cache with the queue's SourceControl, and with the Analyzer if that reads candidates.
	LocalCombiner extension.Factory[merger.LocalCombiner]
	// Scorer may be nil, and then the planner's defaults apply.
	Scorer scorer.Factory
	// Policy may be nil, for the usual one.
	Policy planner.Policy
	// Hooks hear of each request's end and of trunk's health.
	Hooks []hook.Receiver
	// CurrentHooks, if set, takes the place of Hooks, for a host that changes them while it runs.
	CurrentHooks func() []hook.Receiver
	// ChangedAt, if set, says when the running host last added or removed a queue, or gave it
	// another repository, runner or analyzer. That counts as a restart does for the whole config.
	ChangedAt func(queue string) time.Time

	// started is when this process took up its config.
	started time.Time
	// config is what was in force when the current delivery began, if that was checked.
	config *storage.Config
	// trialTurn is full while the build stage runs a local trial, of whichever queue.
	trialTurn chan struct{}
}

// Runtime is the part of Deps that the engine uses.
func (d Deps) Runtime() pipeline.Runtime {
	return pipeline.Runtime{
		Service: topickey.Orchestrator, Queues: d.Queues, Outbox: stage.Outbox(d.Storage), Storage: stage.SchemaOf(d.Storage),
		Gate: d.Gate, Logger: d.Logger, Scope: d.Scope,
	}
}

// maxBuilds is how many builds one process follows at once, over all its queues.
const maxBuilds = 4096

// Stages is the orchestrator's pipeline, in the order that a request meets it.
var Stages = table.Stages()

// Route maps the consumer group of each stage that a request passes through to the
// statuses of the requests that wait for it.
func Route() map[string][]entity.Status { return table.Holds(topickey.Orchestrator) }

type row = pipeline.Stage[Deps]

// The first row that has any needs has them all, so that one error names every missing seam.
var table = routing.Table[Deps]{
	{Holds: routing.Accepted, Stage: row{Key: topickey.Start, Job: startUp, New: stage.OfAll(Deps.start), DLQ: stage.Reconciler(Deps.startFailed), Batch: stage.MessagesPerDelivery}},
	{Holds: routing.Checking, Stage: row{Key: topickey.Validate, New: withStartTime(stage.OfAll(withCurrentConfig(usesEvidence, Deps.validate), needValidator, needStorage, needSource, needConfig, needRunner)), DLQ: stage.Reconciler(Deps.validateFailed), Batch: stage.MessagesPerDelivery}},
	{Holds: routing.Checking, Stage: row{Key: topickey.MergeConflictSignal, New: stage.OfAll(Deps.checked), DLQ: stage.Reconciler(Deps.checkedFailed), Batch: stage.MessagesPerDelivery}},
	{Holds: routing.Checking, Stage: row{Key: topickey.Batch, New: withStartTime(stage.OfAll(withCurrentConfig(usesEvidence, Deps.batch), needSource, needConfig, needRunner)), DLQ: stage.Reconciler(Deps.batchFailed), Batch: stage.MessagesPerDelivery}},
	{Holds: routing.CheckingOrPlanned, Stage: row{Key: topickey.Speculate, New: withStartTime(stage.Of(withCurrentConfig(usesEvidence, Deps.speculate), needConfig, needRunner)), Coalesce: true}},
	{Holds: routing.Planned, Stage: row{Key: topickey.PrepareSignal, New: stage.Of(Deps.prepared), DLQ: stage.Reconciler(Deps.preparedFailed)}},
	{Holds: routing.Planned, Stage: row{Key: topickey.Build, New: withTrialTurn(withStartTime(stage.Of(withCurrentConfig(usesEvidence, Deps.build), needRunner, needSource, needConfig))), DLQ: stage.Reconciler(Deps.buildFailed), Concurrency: maxBuilds}},
	{Holds: routing.Planned, Stage: row{Key: topickey.Revalidate, New: withStartTime(stage.Of(Deps.revalidate, needValidator, needSource, needConfig, needRunner)), DLQ: stage.Reconciler(Deps.revalidateFailed)}},
	{Holds: routing.PlannedOrLanding, Stage: row{Key: topickey.MergeSignal, New: stage.Of(Deps.merged)}},
	{Holds: routing.Pending, Stage: row{Key: topickey.Conclude, New: stage.OfAll(Deps.conclude), Batch: stage.MessagesPerDelivery}},
	{Stage: announce.Stage(topickey.Hook, Deps.hooks)},

	{Stage: row{Key: topickey.Cancel, New: stage.Of(Deps.cancel)}},
	{Stage: row{Key: topickey.Pause, New: stage.Of(Deps.pause)}},
	{Holds: routing.Waiting, Stage: row{Key: topickey.Watch, New: withStartTime(stage.Of(withCurrentConfig(readsOnly, Deps.watch), needValidator, needSource, needConfig, needRunner)), Coalesce: true}},
	{Stage: row{Key: topickey.Prune, New: stage.Of(Deps.prune)}},
}

func needStorage(d Deps) error { return stage.Need("Storage", d.Storage) }
func needConfig(d Deps) error  { return stage.Need("QueueConfig", d.QueueConfig) }
func needSource(d Deps) error  { return stage.Need("SourceControl", d.SourceControl) }
func needRunner(d Deps) error  { return stage.Need("BuildRunner", d.BuildRunner) }

func needValidator(d Deps) error {
	if d.ChangeProvider != nil {
		return nil
	}
	return stage.Need("Validator or Deps.ChangeProvider", d.Validator)
}

// Controllers holds the orchestrator's RPCs, bound to no transport.
type Controllers struct {
	Orchestrator pb.OrchestratorServer
}

// NewControllers returns the orchestrator's RPCs.
func NewControllers(Deps, ...pipeline.Option) Controllers {
	return Controllers{Orchestrator: stage.Pinger(topickey.Orchestrator)}
}
