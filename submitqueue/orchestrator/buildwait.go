package orchestrator

import (
	"context"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// recordWait stores what a live build waits for, or, if what is empty, that it runs. A failure
// is only logged, because the build's timeout does not depend on the record.
func (d Deps) recordWait(ctx context.Context, in consumer.Delivery, number int64, what string) {
	record := func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, number)
		if err != nil || !b.Status.Live() {
			return err
		}
		s.queue.BuildWaits.Set(&b, wire.Text(what), s.now)
		return s.store.SaveBuild(ctx, b)
	}
	if err := buildrun.Persist(ctx, func() error { return d.step(ctx, in, record) }); err != nil && ctx.Err() == nil {
		in.Logger.Warnw("cannot store what a build waits for", "build", number, "error", err)
	}
}
