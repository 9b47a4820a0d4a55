package exporter

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/metric"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// readTimeout is well within Prometheus's usual 10 s, so that a database that
// hangs does not cost the scrape its other series.
const readTimeout = 6 * time.Second

// A Reader reads one source. It must return once its context has ended.
type Reader func(context.Context) ([]metrics.Sample, error)

// Read has each scrape call read, in place of any earlier reader of the source.
// It must be called before the exporter serves.
func (e *Exporter) Read(source metrics.Source, read Reader) { e.sources.readers[source] = read }

type sources struct {
	log     *zap.SugaredLogger
	readers map[metrics.Source]Reader
}

// Describe promises nothing, since any series may be absent.
func (*sources) Describe(chan<- *prometheus.Desc) {}

func (s *sources) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	report := func(source metrics.Source, read Reader) {
		found, err := collect(ctx, read)
		if err != nil {
			s.log.Warnw("a scrape lacks some metrics", "source", source, "error", err)
		}
		for _, m := range append(found, convert(metrics.Readable.IsTrue(err == nil, string(source)))) {
			out <- m
		}
	}
	var reading sync.WaitGroup
	for source, read := range s.readers {
		if source != metrics.FromProcess {
			reading.Go(func() { report(source, read) })
		}
	}
	reading.Wait()
	// It counts the others' statements, and so comes last to count them all.
	if read, ok := s.readers[metrics.FromProcess]; ok {
		report(metrics.FromProcess, read)
	}
}

// collect returns all of a source's series or none.
func collect(ctx context.Context, read Reader) (found []prometheus.Metric, err error) {
	// No HTTP server recovers for this goroutine.
	defer func() {
		if r := recover(); r != nil {
			found, err = nil, fmt.Errorf("panic: %v", r)
		}
	}()
	samples, err := read(ctx)
	if err != nil {
		return nil, err
	}
	for _, sample := range samples {
		found = append(found, convert(sample))
	}
	return found, nil
}

func convert(s metrics.Sample) prometheus.Metric {
	kind := prometheus.GaugeValue
	if s.Of.Kind == metric.KindCounter {
		kind = prometheus.CounterValue
	}
	return prometheus.MustNewConstMetric(prometheus.NewDesc(s.Of.FullName(), s.Of.Help, s.Of.LabelNames(), nil), kind, s.Value, s.Labels...)
}
