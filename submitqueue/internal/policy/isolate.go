package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// stopMoot stops the running builds that no longer fit the sequence, unless they are worth
// keeping as isolated builds. A change that has overrun keeps only the newest of those.
func (q *queue) stopMoot() {
	for _, b := range slices.Backward(q.builds) {
		switch {
		case b.Outcome != planner.Running:
		case b.delaysUrgent():
			q.stop(b)
		case b.fitsSequence:
		case q.worthFinishing(b):
			for _, c := range b.scope {
				c.isolated = true
			}
		default:
			q.stop(b)
		}
	}
}

func (q *queue) stop(b *build) {
	q.out.Stop = append(q.out.Stop, b.ID)
	q.free++
	for _, c := range b.scope {
		if c.sequenceBuild == b {
			c.sequenceBuild = nil
		}
	}
}

// worthFinishing reports whether the result of b is likely to show whether a change in
// its scope is good.
func (q *queue) worthFinishing(b *build) bool {
	if b.Trial {
		return true
	}
	if (b.LostChange && !b.Current()) || slices.ContainsFunc(b.scope, func(c *change) bool { return c.hasOverrun() && c.isolated }) {
		return false
	}
	tested := q.lookUp(q.state.Tested(b.Build))
	assumed := where(tested, func(c *change) bool { return !slices.Contains(b.scope, c) })
	// No change waits for a build that another change may have hung or may cut short.
	shared := len(b.scope) > 1 || !every(assumed, func(c *change) bool { return c.HasPassed })
	if (b.Overran && shared) || slices.ContainsFunc(assumed, (*change).hasOverrun) || slices.ContainsFunc(tested, (*change).Suspected) {
		return false
	}
	return chanceAllGood(assumed) > minMootChance &&
		slices.ContainsFunc(b.scope, func(c *change) bool { return c.worthIsolating() || (c.excluded && len(assumed) == 0) })
}

// worthIsolating reports whether an isolated build of c could tell anything new. That is so
// if c has never passed, has overrun and has no pass by itself, or is a suspect in a failure where
// no other pending change was applied before it. A change that awaits a trial is left to the rule.
func (c *change) worthIsolating() bool {
	if c.Suspected() {
		return false
	}
	return !c.HasPassed || (c.hasOverrun() && !c.passedAlone) || slices.ContainsFunc(c.failures, func(k *failure) bool { return k.Tested[0] == c.ID })
}

// holdRetries decides which of the changes that have failed alone are not built for now.
//
// A retry before the control cannot get a bad change rejected, so it is an extra build. But it
// lets a good change land sooner, which is worth a spare worker if the failure may well be a
// flake. A fixed number of retries allows no such extra.
func (q *queue) holdRetries() {
	mayRetryEarly := q.in.Retries == planner.AutoRetries && q.crowd < q.in.Workers
	for _, c := range q.changes {
		c.held = c.standing.OutOfRetries || (c.standing.AwaitsControl && (!mayRetryEarly || c.risk > earlyRetryRisk))
	}
}

// isolate starts a build directly on trunk of c and up to size-1 of others. It returns
// how many changes the build has, or 0 if it started none.
func (q *queue) isolate(c *change, others []*change, size int) int {
	if len(c.StackedOn) > 0 {
		return q.isolateStack(c)
	}
	open := func(c *change) bool {
		return !c.isolated && c.sequenceBuild == nil && c.worthIsolating() && len(c.StackedOn) == 0
	}
	if !open(c) || q.waitsForOthers(c) {
		return 0
	}
	group := []*change{c}
	for _, m := range others {
		if len(group) < size && open(m) && len(m.collidesWith) == 0 && q.fitsBatch(group, m) {
			group = append(group, m)
		}
	}
	q.startIsolated(group...)
	return len(group)
}

// isolateStack builds a whole stack when its lowest change is out of retries, since the
// fix for a red trunk may be higher in the stack. Any other stacked change waits until
// it can be built in the sequence, or alone.
func (q *queue) isolateStack(c *change) int {
	ids := q.state.Stack(c.ID)
	stack := q.lookUp(ids)
	if !stack[0].standing.OutOfRetries || len(stack) > q.in.MaxBatch || !every(stack, func(m *change) bool { return len(m.collidesWith) == 0 && !m.Suspected() }) {
		return 0
	}
	tries := where(q.state.Builds, func(b planner.Build) bool { return slices.Equal(b.Applied, ids) })
	if len(tries) >= q.state.History.FailuresToBelieve(q.in.Retries) || !every(tries, func(b planner.Build) bool { return b.Outcome == planner.Failed }) {
		return 0
	}
	q.startIsolated(stack...)
	return 1
}

// hedge uses spare workers to isolate the changes in the sequence whose base is likely to
// fail. Several bad changes are then found at once, and not one after another.
func (q *queue) hedge() {
	// In a small pool, a share would round down to nothing.
	reserve := max(int(hedgeReserve*float64(q.in.Workers)), 2)
	for _, c := range q.sequence {
		if q.free > reserve && c.sequenceBuild != nil && !c.isolated && c.worthIsolating() && len(c.StackedOn) == 0 &&
			q.in.Now.Sub(c.sequenceBuild.Started).Seconds() < hedgeWithin*c.duration.Seconds() && chanceAllGood(q.base(c)) < hedgeBelowChance {
			q.startIsolated(c)
		}
	}
}

func (q *queue) startIsolated(group ...*change) {
	for _, c := range group {
		c.isolated = true
	}
	q.start(nil, group)
}
