package sim

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Result holds the measurements of one run.
type Result struct {
	Policy  Policy `json:"policy"`
	Workers int    `json:"workers"`
	// Wait is the mean time from arrival to landing, over the mean duration of
	// the landed changes. P50 and P95 are in the same unit. All three are 0 if
	// nothing landed.
	Wait float64 `json:"wait"`
	P50  float64 `json:"p50"`
	P95  float64 `json:"p95"`
	// Cost is worker time over the sum of all durations.
	Cost     float64 `json:"cost"`
	Builds   int     `json:"builds"`
	Landed   int     `json:"landed"`
	Rejected int     `json:"rejected"`
	// Wronged counts the changes that were rejected though they would then have
	// passed alone on trunk.
	Wronged int `json:"wronged"`
	// Log is all that happened, in order.
	Log []Event `json:"-"`
}

// WriteLog writes one event a line.
func (r Result) WriteLog(w io.Writer) error { return writeLines(w, r.Log) }

// An Event is one line of the log. The start of a build of trunk alone has an empty Applied and Scope.
type Event struct {
	T       float64         `json:"t"`
	Event   Action          `json:"event"`
	Build   string          `json:"build,omitempty"`
	Applied []string        `json:"applied,omitzero"`
	Scope   []string        `json:"scope,omitzero"`
	Outcome planner.Outcome `json:"outcome,omitempty"`
	Changes []string        `json:"changes,omitempty"`
}

// An Action is what an Event records.
type Action string

// The actions in a log.
const (
	Start  Action = "start"
	End    Action = "end"
	Land   Action = "land"
	Reject Action = "reject"
)

// Cancelled is the outcome in the log of a build that the planner stopped.
const Cancelled planner.Outcome = "cancelled"

func (w *world) record(e Event) {
	e.T = w.now
	w.result.Log = append(w.result.Log, e)
}

func (w *world) names(ids []planner.ChangeID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = w.change(id).ID
	}
	return names
}

func buildName(id planner.BuildID) string { return fmt.Sprintf("b%d", id) }

func (w *world) ended() int { return w.result.Landed + w.result.Rejected }

// finalResult adds to the counts the figures that need the whole run.
func (w *world) finalResult() Result {
	r, landed := w.result, w.result.Landed
	var needed float64
	for _, c := range w.trace {
		needed += c.Duration
	}
	r.Cost = w.workerTime / needed
	if landed == 0 {
		return r
	}
	slices.Sort(w.waits)
	for _, wait := range w.waits {
		r.Wait += wait / w.landedTime
	}
	quantile := func(q float64) float64 {
		return w.waits[int(math.Ceil(q*float64(landed)))-1] * float64(landed) / w.landedTime
	}
	r.P50, r.P95 = quantile(0.5), quantile(0.95)
	return r
}
