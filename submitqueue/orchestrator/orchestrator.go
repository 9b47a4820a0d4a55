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
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/internal/announce"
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
	// One of Validator and ChangeProvider is needed. With no Validator, a change is
	// wanted for as long as its provider resolves its name to the submitted head,
	// and a GitHub pull request is refused, since no rules would apply to it.
	Validator      validator.Factory
	ChangeProvider changeprovider.Factory
	// Analyzer may be nil, and then every request affects everything.
	Analyzer conflict.Factory
	// Scorer may be nil, and then the planner's defaults apply.
	Scorer scorer.Factory
	// Policy may be nil, for the usual one.
	Policy planner.Policy
	// Hooks hear of each request's end and of trunk's health.
	Hooks []hook.Receiver

	// started is when this process took up its config.
	started time.Time
	// config is what was in force when the current delivery began, if that was checked.
	config *storage.Config
}

// Runtime is the part of Deps that the engine uses.
func (d Deps) Runtime() pipeline.Runtime {
	return pipeline.Runtime{
		Service: topickey.Orchestrator, Queues: d.Queues, Outbox: stage.Outbox(d.Storage),
		Gate: d.Gate, Logger: d.Logger, Scope: d.Scope,
	}
}

// maxBuilds is how many builds one process follows at once, over all its queues.
const maxBuilds = 4096

// Stages is the orchestrator's pipeline, in the order that a request meets it. The first
// row that has any needs has them all, so that one error names every missing seam.
var Stages = []pipeline.Stage[Deps]{
	{Key: topickey.Start, New: stage.OfAll(Deps.start), DLQ: stage.Reconciler(Deps.startFailed), Batch: stage.BatchSize},
	{Key: topickey.Validate, New: timed(stage.OfAll(inForce(usesEvidence, Deps.validate), needValidator, needStorage, needSource, needConfig, needRunner)), DLQ: stage.Reconciler(Deps.validateFailed), Batch: stage.BatchSize},
	{Key: topickey.MergeConflictSignal, New: stage.OfAll(Deps.checked), DLQ: stage.Reconciler(Deps.checkedFailed), Batch: stage.BatchSize},
	{Key: topickey.Batch, New: timed(stage.OfAll(inForce(usesEvidence, Deps.batch), needSource, needConfig, needRunner)), DLQ: stage.Reconciler(Deps.batchFailed), Batch: stage.BatchSize},
	{Key: topickey.Speculate, New: timed(stage.Of(inForce(usesEvidence, Deps.speculate), needConfig, needRunner)), Coalesce: true},
	{Key: topickey.PrepareSignal, New: stage.Of(Deps.prepared), DLQ: stage.Reconciler(Deps.preparedFailed)},
	{Key: topickey.Build, New: timed(stage.Of(inForce(usesEvidence, Deps.build), needRunner, needSource, needConfig)), DLQ: stage.Reconciler(Deps.buildFailed), Concurrency: maxBuilds},
	{Key: topickey.Revalidate, New: timed(stage.Of(Deps.revalidate, needValidator, needSource, needConfig, needRunner)), DLQ: stage.Reconciler(Deps.revalidateFailed)},
	{Key: topickey.MergeSignal, New: stage.Of(Deps.merged)},
	{Key: topickey.Conclude, New: stage.OfAll(Deps.conclude), Batch: stage.BatchSize},
	announce.Stage(topickey.Hook, Deps.hooks),

	{Key: topickey.Cancel, New: stage.Of(Deps.cancel)},
	{Key: topickey.Pause, New: stage.Of(Deps.pause)},
	{Key: topickey.Watch, New: timed(stage.Of(inForce(onlyLooks, Deps.watch), needValidator, needSource, needConfig, needRunner)), Coalesce: true},
	{Key: topickey.Prune, New: stage.Of(Deps.prune)},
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
