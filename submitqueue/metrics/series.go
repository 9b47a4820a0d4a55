// Package metrics is the catalogue of the series that SubmitQueue reports: its own,
// and those that the platform declares.
//
// Code takes its instruments from here and never from a tally scope, so a name, a
// label or a bucket is written once.
package metrics

import (
	"slices"

	"github.com/submitqueue/submitqueue/platform/metric"
)

// Prefix is the name of the scope that sq reports to.
const Prefix = "sq"

// A Series is an entry in the catalogue.
type Series struct {
	metric.Series
	// Section is its heading in the docs.
	Section string
	// Source is empty unless the series is a [Reading].
	Source Source
}

// All returns the catalogue, in the order that it is declared.
func All() []Series { return slices.Clone(catalogue) }

// FullName is the name that Prometheus sees.
func (s Series) FullName() string { return Prefix + "_" + s.Name }

// A Reading is a figure that is read from its [Source] at each scrape.
// A tally gauge would not do: it repeats its last value when the truth is unknown.
type Reading struct{ Series }

// A Source is a set of readings that are taken together. If that fails, all are absent.
type Source string

// A Sample is the value of a reading for one value of each label.
type Sample struct {
	Of     Reading
	Value  float64
	Labels []string
}

// Is returns a sample of r.
func (r Reading) Is(value float64, labels ...string) Sample { return Sample{r, value, labels} }

// IsTrue returns a sample that is 1 or 0.
func (r Reading) IsTrue(holds bool, labels ...string) Sample {
	if holds {
		return r.Is(1, labels...)
	}
	return r.Is(0, labels...)
}

// IsOneOf returns a sample for each value of r's last label, given the others. The
// one for state is 1, and the rest are 0.
func (r Reading) IsOneOf(state string, others ...string) (samples []Sample) {
	for _, last := range r.Labels[len(r.Labels)-1].Values {
		samples = append(samples, r.IsTrue(last == state, slices.Concat(others, []string{last})...))
	}
	return samples
}

// catalogue is filled as the package's variables are initialised, and never after.
var catalogue []Series

// A section declares series under one heading.
type section string

// include adds series to the catalogue, and returns them.
func (s section) include(all ...metric.Series) []metric.Series {
	for _, series := range all {
		catalogue = append(catalogue, Series{Series: series, Section: string(s)})
	}
	return all
}

// add adds a counter, a gauge or a histogram to the catalogue, and returns it.
func add[M metric.Counter | metric.Gauge | metric.Histogram](s section, m M) M {
	s.include(struct{ metric.Series }(m).Series)
	return m
}

func (s section) reading(from Source, kind metric.Kind, name, help string, labels ...metric.Label) Reading {
	series := Series{Series: metric.Series{Name: name, Kind: kind, Help: help, Labels: labels}, Section: string(s), Source: from}
	catalogue = append(catalogue, series)
	return Reading{series}
}
