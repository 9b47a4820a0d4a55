package policy

import (
	"cmp"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func (c *change) hasOverrun() bool { return c.Overruns > 0 }

// mayLoseItsTurn reports whether later changes may land before c, which has overrun.
func (q *queue) mayLoseItsTurn(c *change) bool { return !q.in.FIFO || c.Hung }

// overrunsLast sorts changes by how often they have overrun, since those that have are likely to
// keep a worker for long. One that is overdue counts as if it had not, so that it is not starved.
func (q *queue) overrunsLast(changes []*change) {
	if !slices.ContainsFunc(changes, (*change).hasOverrun) {
		return
	}
	rank := func(c *change) int {
		if q.overdue(c) || !q.mayLoseItsTurn(c) {
			return 0
		}
		return c.OwnOverruns()
	}
	slices.SortStableFunc(changes, func(a, b *change) int { return cmp.Compare(rank(a), rank(b)) })
}

// proposePastHangs proposes one build if every worker has one that has overrun. It is of a change
// that has overrun less often, so the rule stops one of those builds for it.
func (q *queue) proposePastHangs() {
	if q.free > 0 || len(q.out.Start) > 0 {
		return
	}
	worst := 0
	for _, b := range q.state.Builds {
		if b.Outcome != planner.Running || slices.Contains(q.out.Stop, b.ID) {
			continue
		}
		if !b.Overran {
			return
		}
		for _, c := range where(q.lookUp(b.Scope), func(c *change) bool { return !c.Urgent }) {
			worst = max(worst, c.OwnOverruns())
		}
	}
	if worst > 0 {
		q.free = 1
		q.assignAmong(func(c *change) bool { return c.OwnOverruns() < worst })
	}
}
