package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// repairSequence removes from the sequence the changes that no longer belong there, and
// adds the changes whose existing builds already fit at its end.
func (q *queue) repairSequence() {
	q.excludeRisky()
	q.arrange()
	for q.excludeHeld() {
		q.arrange()
	}
}

// arrange makes one round of those removals and additions.
func (q *queue) arrange() {
	q.keepInSequence(func(c *change) bool { return !c.excluded })
	q.clearWayForUrgent()
	q.keepInSequence(func(c *change) bool { return !q.waitsForOthers(c) })
	if q.in.FIFO {
		q.restoreQueueOrder()
	}
	q.listWaiting()
	q.keepInSequence(func(c *change) bool { return !q.waiting.anyBefore(c, q.outranks) })
	q.releaseUnbuilt()

	q.listWaiting()
	for _, b := range q.builds {
		q.adopt(b)
	}
	for _, c := range q.sequence {
		if c.needsOwnBuild = q.isFirst(c) && q.cannotLandTogether(c); c.needsOwnBuild {
			c.sequenceBuild = nil
		}
	}
}

func (q *queue) keepInSequence(keep func(*change) bool) {
	if kept := where(q.sequence, keep); len(kept) < len(q.sequence) {
		q.setSequence(kept)
	}
}

// excludeRisky decides which changes must pass in isolation before they may be in the
// sequence.
//
// Isolating a change delays it by one build. A bad change in the sequence delays all the
// changes behind it, and all that are behind those in their other lanes. So the more
// changes share its targets, and the more other targets those have, the lower the risk
// that a change may bring into the sequence.
func (q *queue) excludeRisky() {
	type traffic struct{ changes, targets int }
	on := map[planner.Target]traffic{}
	for _, c := range q.changes {
		for _, t := range c.Targets {
			on[t] = traffic{on[t].changes + 1, on[t].targets + len(c.Targets)}
		}
	}
	followers := func(c *change) float64 {
		var others traffic
		for _, t := range c.Targets {
			others.changes += on[t].changes - 1
			others.targets += on[t].targets - len(c.Targets)
		}
		spread := min(float64(others.targets)/float64(max(others.changes, 1)), maxSpread)
		return min(float64(min(others.changes, maxFollowers))*spread*spread, float64(max(q.crowd-1, 0)))
	}
	maxRisk, delay := evictionRisk, followerDelay
	if len(on) == 1 {
		maxRisk = oneLaneEvictionRisk
		if q.crowd > q.in.Workers {
			delay = crowdedDelay
		}
	}
	for _, c := range q.changes {
		if c.passedInSequence() {
			continue
		}
		// A stacked change cannot be built alone, so it is spared the stricter test for
		// changes that are joining.
		newcomer := !c.inSequence() && len(c.StackedOn) == 0 && (!c.HasPassed || len(c.failures) > 0)
		c.suspect = c.risk > maxRisk || (newcomer && c.risk*followers(c)*delay > 1-c.risk)
		if c.Urgent && len(c.failures) == 0 {
			c.suspect = false // a poor score is no reason to let others land first
		}
		c.excluded = c.held || c.hasOverrun() || c.Suspected() || (c.suspect && c.worthIsolating()) || q.stackedOnExcluded(c)
	}
}

// excludeHeld excludes the changes that are held or await a trial, and no
// longer have a passed build in the sequence, and the changes stacked on them. It reports
// whether there were any. In the sequence they would waste builds or keep others waiting.
func (q *queue) excludeHeld() (found bool) {
	for _, c := range q.changes {
		if !c.excluded && (((c.held || c.Suspected()) && !c.passedInSequence()) || q.stackedOnExcluded(c)) {
			c.excluded, found = true, true
		}
	}
	return found
}

func (c *change) passedInSequence() bool {
	return c.sequenceBuild != nil && c.sequenceBuild.Outcome == planner.Passed
}

func (q *queue) stackedOnExcluded(c *change) bool {
	return slices.ContainsFunc(c.StackedOn, func(id planner.ChangeID) bool { return q.byID[id].excluded })
}

// waitsForOthers reports whether c has to wait for other changes in the sequence to land
// or leave. That is so if it could not be applied together with them, or if it passes
// alone and has failed on top of them.
//
// Under FIFO, c waits only for changes that are earlier in the queue. A later one may be
// waiting for c, and then neither would ever land. An urgent change waits only for urgent ones.
func (q *queue) waitsForOthers(c *change) bool {
	awaited := func(other *change) bool { return other.inSequence() && (other.Urgent || !c.Urgent) }
	if slices.ContainsFunc(c.collidesWith, func(beneath []*change) bool { return every(beneath, awaited) }) {
		return true
	}
	landsFirst := func(other *change) bool { return awaited(other) && (!q.in.FIFO || other.index < c.index) }
	return c.suspect && !c.worthIsolating() && slices.ContainsFunc(c.failures, func(k *failure) bool {
		return slices.ContainsFunc(q.lookUp(k.Beneath(c.ID)), landsFirst)
	})
}

// restoreQueueOrder removes from the sequence each change that is ahead of a conflicting
// one which comes earlier in the queue. That can happen when a new stack reorders the
// queue.
func (q *queue) restoreQueueOrder() {
	misplaced := map[*change]bool{}
	for _, l := range q.lanes {
		earliest := len(q.changes) // of those behind
		for _, c := range slices.Backward(l.changes) {
			misplaced[c] = misplaced[c] || (c.index > earliest && slices.Contains(c.lanes, l))
			earliest = min(earliest, c.index)
		}
	}
	q.keepInSequence(func(c *change) bool { return !misplaced[c] })
}

// releaseUnbuilt removes from the sequence the changes that no build depends on, so that
// they can be placed afresh. A change that has lost its own build keeps its place if
// other builds apply it, since moving it would make those moot too.
func (q *queue) releaseUnbuilt() {
	bound := make([]bool, len(q.changes))
	for _, l := range q.lanes {
		longest := 0
		for _, p := range l.prefixBuilds {
			if p.fitsSequence {
				longest = max(longest, p.length)
			}
		}
		for _, c := range l.changes[:longest] {
			bound[c.index] = true
		}
	}
	for _, c := range slices.Backward(q.sequence) {
		for _, below := range q.lookUp(c.StackedOn) {
			bound[below.index] = bound[below.index] || bound[c.index]
		}
	}
	q.keepInSequence(func(c *change) bool { return bound[c.index] })
}

// adopt adds the changes in the scope of b to the sequence, if b is exactly the build that
// they would need there.
func (q *queue) adopt(b *build) {
	if !b.Current() || slices.ContainsFunc(b.scope, (*change).inSequence) {
		return
	}
	var base []*change
	for i, c := range b.scope {
		if q.mayNotJoin(c, b.scope[:i]...) {
			return
		}
		base = append(base, q.base(c)...)
	}
	if !slices.Equal(sortedByPlace(base), b.applied[:len(b.applied)-len(b.scope)]) {
		return
	}
	for _, c := range b.scope {
		q.appendToSequence(c)
	}
	q.match(b)
	for _, c := range b.scope {
		q.updateETA(c)
	}
}

// cannotLandTogether reports whether the rule would refuse the landing set of c.
// Overlapping batches can add up to more than MaxBatch changes, and under FIFO one
// member may have to wait for a suspect that is earlier in the queue. A freeze
// lets an urgent change land only with other urgent ones.
func (q *queue) cannotLandTogether(c *change) bool {
	if set, _ := q.landingSet(c, planner.Passed, planner.Running); len(set) == 1 || len(set) > q.in.MaxBatch || (c.Urgent && !every(set, (*change).urgent)) {
		return len(set) > 1
	}
	set, verified := q.landingSet(c, planner.Passed)
	if !verified || !q.in.FIFO {
		return false
	}
	_, err := q.state.MayLand(q.in.Config, idsOf(set))
	return err != nil
}
