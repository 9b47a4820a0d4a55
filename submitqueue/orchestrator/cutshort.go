package orchestrator

import (
	"context"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/disk"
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
	serverWentDown cutShort = "the server went down while it ran"
	diskWasFull    cutShort = "it stopped because the disk is full"
)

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
