package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Setbacks says how often outside pushes have made a pending request start again.
type Setbacks struct {
	Request entity.RequestID
	Count   int
	// Authors are those of the latest such pushes, as far as they are known.
	Authors []string
}

// A request is starved after starvedAfter setbacks, and the check is bad after badlyStarvedAfter.
const starvedAfter, badlyStarvedAfter = 3, 10

// Starved reports whether the setbacks are too many to be bad luck.
func (s Setbacks) Starved() bool { return s.Count >= starvedAfter }

// String says what has happened, by whom, and what to do.
func (s Setbacks) String() string {
	by := ""
	if len(s.Authors) > 0 {
		by = " by " + oneLine(strings.Join(s.Authors, ", "))
	}
	return fmt.Sprintf("outside pushes to trunk%s have made %s start again %s; "+
		"land those commits through the queue, or set an analyzer that tells their targets from the request's", by, s.Request, count(s.Count, "time"))
}

func (f fleet) starvation() finding {
	var found []finding
	for _, s := range slices.SortedFunc(slices.Values(f.setbacks), func(a, b Setbacks) int { return cmp.Compare(b.Count, a.Count) }) {
		switch {
		case s.Count >= badlyStarvedAfter:
			found = append(found, finding{verdict: bad, reason: s.String()})
		case s.Starved():
			found = append(found, finding{verdict: watch, reason: s.String()})
		}
	}
	return worst(found, "they keep no request from landing")
}
