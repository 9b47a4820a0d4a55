package orchestrator

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// needsStandIns reports whether the builds that a pass starts must be of stand-in commits.
// A runner that is behind a wrapper can say so only by refusing a build. The builds that
// follow that one then get a stand-in from the start.
func (d Deps) needsStandIns(ctx context.Context, s *step, starting []planner.Build) (bool, error) {
	if len(starting) == 0 {
		return false, nil
	}
	runner, err := d.BuildRunner.For(buildrunner.Config{QueueName: s.name})
	if _, declared := runner.(buildrunner.PushTriggered); declared || err != nil {
		return declared, err
	}
	previous := int64(starting[0].ID) - 1
	if previous <= s.queue.DoubtedAt {
		return false, nil // it may have had another runner
	}
	b, err := s.build(ctx, previous)
	if errors.Is(err, entity.ErrNotFound) {
		return false, nil
	}
	return b.StandIn, err
}

// orderStandIn has runway make a build's commit again, after its runner refused the first.
func (d Deps) orderStandIn(ctx context.Context, in consumer.Delivery, number int64) error {
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, number)
		if err != nil || b.Status != entity.BuildRunning || b.StandIn {
			return err
		}
		b.Status, b.StandIn = entity.BuildPreparing, true
		return s.orderCommit(ctx, b)
	})
}
