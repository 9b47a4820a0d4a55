package storage

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// OrchestratorReader is what other services may see of the orchestrator.
type OrchestratorReader interface {
	// Queue returns a queue's state, which is zero before its first request.
	Queue(ctx context.Context, name string) (Queue, error)
	// QueueNames lists the queues that have state, including those that are no longer configured.
	QueueNames(ctx context.Context) ([]string, error)
	// Plan returns the planner's state as its last pass left it.
	Plan(ctx context.Context, queue string) (*planner.State, error)
	Build(ctx context.Context, id entity.BuildID) (entity.Build, error)
	Builds(ctx context.Context, queue string, page Page) ([]entity.Build, error)
	// LatestBuilds and LatestEnded list builds and ended requests, newest first.
	LatestBuilds(ctx context.Context, queue string, limit int) ([]entity.Build, error)
	LatestEnded(ctx context.Context, queue string, limit int) ([]Request, error)
	// Output lists the chunks of a build's log.
	Output(ctx context.Context, id entity.BuildID, page Page) ([]Chunk, error)
	// OutputEnd returns the last size bytes of a build's log, or all if it has fewer.
	OutputEnd(ctx context.Context, id entity.BuildID, size int) ([]byte, error)
	// BuildCounts sums up the builds that ended in each period.
	BuildCounts(ctx context.Context, queue string, periods Periods) ([]BuildCount, error)
	BuildStats(ctx context.Context, queue string, span Span) (BuildStats, error)
	// Pushes lists the pushes that landed.
	Pushes(ctx context.Context, queue string, page Page) ([]entity.Push, error)
}

// Orchestrator holds requests in flight, builds and evidence.
type Orchestrator interface {
	OrchestratorReader
	BuildRecords
	TestRecords

	// Lock holds the queue until the transaction ends, and returns its state and
	// the time on the database's clock.
	Lock(ctx context.Context, queue string) (Queue, time.Time, error)
	SaveQueue(ctx context.Context, name string, q Queue) error
	SavePlan(ctx context.Context, queue string, plan *planner.State) error

	Request(ctx context.Context, id entity.RequestID) (Request, error)
	// ActiveRequests lists the requests that have not ended.
	ActiveRequests(ctx context.Context, queue string, page Page) ([]Request, error)
	// AddRequest stores a request for the first time. Below and Above never list a try.
	AddRequest(ctx context.Context, r Request) error
	SaveRequest(ctx context.Context, r Request) error
	// PruneRequests removes the requests through that number, which have all ended.
	// It needs no lock.
	PruneRequests(ctx context.Context, queue string, through int64) error

	// SaveCommits replaces the set of a request's commits that are not on trunk.
	SaveCommits(ctx context.Context, id entity.RequestID, commits []entity.SHA) error
	// HasLanded reports whether a request with that head among its changes has landed.
	HasLanded(ctx context.Context, queue string, head entity.SHA) (bool, error)
	// Below lists the other requests, ended or not, with a head among its commits.
	Below(ctx context.Context, id entity.RequestID) ([]Request, error)
	// Above lists the other requests with one of its heads among their commits.
	Above(ctx context.Context, id entity.RequestID) ([]Request, error)

	SaveBuild(ctx context.Context, b entity.Build) error
	// PassedBuild returns the newest build that ran on all of that tree and passed.
	PassedBuild(ctx context.Context, queue string, tree entity.SHA) (entity.Build, error)

	// AddPush records a push that landed.
	AddPush(ctx context.Context, queue string, p entity.Push) error
}

// Queue is the small part of a queue's state, which every step reads.
type Queue struct {
	// Config is in force. NextConfig replaces it as soon as runway has answered for the
	// push that it holds, and meanwhile runway begins no attempt at that push.
	Config     Config  `json:"config,omitzero"`
	NextConfig *Config `json:"next_config,omitempty"`
	// Past has the queue's earlier destinations, oldest first.
	Past []Period `json:"past,omitempty"`
	// Restores has the times that the database was restored, oldest first.
	Restores []Restore `json:"restores,omitempty"`

	// Trunk is the commit that the plan will be based on once the planner has read
	// PlannerEvents. Origin is the first trunk commit that the queue saw.
	Trunk  entity.SHA `json:"trunk,omitempty"`
	Origin entity.SHA `json:"origin,omitempty"`

	Health planner.Health `json:"health,omitempty"`
	// AnnouncedRed is set from when the hooks are told that trunk is red until it recovers.
	AnnouncedRed bool `json:"announced_red,omitempty"`
	// ReuseAfter is the number of the newest build when trunk was last suspected of being
	// broken. The cause may lie outside the repository, so the results of the builds up
	// to that number are not reused.
	ReuseAfter int64 `json:"doubted_at,omitempty"`
	// RecheckAt is when a red trunk is to be built again.
	RecheckAt time.Time `json:"recheck_at,omitzero"`
	Flakes    int32     `json:"flakes,omitempty"`
	Pause     *Pause    `json:"pause,omitempty"`
	// PauseOrder is the number of the last order to pause or resume.
	PauseOrder int64 `json:"pause_order,omitempty"`
	// Freezes has what people have done about freezes, and FreezeOrder is the number of
	// the last such order.
	Freezes     freeze.State `json:"freezes,omitzero"`
	FreezeOrder int64        `json:"freeze_order,omitempty"`
	// PlannedFrozen is set if the queue was frozen at the planner's last pass.
	PlannedFrozen bool `json:"planned_frozen,omitempty"`
	// Watched is set while a message on "watch" keeps polling the remote.
	Watched bool `json:"watched,omitempty"`

	// Waiting has the requests whose status is waiting, in the order in which polls ask about them.
	Waiting []int64 `json:"waiting,omitempty"`

	// Tries has the tries that are queued or being built, oldest first.
	Tries []Try `json:"tries,omitempty"`

	// BuildWaits has the live builds that wait for a machine.
	BuildWaits entity.BuildWaits `json:"build_waits,omitempty"`

	Setbacks Setbacks `json:"setbacks,omitzero"`

	// Mismatch is the last time that the forge merged something other than what was built.
	Mismatch Mismatch `json:"mismatch,omitzero"`

	// Push is the push in flight.
	Push     *entity.Push `json:"push,omitempty"`
	LastPush int64        `json:"last_push,omitempty"`
	// SinglePushes counts the coming pushes that are to carry one request each, after a
	// longer one failed and left it unclear which request was the cause.
	SinglePushes int `json:"singly,omitempty"`

	// PlannerEvents are for the planner's next pass, oldest first. The list stays short,
	// because requests that the plan has no room for wait in the Backlog.
	PlannerEvents []planner.Event `json:"news,omitempty"`

	Backlog Backlog `json:"shelf,omitzero"`
}

// SettledTrunk takes a commit at which trunk was found before q was read. While the forge is
// merging, that may be a commit of which the ledger does not know yet, so it returns the one before.
func (q Queue) SettledTrunk(found entity.SHA) entity.SHA {
	if q.Push != nil && q.Push.Handed && q.Push.ByForge {
		return q.Push.Base
	}
	return found
}

// A Try is a request that is only to be built, with its live build or 0.
type Try struct {
	Request int64 `json:"request"`
	Build   int64 `json:"build,omitempty"`
}

// A Mismatch is a merge by the forge that differed from what was built.
type Mismatch struct {
	Request int64     `json:"request"`
	Detail  string    `json:"detail"`
	At      time.Time `json:"at"`
	// Unbuilt is set until trunk has been built, and meanwhile nothing lands.
	Unbuilt bool `json:"unbuilt,omitempty"`
}

// Setbacks names the pending request that outside pushes have most often made start again.
type Setbacks struct {
	Request int64 `json:"request,omitempty"`
	Count   int   `json:"count,omitempty"`
	// Authors are those of the latest pushes that set any pending request back.
	Authors []string `json:"authors,omitempty"`
}

// A Backlog counts the checked requests that the plan has no room for yet.
type Backlog struct {
	// Count is how many requests are [InBacklog]. All have numbers above After.
	Count int   `json:"count,omitempty"`
	After int64 `json:"after,omitempty"`
	// InPlan is how many requests are [InPlan], and PlanCapacity is how many may be.
	InPlan       int `json:"seated,omitempty"`
	PlanCapacity int `json:"seats,omitempty"`
}

// A Place is where a request waits once it has been checked, until it ends.
type Place string

// The places. Their values are stored, and so cannot change.
const (
	InBacklog Place = "shelved"
	// InPlan includes a request that is on its way to the plan.
	InPlan Place = "seated"
)

// A Pause holds back a queue's landings.
type Pause struct {
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

// Request is a request with the orchestrator's own notes.
type Request struct {
	entity.Request
	Place Place `json:"place,omitempty"`
	// Admitted is set once the planner has been told of it.
	Admitted bool `json:"admitted,omitempty"`
	// Prior is the scorer's first estimate of its chance to pass, and Broken is set if
	// failing builds rejected it. The learned scorer is trained on the two.
	Prior  float64 `json:"prior,omitempty"`
	Broken bool    `json:"broken,omitempty"`
	// Tested is set if its own checks may stand in for its first build.
	Tested *entity.Tested `json:"tested,omitempty"`
	// Targets is what the build of a try is to verify.
	Targets planner.Targets `json:"targets,omitempty"`
	// CancelReason is the reason of a cancel that came during a push. It takes effect if the
	// push fails after all.
	CancelReason string `json:"cancel_reason,omitempty"`
}

// A Chunk is a piece of a build's log.
type Chunk struct {
	Number int64
	Data   []byte
}
