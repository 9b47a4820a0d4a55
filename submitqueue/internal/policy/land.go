package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func (q *queue) landFromSequence() []planner.ChangeID {
	for _, c := range q.sequence {
		if !q.isFirst(c) {
			continue
		}
		if set, verified := q.landingSet(c, planner.Passed); verified && !q.state.MustGiveWay(q.in, idsOf(set)) {
			if _, err := q.state.MayLand(q.in.Config, idsOf(set)); err == nil {
				return idsOf(set)
			}
		}
	}
	return nil
}

// isFirst reports whether c, which is in the sequence, is first in all its lanes and is
// stacked on nothing.
func (q *queue) isFirst(c *change) bool {
	return len(c.StackedOn) == 0 && every(c.lanes, func(l *lane) bool { return l.changes[0] == c })
}

// landingSet returns the fewest changes that must land together with c, counting only
// builds with these outcomes, and whether those builds verify all of them. For
// example, if only A+B has passed, the set of A is A and B. It gives up as soon as the
// set is larger than MaxBatch.
func (q *queue) landingSet(c *change, outcomes ...planner.Outcome) (set []*change, verified bool) {
	set = []*change{c}
	for i := 0; i < len(set); i++ {
		needed := q.lookUp(set[i].StackedOn)
		for _, l := range set[i].lanes {
			shortest, before := len(l.changes)+1, len(l.ahead(set[i]))
			for _, p := range l.prefixBuilds {
				if p.length > before && slices.Contains(outcomes, p.Outcome) {
					shortest = min(shortest, p.length)
				}
			}
			if shortest > len(l.changes) {
				return set, false
			}
			needed = append(needed, l.changes[:shortest]...)
		}
		for _, other := range needed {
			if slices.Contains(set, other) {
				continue
			}
			if set = append(set, other); len(set) > q.in.MaxBatch {
				return set, false
			}
		}
	}
	return sortedByPlace(set), true
}

// landIsolated returns the changes of a passed isolated build that should land ahead of the
// sequence, if there is one.
func (q *queue) landIsolated() []planner.ChangeID {
	for _, b := range q.builds {
		if b.Outcome != planner.Passed || !b.Current() || len(b.scope) < len(b.applied) || q.state.MustGiveWay(q.in, b.Applied) || !q.worthOvertaking(b.applied) {
			continue
		}
		if _, err := q.state.MayLand(q.in.Config, b.Applied); err == nil {
			return b.Applied
		}
	}
	return nil
}

// worthOvertaking reports whether landing these changes now saves them more time
// than it costs those in the sequence whose builds must then start again.
func (q *queue) worthOvertaking(changes []*change) bool {
	var gain, loss float64
	var overtaken []*change
	for _, c := range changes {
		if c.sequenceBuild == nil && q.crowd > q.in.Workers {
			// In a crowded queue, restarts delay many more than those overtaken, so
			// only the build that c is saved counts.
			gain += c.duration.Seconds()
		} else {
			q.updateETA(c)
			gain += c.eta.Seconds()
		}
		for _, l := range c.lanes {
			overtaken = append(overtaken, l.changes...)
		}
	}
	for _, c := range sortedByPlace(overtaken) {
		// A change that is outranked is about to lose its place anyway.
		if c.sequenceBuild == nil || slices.Contains(changes, c) || q.outranks(changes[0], c) {
			continue
		}
		if c.Urgent || q.overdue(c) || c.priority > changes[0].priority {
			return false
		}
		loss += c.restartCost()
	}
	return gain > overtakingMargin*loss
}

// restartCost is the cost in seconds of starting the sequenceBuild of c again: the delay
// to c, plus the work that is thrown away.
func (c *change) restartCost() float64 {
	return max(c.duration-c.eta, 0).Seconds() + wastePrice*max(c.duration-c.sequenceBuild.remaining, 0).Seconds()
}
