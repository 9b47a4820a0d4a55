package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// mendLine takes out of the line those who should not be there, and takes in those
// whose builds already fit.
func (q *queue) mendLine() {
	q.setAside()
	q.arrange()
	for q.setAsideStranded() {
		q.arrange()
	}
}

func (q *queue) arrange() {
	q.keepInLine(func(c *change) bool { return !c.aside })
	q.keepInLine(func(c *change) bool { return !q.clashes(c) })
	if q.in.FIFO {
		q.restoreQueueOrder()
	}
	q.listWaiting()
	q.keepInLine(func(c *change) bool { return !q.waiting.anyBefore(c, q.outranks) })
	q.releaseUnbuilt()

	q.listWaiting()
	for _, b := range q.builds {
		q.adopt(b)
	}
	for _, c := range q.line {
		if c.tied = q.leads(c) && q.cannotLandTogether(c); c.tied {
			c.cover = nil
		}
	}
}

func (q *queue) keepInLine(keep func(*change) bool) {
	if kept := where(q.line, keep); len(kept) < len(q.line) {
		q.setLine(kept)
	}
}

// setAside decides who must pass a probe before being in the line. A probe delays
// one change by a build. A bad change in the line delays all who follow it, and
// all who follow those in their other lanes, so the busier and the more entangled
// its lanes are, the less risk is let in.
func (q *queue) setAside() {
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
		spread := min(float64(others.targets)/float64(max(others.changes, 1)), mostSpread)
		return min(float64(min(others.changes, mostFollowers))*spread*spread, float64(len(q.changes)-1))
	}
	mostRisk, delay := evictionRisk, followerDelay
	if len(on) == 1 {
		mostRisk = oneLaneEvictionRisk
		if len(q.changes) > q.in.Workers {
			delay = crowdedDelay
		}
	}
	for _, c := range q.changes {
		if c.proven() {
			continue
		}
		// A stacked change cannot be probed alone, so it gets the benefit of doubt.
		newcomer := !c.inLine() && len(c.StackedOn) == 0 && (!c.Cleared || len(c.clues) > 0)
		c.suspect = c.risk > mostRisk || (newcomer && c.risk*followers(c)*delay > 1-c.risk)
		c.aside = c.held || (c.suspect && c.doubtful()) || q.stackAside(c)
	}
}

// setAsideStranded sets aside the held changes that have lost the pass which kept
// them in the line, and their stacks. It reports whether there were any. Left in
// place, they would be built in vain or keep others waiting.
func (q *queue) setAsideStranded() (found bool) {
	for _, c := range q.changes {
		if !c.aside && ((c.held && !c.proven()) || q.stackAside(c)) {
			c.aside, found = true, true
		}
	}
	return found
}

func (c *change) proven() bool { return c.cover != nil && c.cover.Outcome == planner.Passed }

func (q *queue) stackAside(c *change) bool {
	return slices.ContainsFunc(c.StackedOn, func(id planner.ChangeID) bool { return q.byID[id].aside })
}

// clashes reports whether c has to wait for others in the line to land or leave,
// since it did not apply on top of them, or passes alone and has failed on them.
func (q *queue) clashes(c *change) bool {
	if slices.ContainsFunc(c.collisions, func(beneath []*change) bool { return every(beneath, (*change).inLine) }) {
		return true
	}
	return c.suspect && !c.doubtful() && slices.ContainsFunc(c.clues, func(k *clue) bool {
		return slices.ContainsFunc(q.lookUp(k.Beneath(c.ID)), (*change).inLine)
	})
}

// restoreQueueOrder drops from the line whoever is ahead of an earlier change that
// it conflicts with. A new stack can reorder the queue under the line.
func (q *queue) restoreQueueOrder() {
	misplaced := map[*change]bool{}
	for _, l := range q.lanes {
		earliest := len(q.changes) // of those behind
		for _, c := range slices.Backward(l.changes) {
			misplaced[c] = misplaced[c] || (c.index > earliest && slices.Contains(c.lanes, l))
			earliest = min(earliest, c.index)
		}
	}
	q.keepInLine(func(c *change) bool { return !misplaced[c] })
}

// releaseUnbuilt frees the changes whose place no build counts on. One that has
// lost its own build keeps its place if others stand on it: moving it would make
// theirs moot too.
func (q *queue) releaseUnbuilt() {
	bound := make([]bool, len(q.changes))
	for _, l := range q.lanes {
		longest := 0
		for _, p := range l.proofs {
			if p.stands {
				longest = max(longest, p.length)
			}
		}
		for _, c := range l.changes[:longest] {
			bound[c.index] = true
		}
	}
	for _, c := range slices.Backward(q.line) {
		for _, below := range q.lookUp(c.StackedOn) {
			bound[below.index] = bound[below.index] || bound[c.index]
		}
	}
	q.keepInLine(func(c *change) bool { return bound[c.index] })
}

// adopt puts the scope of b in the line, if b is the very build that it would
// then need.
func (q *queue) adopt(b *build) {
	if !b.Current() || slices.ContainsFunc(b.scope, (*change).inLine) {
		return
	}
	var base []*change
	for i, c := range b.scope {
		if q.barred(c, b.scope[:i]...) {
			return
		}
		base = append(base, q.base(c)...)
	}
	if !slices.Equal(inLineOrder(base), b.applied[:len(b.applied)-len(b.scope)]) {
		return
	}
	for _, c := range b.scope {
		q.push(c)
	}
	q.match(b)
	for _, c := range b.scope {
		q.forecast(c)
	}
}

// cannotLandTogether reports whether the builds of c would have it land in a
// step that the rule refuses: batches that overlap can add up to more than a
// batch, and under FIFO one member may have to wait for a suspect.
func (q *queue) cannotLandTogether(c *change) bool {
	if step, _ := q.step(c, planner.Passed, planner.Running); len(step) == 1 || len(step) > q.in.MaxBatch {
		return len(step) > 1
	}
	step, proven := q.step(c, planner.Passed)
	if !proven || !q.in.FIFO {
		return false
	}
	_, err := q.state.MayLand(q.in.Config, idsOf(step))
	return err != nil
}
