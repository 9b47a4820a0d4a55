package host

import (
	"context"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// ExportStovepipe adds stovepipe's findings to /metrics. The gateway has them as
// well as stovepipe, so that a red trunk does not vanish with stovepipe's process.
func ExportStovepipe(live *config.Live, store *sqlstore.Store, exported *exporter.Exporter) {
	exported.Read(metrics.FromStovepipe, func(ctx context.Context) (samples []metrics.Sample, _ error) {
		for _, q := range live.Current().Queues {
			if q.Stovepipe == nil {
				continue
			}
			trunk, err := store.Stovepipe().Trunk(ctx, q.Name)
			if err != nil {
				return nil, err
			}
			samples = append(samples, trunkSamples(q.Name, trunk)...)
		}
		return samples, nil
	})
}

func trunkSamples(queue string, t storage.Trunk) []metrics.Sample {
	green, health := t.GreenFor(planner.Everything), "unknown"
	if t.Red {
		health = "red"
	} else if green != "" {
		health = "green"
	}
	behind := len(t.Commits) - 1 - t.Index(green)
	return append(metrics.StovepipeTrunk.IsOneOf(health, queue),
		metrics.StovepipeBehind.Is(float64(behind), queue),
		metrics.StovepipeTroubled.IsTrue(t.Troubles != storage.Troubles{}, queue),
	)
}
