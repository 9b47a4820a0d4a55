package sim

import (
	"cmp"
	"errors"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// FromRecords makes a trace of what a queue has recorded. A change whose Duration is 0, as
// when its pull request's checks stood in for a build, gets the median of the others.
func FromRecords(changes []Change) (Trace, error) {
	trace := Trace(slices.Clone(changes))
	timed := slices.DeleteFunc(slices.Clone(trace), func(c Change) bool { return c.Duration == 0 })
	if len(timed) == 0 {
		return nil, errors.New("no build has landed or rejected a request in the period")
	}
	median := timed.medianDuration()
	for i := range trace {
		c := &trace[i]
		c.Duration = min(max(cmp.Or(c.Duration, median), shortest), longest)
		if len(c.Targets) == 0 {
			c.Targets = planner.Targets{planner.Everything}
		}
	}
	slices.SortStableFunc(trace, func(a, b Change) int { return cmp.Compare(a.At, b.At) })
	return trace, nil
}
