package storage

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

// Stovepipe holds what is known of each trunk, and the builds that showed it.
// They are numbered separately from the orchestrator's builds.
type Stovepipe interface {
	BuildRecords
	TestRecords

	// Trunk returns a queue's trunk, which is zero before it has been seen.
	Trunk(ctx context.Context, queue string) (Trunk, error)
	// Lock holds the trunk until the transaction ends, and returns it and the time
	// on the database's clock.
	Lock(ctx context.Context, queue string) (Trunk, time.Time, error)
	SaveTrunk(ctx context.Context, queue string, t Trunk) error

	Build(ctx context.Context, id entity.BuildID) (entity.Build, error)
	// LatestBuilds lists builds, newest first.
	LatestBuilds(ctx context.Context, queue string, limit int) ([]entity.Build, error)
	SaveBuild(ctx context.Context, b entity.Build) error
	// Output lists the chunks of a build's log.
	Output(ctx context.Context, id entity.BuildID, page Page) ([]Chunk, error)
	// OutputEnd returns the last size bytes of a build's log, or all if it has fewer.
	OutputEnd(ctx context.Context, id entity.BuildID, size int) ([]byte, error)
}

// Trunk is stovepipe's state for one queue.
type Trunk struct {
	search.State `json:"search"`
	Config       Config `json:"config,omitzero"`
	// Promotion is the last that was asked for, and Promoted is where its branch
	// was last left or found.
	Promotion Promotion  `json:"promotion,omitzero"`
	Promoted  entity.SHA `json:"promoted,omitempty"`
	// RetryBlockedAt is when builds that could not be run are tried again.
	RetryBlockedAt time.Time `json:"unshelve_at,omitzero"`
	Troubles       Troubles  `json:"troubles,omitzero"`
	// BuildWaits has the live builds that wait for a machine.
	BuildWaits entity.BuildWaits `json:"build_waits,omitempty"`
}

// A Promotion is a branch and the commit that it should hold.
type Promotion struct {
	Branch string     `json:"branch"`
	Commit entity.SHA `json:"commit"`
}

// Troubles has the error of each job whose latest attempt failed.
type Troubles struct {
	Reading   string `json:"reading,omitempty"`
	Building  string `json:"building,omitempty"`
	Promoting string `json:"promoting,omitempty"`
}
