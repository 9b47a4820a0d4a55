// Package runway moves a queue's trunk, by a push or through the forge, and keeps the
// candidate branches that builds run on. It decides nothing; it does what the
// orchestrator asks and reports what git then shows.
package runway

import (
	"time"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/routing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// Deps is what runway needs from its host.
type Deps struct {
	Logger  *zap.SugaredLogger
	Scope   tally.Scope
	Storage storage.Storage
	Queues  messagequeue.Stores
	// Gate may be nil, for none.
	Gate consumergate.Gate

	Merger merger.Factory
	// Forge may be nil, if no queue has one.
	Forge forge.Factory
	// Tickets may be nil. With it, nothing lands while the database is behind the remote: see
	// [ErrDatabaseBehind]. Each Merger must then be git's, or pass on its ReadTicket.
	Tickets storage.Tickets

	// started is when the merge stage was constructed.
	started time.Time
}

// Runtime is the part of Deps that the engine uses.
func (d Deps) Runtime() pipeline.Runtime {
	return pipeline.Runtime{
		Service: topickey.Runway, Queues: d.Queues, Outbox: stage.Outbox(d.Storage), Storage: stage.SchemaOf(d.Storage),
		Gate: d.Gate, Logger: d.Logger, Scope: d.Scope,
	}
}

// Stages is runway's pipeline.
var Stages = table.Stages()

// Route maps the consumer group of each stage that a request passes through to the
// statuses of the requests that wait for it.
func Route() map[string][]entity.Status { return table.Holds(topickey.Runway) }

type row = pipeline.Stage[Deps]

var table = routing.Table[Deps]{
	{Holds: routing.Checking, Stage: row{Key: topickey.MergeConflictCheck, New: stage.OfAll(Deps.check, needStorage, needMerger), DLQ: stage.Reconciler(Deps.checkFailed), Batch: stage.MessagesPerDelivery}},
	{Holds: routing.Planned, Stage: row{Key: topickey.Prepare, New: stage.Of(Deps.prepare, needStorage, needMerger), DLQ: stage.Reconciler(Deps.prepareFailed)}},
	{Holds: routing.PlannedOrLanding, Stage: row{Key: topickey.Merge, New: newMerge, DLQ: stage.Reconciler(Deps.mergeFailed)}},
	{Stage: row{Key: topickey.Sweep, New: stage.Of(Deps.sweep, needMerger), Coalesce: true}},
}

func newMerge(d Deps) (consumer.Controller, error) {
	d.started = time.Now()
	return stage.Of(Deps.merge, needStorage, needMerger)(d)
}

func needStorage(d Deps) error { return stage.Need("Storage", d.Storage) }
func needMerger(d Deps) error  { return stage.Need("Merger", d.Merger) }

// Controllers holds runway's RPCs, bound to no transport.
type Controllers struct {
	Runway pb.RunwayServer
}

// NewControllers returns runway's RPCs.
func NewControllers(Deps, ...pipeline.Option) Controllers {
	return Controllers{Runway: stage.Pinger(topickey.Runway)}
}
