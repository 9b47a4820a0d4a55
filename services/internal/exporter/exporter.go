// Package exporter serves the catalogue's series to Prometheus.
package exporter

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/uber-go/tally/v4"
	tallyprom "github.com/uber-go/tally/v4/prometheus"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/metric"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// An Exporter is the /metrics of one server.
type Exporter struct {
	http.Handler
	io.Closer
	// Scope is where the services report.
	Scope tally.Scope

	sources *sources
}

// New returns an exporter with a registry of its own, so that several servers can
// share a process.
func New(log *zap.SugaredLogger) (*Exporter, error) {
	registry, read := prometheus.NewRegistry(), &sources{log: log, readers: map[metrics.Source]Reader{}}
	registry.MustRegister(read, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reporter := tallyprom.NewReporter(tallyprom.Options{
		Registerer:       registry,
		DefaultTimerType: tallyprom.HistogramTimerType,
		OnRegisterError:  func(err error) { log.Warnw("a metric is not exported", "error", err) },
	})
	var err error
	for _, series := range metrics.All() {
		err = errors.Join(err, register(reporter, series))
	}
	if err != nil {
		return nil, err
	}
	// Prometheus allows any label value, and a queue's name should read as it is.
	sanitize := tallyprom.DefaultSanitizerOpts
	sanitize.ValueCharacters = tally.ValidCharacters{Ranges: []tally.SanitizeRange{{0, unicode.MaxRune}}}
	scope, closer := tally.NewRootScope(tally.ScopeOptions{
		Prefix: metrics.Prefix, Separator: tallyprom.DefaultSeparator, SanitizeOptions: &sanitize,
		CachedReporter: reporter, OmitCardinalityMetrics: true,
	}, time.Second)
	return &Exporter{Handler: handler(registry), Closer: closer, Scope: scope, sources: read}, nil
}

// handler gives a caller who may read only some queues just the series of those. The others,
// which have no queue label, are of all queues together.
func handler(registry prometheus.Gatherer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := access.CallerOf(r.Context())
		hidden := func(m *dto.Metric) bool {
			queue := access.WholeServer
			for _, label := range m.Label {
				if label.GetName() == "queue" {
					queue = label.GetValue()
				}
			}
			return !caller.Sees(queue)
		}
		visible := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
			families, err := registry.Gather()
			for _, family := range families {
				family.Metric = slices.DeleteFunc(family.Metric, hidden)
			}
			return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return len(f.Metric) == 0 }), err
		})
		promhttp.HandlerFor(visible, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// register gives the reporter what a scope cannot: the help and the buckets.
func register(reporter tallyprom.Reporter, s metrics.Series) (err error) {
	switch {
	case s.Source != "":
	case s.Kind == metric.KindCounter:
		_, err = reporter.RegisterCounter(s.FullName(), s.LabelNames(), s.Help)
	case s.Kind == metric.KindGauge:
		_, err = reporter.RegisterGauge(s.FullName(), s.LabelNames(), s.Help)
	default:
		_, err = reporter.RegisterTimer(s.FullName(), s.LabelNames(), s.Help, &tallyprom.RegisterTimerOptions{
			TimerType: tallyprom.HistogramTimerType, HistogramBuckets: tally.DurationBuckets(s.Buckets).AsValues(),
		})
	}
	return err
}
