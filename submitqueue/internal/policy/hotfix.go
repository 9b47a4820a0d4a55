package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func (c *change) urgent() bool { return c.Urgent }

func (b *build) urgent() bool { return slices.ContainsFunc(b.scope, (*change).urgent) }

// landUrgent returns the urgent changes of a passed build, if the rule lets them land by themselves.
// What that costs the changes in the sequence does not matter.
func (q *queue) landUrgent() []planner.ChangeID {
	for _, b := range q.builds {
		if b.Outcome != planner.Passed || !b.urgent() {
			continue
		}
		ids := idsOf(where(b.applied, (*change).urgent))
		if _, err := q.state.MayLand(q.in.Config, ids); err == nil {
			return ids
		}
	}
	return nil
}

// clearWayForUrgent removes from the sequence the other changes that an urgent one would have to
// follow. A change can become urgent while it is in the sequence, as when a freeze ends.
func (q *queue) clearWayForUrgent() {
	urgent := where(q.sequence, (*change).urgent)
	q.keepInSequence(func(c *change) bool {
		return c.Urgent || !slices.ContainsFunc(urgent, func(u *change) bool { return u.follows(c) })
	})
}

// delaysUrgent reports whether b tests an urgent change together with ordinary ones, in a way that
// cannot let it land without them. That happens when a change becomes urgent while it is being built.
func (b *build) delaysUrgent() bool {
	needsAnother := func(c *change) bool { return c.Urgent && !c.excluded && c.sequenceBuild == nil }
	return slices.ContainsFunc(b.scope, needsAnother) && !every(b.applied, (*change).urgent)
}

// assignToUrgent starts the builds of urgent changes, as if no other build had a worker. The
// rule stops other builds to make room, so q.free may end below zero.
func (q *queue) assignToUrgent() {
	if !slices.ContainsFunc(q.changes, (*change).urgent) {
		return
	}
	others := len(where(q.state.Builds, func(b planner.Build) bool {
		return b.Outcome == planner.Running && !q.state.AnyUrgent(b.Scope) && !slices.Contains(q.out.Stop, b.ID)
	}))
	q.free += others
	q.assignAmong((*change).urgent)
	q.free -= others
}
