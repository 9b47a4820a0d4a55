package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// A cutShort is the error of a build that the machine did not let finish, and that is not to
// be run again. Its text becomes the build's summary.
type cutShort string

func (c cutShort) Error() string { return string(c) }

const (
	serverWentDown     cutShort = "the server went down while it ran"
	serverKeptStalling cutShort = "the server kept stalling while it ran"
	diskWasFull        cutShort = "it stopped because the disk is full"
)

// hitsEveryBuild reports whether all the builds on the machine are cut short together.
func (c cutShort) hitsEveryBuild() bool { return c == serverWentDown || c == serverKeptStalling }

// maxStalls is how often a build's process may stall before that counts as a crash does. A stall
// seldom has to do with the build, but one that makes its machine swap must come to an end too.
const maxStalls = 4

// takeOver handles a build whose last run was lost by another process. If that process died, the
// build was cut short. If it only stalled, the build is run again.
func (d Deps) takeOver(ctx context.Context, in consumer.Delivery, b entity.Build) error {
	in.Logger.Infow("another process has lost this build; finding out whether it died", "build", b.ID.Number, "node", b.RunBy.Node)
	switch died, err := nodes.Died(ctx, nodes.Process(*b.RunBy)); {
	case err != nil:
		return err
	case died:
		return d.endCutShort(ctx, in, b.ID.Number, serverWentDown)
	case b.Stalls+1 >= maxStalls:
		return d.endCutShort(ctx, in, b.ID.Number, serverKeptStalling)
	}
	err := d.step(ctx, in, func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, b.ID.Number)
		if err != nil || !b.Status.Live() {
			return err
		}
		b.RunBy, b.Stalls = nil, b.Stalls+1
		return s.store.SaveBuild(ctx, b)
	})
	return cmp.Or(err, consumer.Hold(0)) // the build may have ended during the wait
}

// asCutShort returns the error of a build's last run as a [cutShort], if it is one.
//
// If a build of trunk alone finds the disk full, no change is the cause. That is an outage,
// which is waited out for the recheck interval before it counts as a failure of trunk.
func asCutShort(err error, b entity.Build, in consumer.Delivery, recheck time.Duration) error {
	switch {
	case errors.Is(err, buildrunner.ErrKilled):
		return cutShort(err.Error())
	case errors.Is(err, disk.ErrFull) && (len(b.Requests) > 0 || in.FailingFor >= recheck):
		return diskWasFull
	default:
		return err
	}
}

// endCutShort records that a build was cut short. The planner then finds out by trials whose
// fault that was.
func (d Deps) endCutShort(ctx context.Context, in consumer.Delivery, number int64, cause cutShort) error {
	return buildrun.Persist(ctx, func() error {
		return d.endBuild(ctx, in, number, func(b *entity.Build) {
			b.Status, b.CutShort, b.Summary = entity.BuildFailed, true, wire.Text(string(cause))
		})
	})
}
