package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// A timeRange is how far back the charts look, and in how many bars.
type timeRange struct {
	Name, Start string
	each        time.Duration
	bars        int
}

var timeRanges = []timeRange{
	{"hour", "an hour ago", 2 * time.Minute, 30},
	{"day", "a day ago", time.Hour, 24},
	{"week", "a week ago", 6 * time.Hour, 28},
}

// chooseRange returns the named range, or else the shortest that reaches back to age.
func chooseRange(name string, age time.Duration) timeRange {
	if i := slices.IndexFunc(timeRanges, func(r timeRange) bool { return r.Name == name }); i >= 0 {
		return timeRanges[i]
	}
	for _, r := range timeRanges {
		if age < r.each*time.Duration(r.bars) {
			return r
		}
	}
	return timeRanges[len(timeRanges)-1]
}

func (r timeRange) periods() storage.Periods {
	return storage.Periods{From: time.Now().Truncate(r.each).Add(-r.each * time.Duration(r.bars-1)), Each: r.each, Count: r.bars}
}

type charts struct {
	// Start and End label the two ends of the axis.
	Start, End string
	Charts     []chart
}

type chart struct {
	Title, Tone string
	// Total is the figure for the whole range, or empty if there is none.
	Total, Unit string
	// Peak is the value of the tallest bar, or empty if all are flat.
	Peak  string
	Width string
	Bars  []bar
}

type bar struct {
	X, Y, Height, Tip string
	Empty             bool
}

// A sample is what happened in a period.
type sample struct{ landed, waited, ran, flaky float64 }

// A measure defines one chart. A bar shows value divided by per, and is left out if per is 0.
type measure struct {
	title, unit, tone string
	of                func(sample) (value, per float64)
	format            func(float64) string
}

var measures = []measure{
	{"Wait", "mean, to land", "busy", func(s sample) (float64, float64) { return s.waited, s.landed }, func(v float64) string { return span(time.Duration(v)) }},
	{"Throughput", "landed", "good", func(s sample) (float64, float64) { return s.landed, 1 }, decimals(0)},
	{"Builds per landed change", "builds", "plain", func(s sample) (float64, float64) { return s.ran, s.landed }, decimals(2)},
	{"Flakes", "failed, then passed", "warn", func(s sample) (float64, float64) { return s.flaky, 1 }, decimals(0)},
}

func decimals(n int) func(float64) string {
	return func(v float64) string { return strconv.FormatFloat(v, 'f', n, 64) }
}

func (c *console) readCharts(ctx context.Context, queue string, periods storage.Periods) (charts, error) {
	landings, err := c.Storage.Gateway().Landings(ctx, queue, periods)
	if err != nil {
		return charts{}, err
	}
	builds, err := c.Storage.Orchestrator().BuildCounts(ctx, queue, periods)
	if err != nil {
		return charts{}, err
	}
	samples := make([]sample, periods.Count)
	for i := range samples {
		samples[i] = sample{float64(landings[i].Count), float64(landings[i].Wait), float64(builds[i].Ran), float64(builds[i].Flaky)}
	}
	var all charts
	for _, m := range measures {
		all.Charts = append(all.Charts, m.chart(samples, periods))
	}
	return all, nil
}

func (m measure) chart(samples []sample, periods storage.Periods) chart {
	slots := float64(len(samples))
	c := chart{Title: m.title, Unit: m.unit, Tone: m.tone, Width: percent(0.7, slots)}
	var total sample
	values := make([]float64, len(samples))
	for i, s := range samples {
		total = sample{total.landed + s.landed, total.waited + s.waited, total.ran + s.ran, total.flaky + s.flaky}
		if value, per := m.of(s); per > 0 {
			values[i] = value / per
		}
	}
	if value, per := m.of(total); per > 0 {
		c.Total = m.format(value / per)
	}
	peak := slices.Max(values)
	for i, value := range values {
		if value <= 0 {
			continue
		}
		height := max(value, peak/25) // or a small value would not be seen
		c.Peak, c.Bars = m.format(peak), append(c.Bars, bar{
			X: percent(float64(i)+0.15, slots), Y: percent(peak-height, peak), Height: percent(height, peak),
			Tip: fmt.Sprintf("%s from %s", m.format(value), periods.Start(i).UTC().Format("Mon Jan 2 15:04 UTC")),
		})
	}
	return c
}
