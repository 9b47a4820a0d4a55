package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/submitqueue/submitqueue/internal/metrics"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// exportMetrics has the gateway's /metrics speak for the whole fleet.
func exportMetrics(h host.Host) {
	var landing []string
	for _, q := range h.Config.Queues {
		if q.Lands() {
			landing = append(landing, q.Name)
			metrics.Accepted.In(h.Scope, q.Name)
			metrics.Ended.Zero(h.Scope, q.Name)
			metrics.Wait.In(h.Scope, q.Name)
		}
	}
	h.Metrics.Read(metrics.FromQueues, func(ctx context.Context) (samples []metrics.Sample, _ error) {
		for _, queue := range landing {
			more, err := readQueue(ctx, h.Storage, queue)
			if err != nil {
				return nil, err
			}
			samples = append(samples, more...)
		}
		return samples, nil
	})
	h.ExportStovepipe()
}

func readQueue(ctx context.Context, store storage.Storage, queue string) ([]metrics.Sample, error) {
	state, stateErr := store.Orchestrator().Queue(ctx, queue)
	_, active, countErr := store.Gateway().Position(ctx, entity.RequestID{Queue: queue})
	oldest, oldestErr := store.Gateway().Requests(ctx, queue, false, storage.Page{Limit: 1})
	if err := cmp.Or(stateErr, countErr, oldestErr); err != nil {
		return nil, err
	}
	var age time.Duration
	if len(oldest) > 0 {
		age = max(0, time.Since(oldest[0].AcceptedAt)) // the database's clock may be ahead
	}
	return append(metrics.Trunk.IsOneOf(cmp.Or(string(state.Health), "unknown"), queue),
		metrics.Active.Is(float64(active), queue),
		metrics.OldestActive.Is(age.Seconds(), queue),
		metrics.Paused.IsTrue(state.Pause != nil, queue),
		metrics.Flakes.Is(float64(state.Flakes), queue),
	), nil
}
