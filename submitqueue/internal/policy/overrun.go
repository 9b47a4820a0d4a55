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
		return c.Overruns
	}
	slices.SortStableFunc(changes, func(a, b *change) int { return cmp.Compare(rank(a), rank(b)) })
}

// preempt stops a build if every worker has one that has overrun, and a change that has overrun
// less often could use the worker.
func (q *queue) preempt() {
	hung := func(b planner.Build) bool { return b.Outcome != planner.Running || b.Overran }
	if q.free != 0 || len(q.out.Start) > 0 || !every(q.state.Builds, hung) {
		return
	}
	stoppable := where(q.builds, func(b *build) bool {
		return b.Outcome == planner.Running && len(b.scope) == 1 && q.mayLoseItsTurn(b.scope[0]) && !b.Trial && !b.fitsSequence && !slices.Contains(q.out.Stop, b.ID)
	})
	if len(stoppable) == 0 {
		return
	}
	worst := slices.MaxFunc(stoppable, func(a, b *build) int { return cmp.Compare(a.scope[0].Overruns, b.scope[0].Overruns) })
	for _, c := range q.changes {
		// This keeps the worker from going to a change that is as likely to hang.
		c.isolated = c.isolated || (c.hasOverrun() && c.Overruns >= worst.scope[0].Overruns)
	}
	q.free = 1
	if q.assignWorkers(); len(q.out.Start) > 0 {
		q.out.Stop = append(q.out.Stop, worst.ID)
	}
}
