package host

import (
	"context"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

func newMetrics(dbs Databases, log *zap.SugaredLogger, held *Resources) (*exporter.Exporter, tally.Scope, error) {
	e, err := exporter.New(log)
	if err != nil {
		return nil, nil, err
	}
	held.add(e.Close)
	e.Read(metrics.FromProcess, func(context.Context) ([]metrics.Sample, error) {
		sent := dbs.Storage.Statements()
		if dbs.Queues != dbs.Storage {
			sent += dbs.Queues.Statements()
		}
		return []metrics.Sample{metrics.Statements.Is(float64(sent))}, nil
	})
	return e, e.Scope, nil
}
