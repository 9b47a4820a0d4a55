package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// stopMoot stops the running builds that no longer fit the line, unless they are worth
// keeping as probes.
func (q *queue) stopMoot() {
	for _, b := range q.builds {
		switch {
		case b.Outcome != planner.Running || b.fitsLine:
		case q.informative(b):
			for _, c := range b.scope {
				c.probed = true
			}
		default:
			q.out.Stop = append(q.out.Stop, b.ID)
			q.free++
		}
	}
}

// informative reports whether the result of b is likely to show whether a change in
// its scope is good.
func (q *queue) informative(b *build) bool {
	if b.LostChange && !b.Current() {
		return false
	}
	assumed := where(q.lookUp(q.state.Tested(b.Build)), func(c *change) bool { return !slices.Contains(b.scope, c) })
	return chanceAllGood(assumed) > minProbeChance &&
		slices.ContainsFunc(b.scope, func(c *change) bool { return c.worthProbing() || (c.excluded && len(assumed) == 0) })
}

// worthProbing reports whether a probe of c could tell anything new. That is so if c
// has never passed, or is a suspect in a failure where no other pending change was
// applied before it.
func (c *change) worthProbing() bool {
	return !c.HasPassed || slices.ContainsFunc(c.clues, func(k *clue) bool { return k.Tested[0] == c.ID })
}

// probe starts a build directly on trunk of c and up to size-1 of others. It returns
// how many changes the build has, or 0 if it started none.
func (q *queue) probe(c *change, others []*change, size int) int {
	if len(c.StackedOn) > 0 {
		return q.probeStack(c)
	}
	open := func(c *change) bool {
		return !c.probed && c.lineBuild == nil && c.worthProbing() && len(c.StackedOn) == 0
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
	q.startProbe(group...)
	return len(group)
}

// probeStack builds a whole stack when its lowest change is out of retries, since the
// fix for a red trunk may be higher in the stack. Any other stacked change waits until
// it can be built in the line, or alone.
func (q *queue) probeStack(c *change) int {
	ids := q.state.Stack(c.ID)
	stack := q.lookUp(ids)
	if !stack[0].outOfRetries || len(stack) > q.in.MaxBatch || !every(stack, func(m *change) bool { return len(m.collidesWith) == 0 }) {
		return 0
	}
	tries := where(q.state.Builds, func(b planner.Build) bool { return slices.Equal(b.Applied, ids) })
	if len(tries) > q.in.Retries || !every(tries, func(b planner.Build) bool { return b.Outcome == planner.Failed }) {
		return 0
	}
	q.startProbe(stack...)
	return 1
}

// hedge uses spare workers to probe the changes in the line whose base is likely to
// fail. Several bad changes are then found at once, and not one after another.
func (q *queue) hedge() {
	// In a small pool, a share would round down to nothing.
	reserve := max(int(hedgeReserve*float64(q.in.Workers)), 2)
	for _, c := range q.line {
		if q.free > reserve && c.lineBuild != nil && !c.probed && c.worthProbing() && len(c.StackedOn) == 0 &&
			q.in.Now.Sub(c.lineBuild.Started).Seconds() < hedgeWithin*c.duration.Seconds() && chanceAllGood(q.base(c)) < hedgeBelowChance {
			q.startProbe(c)
		}
	}
}

func (q *queue) startProbe(group ...*change) {
	for _, c := range group {
		c.probed = true
	}
	q.start(nil, group)
}
