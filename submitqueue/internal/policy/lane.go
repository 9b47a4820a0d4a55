package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A lane is the part of the sequence that affects one target.
type lane struct {
	whole   bool // the target is Everything
	changes []*change
	// prefixBuilds are the builds that verify the target on a prefix of the lane.
	prefixBuilds []prefixBuild
}

// A prefixBuild is a running or passed build that applies the first changes of a lane, in
// the lane's order.
type prefixBuild struct {
	*build
	length int // of the prefix
}

// lanesOf returns the lanes of the targets of c. They are made on demand, since
// most of a long queue never comes near the sequence.
func (q *queue) lanesOf(c *change) []*lane {
	if c.lanes != nil {
		return c.lanes
	}
	c.lanes = make([]*lane, len(c.Targets))
	for i, t := range c.Targets {
		l := q.lanes[t]
		if l == nil {
			l = &lane{whole: t == planner.Everything, changes: slices.Clone(q.affectAll)}
			if q.lanes[t] = l; l.whole {
				l.changes = slices.Clone(q.sequence)
			}
		}
		c.lanes[i] = l
	}
	return c.lanes
}

// appendToSequence puts c at the back of the sequence.
func (q *queue) appendToSequence(c *change) {
	own := q.lanesOf(c)
	if c.Targets.All() {
		q.affectAll, own = append(q.affectAll, c), slices.Collect(maps.Values(q.lanes))
	} else if l := q.lanes[planner.Everything]; l != nil {
		l.changes = append(l.changes, c)
	}
	for _, l := range own {
		l.changes = append(l.changes, c)
	}
	q.sequence = append(q.sequence, c)
	c.place = len(q.sequence)
}

// setSequence replaces the sequence and works out which builds still fit it. A change is
// left out if one that it is stacked on is not ahead of it.
func (q *queue) setSequence(sequence []*change) {
	for _, c := range q.sequence {
		c.place, c.sequenceBuild = 0, nil
	}
	for _, l := range q.lanes {
		l.changes, l.prefixBuilds = l.changes[:0], l.prefixBuilds[:0]
	}
	q.sequence, q.affectAll = make([]*change, 0, len(sequence)), nil
	for _, c := range sequence {
		if q.stackInSequence(c) {
			q.appendToSequence(c)
		}
	}
	for _, b := range q.builds {
		q.match(b)
	}
	for _, c := range q.sequence {
		q.updateETA(c)
	}
}

func (q *queue) stackInSequence(c *change) bool {
	return every(c.StackedOn, func(id planner.ChangeID) bool { return q.byID[id].inSequence() })
}

// match finds the lanes of which b builds a prefix, and records it in each. If that is so
// for all the lanes of a change in its scope, b becomes that change's sequenceBuild.
func (q *queue) match(b *build) {
	b.fitsSequence = false
	matched := make([]*lane, 0, 16)
	for _, l := range b.evidenceFor {
		if n := l.prefix(b); n > 0 {
			l.prefixBuilds, matched = append(l.prefixBuilds, prefixBuild{b, n}), append(matched, l)
		}
	}
	whole := len(matched) == 1 && matched[0].whole
	if whole {
		for _, l := range q.lanes {
			if !l.whole {
				l.prefixBuilds = append(l.prefixBuilds, prefixBuild{b, l.prefix(b)})
			}
		}
	}
	for _, c := range b.scope {
		fitsSequence := c.inSequence() && (whole || every(c.lanes, func(l *lane) bool { return slices.Contains(matched, l) }))
		b.fitsSequence = b.fitsSequence || fitsSequence
		if fitsSequence && (c.sequenceBuild == nil || b.remaining < c.sequenceBuild.remaining) {
			c.sequenceBuild = b
		}
	}
}

// prefix returns how many changes at the front of the lane b applies. It returns 0 if
// b applies any other change to the lane's target, or has them in another order.
func (l *lane) prefix(b *build) int {
	n := 0
	for _, c := range b.applied {
		if n < len(l.changes) && l.changes[n] == c {
			n++
		} else if l.whole || c.lanes[0].whole || slices.Contains(c.lanes, l) {
			return 0
		}
	}
	return n
}

// ahead returns the changes in the lane before c, or all if c is not in the sequence.
func (l *lane) ahead(c *change) []*change {
	if !c.inSequence() {
		return l.changes
	}
	i, _ := slices.BinarySearchFunc(l.changes, c, byPlace)
	return l.changes[:i]
}

// updateETA sets the eta of c from those of the changes ahead.
func (q *queue) updateETA(c *change) {
	c.eta = c.duration
	if c.sequenceBuild != nil {
		c.eta = c.sequenceBuild.remaining
	}
	for _, l := range c.lanes {
		if ahead := l.ahead(c); len(ahead) > 0 {
			c.eta = max(c.eta, ahead[len(ahead)-1].eta)
		}
	}
	for _, id := range c.StackedOn {
		c.eta = max(c.eta, q.byID[id].eta)
	}
}

// base returns what a build of c in the sequence has to apply first, in order: the
// conflicting changes ahead of c, and all that they or c are stacked on.
//
// A change that conflicts with one of those but not with c is left out. It does not
// alter the targets of c, and this way its failure does not make the build moot.
func (q *queue) base(c *change) []*change {
	var base []*change
	for _, l := range q.lanesOf(c) {
		base = append(base, l.ahead(c)...)
	}
	for _, above := range append(slices.Clip(base), c) {
		if len(above.StackedOn) > 0 {
			stack := q.lookUp(q.state.Stack(above.ID))
			base = append(base, stack[:len(stack)-1]...)
		}
	}
	return sortedByPlace(base)
}

func sortedByPlace(changes []*change) []*change {
	slices.SortFunc(changes, byPlace)
	return slices.Compact(changes)
}

func byPlace(a, b *change) int { return cmp.Compare(a.place, b.place) }
