package stage

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
)

// Pruner returns a component that calls prune with each queue, and the time before
// which its finished work has been kept long enough. It does so at the start and
// then hourly, or more often for a queue that keeps its work for less.
func Pruner(config queueconfig.Store, log *zap.SugaredLogger, prune func(context.Context, queueconfig.Queue, time.Time) error) lifecycle.Component {
	warn := func(ctx context.Context, err error, queue string) {
		if err != nil && ctx.Err() == nil && log != nil {
			log.Warnw("cannot prune finished work", "queue", queue, "error", err)
		}
	}
	return lifecycle.Loop(func(ctx context.Context) {
		for {
			queues, err := config.List(ctx)
			warn(ctx, err, "")
			pause := time.Hour
			for _, q := range queues {
				if q.Keep > 0 {
					pause = min(pause, max(q.Keep, time.Second))
					warn(ctx, prune(ctx, q, time.Now().Add(-q.Keep)), q.Name)
				}
			}
			if lifecycle.Sleep(ctx, pause) != nil {
				return
			}
		}
	}, nil)
}
