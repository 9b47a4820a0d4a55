package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// stopMoot stops the running builds that do not stand in the line, unless they are
// worth keeping as probes.
func (q *queue) stopMoot() {
	for _, b := range q.builds {
		switch {
		case b.Outcome != planner.Running || b.stands:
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

// informative reports whether the result of b may settle an open question.
func (q *queue) informative(b *build) bool {
	if b.Tainted && !b.Current() {
		return false
	}
	assumed := where(q.lookUp(q.state.Tested(b.Build)), func(c *change) bool { return !slices.Contains(b.scope, c) })
	return chance(assumed) > telling &&
		slices.ContainsFunc(b.scope, func(c *change) bool { return c.doubtful() || (c.aside && len(assumed) == 0) })
}

// doubtful reports whether a probe of c could tell anything new. Once it has passed,
// that takes a failure with no other pending change beneath it.
func (c *change) doubtful() bool {
	return !c.Cleared || slices.ContainsFunc(c.clues, func(k *clue) bool { return k.Tested[0] == c.ID })
}

// probe starts a build on trunk, beside the line, for c and up to size-1 of mates.
// It returns how many changes it took.
func (q *queue) probe(c *change, mates []*change, size int) int {
	if len(c.StackedOn) > 0 {
		return q.probeStack(c)
	}
	open := func(c *change) bool { return !c.probed && c.cover == nil && c.doubtful() && len(c.StackedOn) == 0 }
	if !open(c) || q.clashes(c) {
		return 0
	}
	group := []*change{c}
	for _, m := range mates {
		if len(group) < size && open(m) && len(m.collisions) == 0 && q.suits(group, m) {
			group = append(group, m)
		}
	}
	q.startProbe(group...)
	return len(group)
}

// probeStack tries a stack whole when its lowest change is held, since the fix for
// a red trunk may lie on top of it. Any other stacked change waits until it can be
// built in the line, or alone.
func (q *queue) probeStack(c *change) int {
	ids := q.state.Stack(c.ID)
	stack := q.lookUp(ids)
	if !stack[0].held || len(stack) > q.in.MaxBatch || !every(stack, func(m *change) bool { return len(m.collisions) == 0 }) {
		return 0
	}
	tries := where(q.state.Builds, func(b planner.Build) bool { return slices.Equal(b.Applied, ids) })
	if len(tries) > q.in.Retries || !every(tries, func(b planner.Build) bool { return b.Outcome == planner.Failed }) {
		return 0
	}
	q.startProbe(stack...)
	return 1
}

// hedge spends spare workers on probes of the changes whose builds in the line rest
// on shaky ground, so that bad ones are found side by side and not one by one.
func (q *queue) hedge() {
	// In a small pool, a share would round down to nothing.
	reserve := max(int(hedgeReserve*float64(q.in.Workers)), 2)
	for _, c := range q.line {
		if q.free > reserve && c.cover != nil && !c.probed && c.doubtful() && len(c.StackedOn) == 0 &&
			q.in.Now.Sub(c.cover.Started).Seconds() < fresh*c.duration.Seconds() && chance(q.base(c)) < shaky {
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
