// Package metric describes metrics: their names, labels and help. Code reports to a
// tally scope through a description, and an exporter registers the same one.
package metric

import (
	"fmt"
	"slices"
	"time"

	"github.com/uber-go/tally/v4"
)

// A Kind is a type of series, as Prometheus names it.
type Kind string

// The kinds.
const (
	KindCounter   Kind = "counter"
	KindGauge     Kind = "gauge"
	KindHistogram Kind = "histogram"
)

// A Label has few values, and never one that a caller of the API makes up.
type Label struct {
	Name string
	// Values lists them, or else Bound says what limits them.
	Values []string
	Bound  string
}

// OneOf returns a label that has a fixed list of values.
func OneOf[S ~string](name string, values ...S) Label {
	label := Label{Name: name}
	for _, value := range values {
		label.Values = append(label.Values, string(value))
	}
	return label
}

// CallTimes returns histogram buckets for work that takes from a millisecond to an hour.
func CallTimes() []time.Duration {
	return []time.Duration{
		time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
		time.Second, 5 * time.Second, 30 * time.Second, 5 * time.Minute, time.Hour,
	}
}

// A Series describes one metric.
type Series struct {
	Name    string
	Kind    Kind
	Help    string
	Labels  []Label
	Buckets []time.Duration
}

// LabelNames lists the labels, in the order that their values are given.
func (s Series) LabelNames() []string {
	names := make([]string, len(s.Labels))
	for i, label := range s.Labels {
		names[i] = label.Name
	}
	return names
}

// tagged adds the labels to scope. A nil scope reports nowhere.
func (s Series) tagged(scope tally.Scope, values []string) tally.Scope {
	if len(values) != len(s.Labels) {
		panic(fmt.Sprintf("metric: %s has the labels %q, and was given %q", s.Name, s.LabelNames(), values))
	}
	if scope == nil {
		return tally.NoopScope
	}
	tags := make(map[string]string, len(values))
	for i, value := range values {
		tags[s.Labels[i].Name] = value
	}
	return scope.Tagged(tags)
}

// A Counter counts events in one process.
type Counter struct{ Series }

// NewCounter describes a counter.
func NewCounter(name, help string, labels ...Label) Counter {
	return Counter{Series{Name: name, Kind: KindCounter, Help: help, Labels: labels}}
}

// In returns the instrument for one value of each label.
func (c Counter) In(scope tally.Scope, values ...string) tally.Counter {
	return c.tagged(scope, values).Counter(c.Name)
}

// Zero starts the counter at zero for each value of its last label, given the
// others. Prometheus sees no increase in a series that first appears as 1.
func (c Counter) Zero(scope tally.Scope, others ...string) {
	for _, last := range c.Labels[len(c.Labels)-1].Values {
		c.In(scope, slices.Concat(others, []string{last})...)
	}
}

// A Gauge is a level in one process.
type Gauge struct{ Series }

// NewGauge describes a gauge.
func NewGauge(name, help string, labels ...Label) Gauge {
	return Gauge{Series{Name: name, Kind: KindGauge, Help: help, Labels: labels}}
}

// In returns the instrument for one value of each label.
func (g Gauge) In(scope tally.Scope, values ...string) tally.Gauge {
	return g.tagged(scope, values).Gauge(g.Name)
}

// A Histogram counts durations in one process. Its instrument is a timer, because
// tally's own histograms round each sample up, which spoils the sum.
type Histogram struct{ Series }

// NewHistogram describes a histogram.
func NewHistogram(name, help string, buckets []time.Duration, labels ...Label) Histogram {
	return Histogram{Series{Name: name, Kind: KindHistogram, Help: help, Labels: labels, Buckets: buckets}}
}

// In returns the instrument for one value of each label.
func (h Histogram) In(scope tally.Scope, values ...string) tally.Timer {
	return h.tagged(scope, values).Timer(h.Name)
}
