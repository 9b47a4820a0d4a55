package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/uber-go/tally/v4"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// exportMetrics adds each queue's state to the gateway's /metrics. It is read from the
// database, so it covers the whole fleet.
func exportMetrics(live *config.Live, store *sqlstore.Store, scope tally.Scope, exported *exporter.Exporter) {
	landing := config.Derive(live, func(cfg *config.Config) (queues []queueconfig.Queue) {
		for _, q := range cfg.Settings() {
			if !q.WatchOnly {
				queues = append(queues, q)
				metrics.Accepted.In(scope, q.Name)
				metrics.Ended.Zero(scope, q.Name)
				metrics.Wait.In(scope, q.Name)
			}
		}
		return queues
	})
	landing() // so that the first scrape has the zeros
	exported.Read(metrics.FromQueues, func(ctx context.Context) (samples []metrics.Sample, _ error) {
		for _, queue := range landing() {
			more, err := readQueue(ctx, store, queue)
			if err != nil {
				return nil, err
			}
			samples = append(samples, more...)
		}
		return samples, nil
	})
}

// oldestRead is how many requests are read to find the longest wait. The oldest request need
// not have it, because time spent waiting for reviews does not count.
const oldestRead = 100

func readQueue(ctx context.Context, store storage.Storage, settings queueconfig.Queue) ([]metrics.Sample, error) {
	queue := settings.Name
	state, stateErr := store.Orchestrator().Queue(ctx, queue)
	_, active, countErr := store.Gateway().Position(ctx, entity.RequestID{Queue: queue})
	oldest, oldestErr := store.Gateway().Requests(ctx, queue, false, storage.Page{Limit: oldestRead + len(state.Waiting)})
	if err := cmp.Or(stateErr, countErr, oldestErr); err != nil {
		return nil, err
	}
	var age time.Duration
	for _, r := range oldest {
		if r.Status != entity.Waiting {
			age = max(age, r.Waited(time.Now()))
		}
	}
	return append(metrics.Trunk.IsOneOf(cmp.Or(string(state.Health), "unknown"), queue),
		metrics.Active.Is(float64(active), queue),
		metrics.OldestActive.Is(age.Seconds(), queue),
		metrics.Paused.IsTrue(state.Pause != nil, queue),
		metrics.Frozen.IsTrue(state.Freezes.At(settings.Freezes, time.Now()) != nil, queue),
		metrics.Flakes.Is(float64(state.Flakes), queue),
	), nil
}
