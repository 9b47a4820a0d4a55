package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/uber-go/tally/v4"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// exportMetrics adds each queue's state to the gateway's /metrics. It is read from the
// database, so it covers the whole fleet.
func exportMetrics(cfg *config.Config, store *sqlstore.Store, scope tally.Scope, exported *exporter.Exporter) {
	var landing []string
	for _, q := range cfg.Queues {
		if q.Lands() {
			landing = append(landing, q.Name)
			metrics.Accepted.In(scope, q.Name)
			metrics.Ended.Zero(scope, q.Name)
			metrics.Wait.In(scope, q.Name)
		}
	}
	exported.Read(metrics.FromQueues, func(ctx context.Context) (samples []metrics.Sample, _ error) {
		for _, queue := range landing {
			more, err := readQueue(ctx, store, queue)
			if err != nil {
				return nil, err
			}
			samples = append(samples, more...)
		}
		return samples, nil
	})
}

func readQueue(ctx context.Context, store storage.Storage, queue string) ([]metrics.Sample, error) {
	state, stateErr := store.Orchestrator().Queue(ctx, queue)
	_, active, countErr := store.Gateway().Position(ctx, entity.RequestID{Queue: queue})
	oldest, oldestErr := store.Gateway().Requests(ctx, queue, false, storage.Page{Limit: 1 + len(state.Waiting)})
	if err := cmp.Or(stateErr, countErr, oldestErr); err != nil {
		return nil, err
	}
	var age time.Duration
	// A request that waits for its reviews is not held up by the queue.
	if oldest = slices.DeleteFunc(oldest, func(r entity.Request) bool { return r.Status == entity.Waiting }); len(oldest) > 0 {
		age = max(0, time.Since(oldest[0].AcceptedAt)) // the database's clock may be ahead
	}
	return append(metrics.Trunk.IsOneOf(cmp.Or(string(state.Health), "unknown"), queue),
		metrics.Active.Is(float64(active), queue),
		metrics.OldestActive.Is(age.Seconds(), queue),
		metrics.Paused.IsTrue(state.Pause != nil, queue),
		metrics.Flakes.Is(float64(state.Flakes), queue),
	), nil
}
