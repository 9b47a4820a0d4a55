package policy

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// setDueTimes sets each change's priority and due time. A change inherits the highest
// priority of those stacked on it, and is never due before one that it is stacked on.
func (q *queue) setDueTimes() {
	const highest = 10_000 // keeps the head start within a Duration
	for _, c := range slices.Backward(q.changes) {
		for _, id := range c.StackedOn {
			q.byID[id].priority = max(q.byID[id].priority, c.priority)
		}
	}
	for _, c := range q.changes {
		c.due = c.Arrived.Add(-headStart * time.Duration(min(max(c.priority, -highest), highest)))
		for _, id := range c.StackedOn {
			if below := q.byID[id]; below.due.After(c.due) {
				c.due = below.due
			}
		}
	}
}

func (q *queue) byDue(a, b *change) int {
	if q.in.FIFO {
		return cmp.Compare(a.index, b.index)
	}
	return cmp.Or(planner.UrgentFirst(a.Change, b.Change), a.due.Compare(b.due), cmp.Compare(a.index, b.index))
}

// likeliestFirst takes changes in order of due time. If there are too few workers for all of
// them, it sorts the first by risk, so that a worker goes where it is likeliest to land a change.
// The retries of a change that is probably bad come last: its author has been told of the
// failure, and nobody else waits for its verdict. Priority and being overdue count for more.
//
// A failure that is shared with others does not move a change back. Narrowing it down at once
// clears the others, and saves builds.
func (q *queue) likeliestFirst(changes []*change) {
	if q.in.FIFO || len(changes) <= q.free {
		return
	}
	changes = changes[:min(len(changes), rankWindow)]
	for _, c := range changes {
		switch {
		case c.priority > 0 || q.overdue(c):
			c.rank = 0
		case c.priority < 0:
			c.rank = 1
		case c.standing.Failures > 0:
			c.rank = c.risk
		default:
			c.rank = q.state.History.Risk(c.Score)
		}
		for _, id := range c.StackedOn {
			c.rank = max(c.rank, q.byID[id].rank)
		}
	}
	slices.SortStableFunc(changes, func(a, b *change) int { return cmp.Compare(a.rank, b.rank) })
}

// outranks reports whether b must give up its place to a, if they conflict.
func (q *queue) outranks(a, b *change) bool {
	return q.byDue(a, b) < 0 && (q.in.FIFO || a.Urgent != b.Urgent || a.priority > b.priority)
}

// goesFirst reports whether a must join the sequence before b may.
func (q *queue) goesFirst(a, b *change) bool {
	return q.outranks(a, b) || (q.overdue(a) && q.byDue(a, b) < 0)
}

// overdue reports whether c has waited so long that it is no longer overtaken. A change that has
// overrun waits afresh after each turn, and twice as long whenever its builds are given twice as
// long. So a hung change gets only a small share of a busy worker's time.
func (q *queue) overdue(c *change) bool {
	since, overruns := c.Arrived, c.OwnOverruns()
	if overruns > 0 {
		since = c.LastTurn
	}
	return q.in.Now.Sub(since) > planner.Doubled(overdueAfter*max(c.duration, q.state.History.TypicalBuild()), overruns)
}

// mayNotJoin reports whether c has to stay out of the sequence for now, even if the
// changes in after join it first.
func (q *queue) mayNotJoin(c *change, after ...*change) bool {
	return c.excluded || !q.stackInSequence(c) || q.waitsForOthers(c) || q.waiting.anyBefore(c, q.goesFirst, after...)
}

// tooEarlyToJoin reports whether c is in both a quick lane and a much slower one. If
// it joined now, later changes in the quick lane would wait behind it for the slow
// lane. It can join later and land just as soon.
func (q *queue) tooEarlyToJoin(c *change) bool {
	if q.in.FIFO || c.Urgent || q.overdue(c) {
		return false
	}
	soonest, latest := time.Duration(math.MaxInt64), time.Duration(0)
	for _, l := range q.lanesOf(c) {
		var eta time.Duration
		if n := len(l.changes); n > 0 {
			eta = l.changes[n-1].eta
		}
		soonest, latest = min(soonest, eta), max(latest, eta)
	}
	return (latest - max(soonest, c.duration)).Seconds() > laneSlack*q.state.History.TypicalBuild().Seconds()
}

// A waitingList holds the changes that want to join the sequence, earliest due first.
type waitingList struct {
	all      []*change
	byTarget map[planner.Target][]*change
}

func (q *queue) listWaiting() {
	w := waitingList{
		all:      where(q.changes, func(c *change) bool { return !c.inSequence() && !c.excluded }),
		byTarget: map[planner.Target][]*change{},
	}
	slices.SortFunc(w.all, q.byDue)
	for _, c := range w.all {
		for _, t := range c.Targets {
			w.byTarget[t] = append(w.byTarget[t], c)
		}
	}
	q.waiting = w
}

// anyBefore reports whether, on any target of c, the first change that still waits
// comes before c.
func (w waitingList) anyBefore(c *change, before func(a, b *change) bool, except ...*change) bool {
	first := func(list []*change) bool {
		i := slices.IndexFunc(list, func(other *change) bool { return !other.inSequence() && !slices.Contains(except, other) })
		return i >= 0 && before(list[i], c)
	}
	if c.Targets.All() {
		return first(w.all)
	}
	return first(w.byTarget[planner.Everything]) ||
		slices.ContainsFunc(c.Targets, func(t planner.Target) bool { return first(w.byTarget[t]) })
}
