package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func (q *queue) landFromLine() []planner.ChangeID {
	for _, c := range q.line {
		if !q.leads(c) {
			continue
		}
		if step, proven := q.step(c, planner.Passed); proven {
			if _, err := q.state.MayLand(q.in.Config, idsOf(step)); err == nil {
				return idsOf(step)
			}
		}
	}
	return nil
}

// leads reports whether c, which is in the line, is first in all its lanes.
func (q *queue) leads(c *change) bool {
	return len(c.StackedOn) == 0 && every(c.lanes, func(l *lane) bool { return l.changes[0] == c })
}

// step returns the fewest changes that must land together with c, going by the
// builds with these outcomes, and whether those builds prove all of them. It
// gives up as soon as there are more than a batch.
func (q *queue) step(c *change, outcomes ...planner.Outcome) (step []*change, proven bool) {
	step = []*change{c}
	for i := 0; i < len(step); i++ {
		needed := q.lookUp(step[i].StackedOn)
		for _, l := range step[i].lanes {
			shortest, before := len(l.changes)+1, len(l.ahead(step[i]))
			for _, p := range l.proofs {
				if p.length > before && slices.Contains(outcomes, p.Outcome) {
					shortest = min(shortest, p.length)
				}
			}
			if shortest > len(l.changes) {
				return step, false
			}
			needed = append(needed, l.changes[:shortest]...)
		}
		for _, other := range needed {
			if slices.Contains(step, other) {
				continue
			}
			if step = append(step, other); len(step) > q.in.MaxBatch {
				return step, false
			}
		}
	}
	return inLineOrder(step), true
}

// landProbe lets changes that have passed beside the line overtake it.
func (q *queue) landProbe() []planner.ChangeID {
	for _, b := range q.builds {
		if b.Outcome != planner.Passed || !b.Current() || len(b.scope) < len(b.applied) || !q.worthOvertaking(b.applied) {
			continue
		}
		if _, err := q.state.MayLand(q.in.Config, b.Applied); err == nil {
			return b.Applied
		}
	}
	return nil
}

// worthOvertaking reports whether landing these changes now saves them more time
// than it costs those in the line whose builds must then start again.
func (q *queue) worthOvertaking(changes []*change) bool {
	var gain, loss float64
	var overtaken []*change
	for _, c := range changes {
		if c.cover == nil && len(q.changes) > q.in.Workers {
			// In a crowded queue, restarts delay many more than those overtaken, so
			// only the build that c is saved counts.
			gain += c.duration.Seconds()
		} else {
			q.forecast(c)
			gain += c.eta.Seconds()
		}
		for _, l := range c.lanes {
			overtaken = append(overtaken, l.changes...)
		}
	}
	for _, c := range inLineOrder(overtaken) {
		if c.cover == nil || slices.Contains(changes, c) {
			continue
		}
		if q.overdue(c) || c.priority > changes[0].priority {
			return false
		}
		loss += c.setback()
	}
	return gain > overtakingMargin*loss
}

// setback is the cost in seconds of starting the cover of c again: its own delay,
// and the work thrown away.
func (c *change) setback() float64 {
	return max(c.duration-c.eta, 0).Seconds() + wastePrice*max(c.duration-c.cover.remaining, 0).Seconds()
}
