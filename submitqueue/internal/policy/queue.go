package policy

import (
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A queue is the policy's working copy of the state for one call.
type queue struct {
	state *planner.State
	in    planner.Input

	changes []*change // in queue order
	byID    map[planner.ChangeID]*change
	builds  []*build // running or passed, never bare
	clues   []*clue

	// line is the order of landing. Only the order of changes that conflict, or
	// are stacked, binds.
	line  []*change
	lanes map[planner.Target]*lane
	// sweeping is the part of the line that affects everything, and so is in
	// every lane.
	sweeping []*change

	waiting waitingList
	free    int // workers
	out     planner.Schedule
}

type change struct {
	*planner.Change
	index    int // in queue order
	priority int // the highest of its own and those stacked on it
	duration time.Duration
	// due orders the changes that want a worker. It is fixed on arrival, so
	// only finitely many can ever come before a change.
	due time.Time

	risk  float64 // the chance of being bad
	clues []*clue
	// collisions holds each list of pending changes that it did not apply on.
	collisions [][]*change
	// held means that it has failed alone as often as the rule asks, so another
	// build would tell nothing.
	held bool
	// suspect means that its risk is too high for the line.
	suspect bool
	// aside means that it is kept out of the line until a probe clears it.
	aside bool
	// tied means that it leads the line but cannot land with those that its
	// builds hold, so it needs one by itself.
	tied bool
	// probed means that a build beside the line is testing it.
	probed bool

	lanes []*lane // nil until lanesOf is asked
	place int     // in the line, from 1; 0 if it is not there
	// cover is a build that has the change in scope, just as it stands in line.
	cover *build
	// eta is how long until it may land by way of the line, if all goes well.
	eta time.Duration
}

type build struct {
	*planner.Build
	applied, scope []*change
	// stands means that it covers a change, or would but for a quicker build.
	stands    bool
	holds     []*lane
	remaining time.Duration
}

func survey(s *planner.State, in planner.Input) *queue {
	q := &queue{
		state: s, in: in, free: in.Workers - len(s.Running()),
		changes: make([]*change, len(s.Changes)),
		byID:    make(map[planner.ChangeID]*change, len(s.Changes)),

		lanes: map[planner.Target]*lane{},
	}
	failures := s.FailuresAlone()
	changes := make([]change, len(s.Changes))
	for i, c := range s.Changes {
		changes[i] = change{Change: c, index: i, priority: c.Priority, duration: s.Duration(c), held: failures[c.ID] > in.Retries}
		q.changes[i], q.byID[c.ID] = &changes[i], &changes[i]
	}
	q.rank()
	for i := range s.Builds {
		switch b := &s.Builds[i]; {
		case b.Bare || b.Outcome == planner.Failed:
		case b.Outcome == planner.Unbuildable:
			applied := q.lookUp(b.Applied)
			last := len(applied) - 1
			applied[last].collisions = append(applied[last].collisions, applied[:last])
		default:
			q.builds = append(q.builds, q.newBuild(b))
		}
	}
	q.setLine(q.lookUp(s.Line))
	return q
}

func (q *queue) newBuild(from *planner.Build) *build {
	b := &build{Build: from, applied: q.lookUp(from.Applied), remaining: q.state.Remaining(from, q.in.Now)}
	b.scope = b.applied[len(b.applied)-len(from.Scope):]
	for _, c := range b.applied {
		q.lanesOf(c)
	}
	for _, t := range from.Holds {
		if l := q.lanes[t]; l != nil {
			b.holds = append(b.holds, l)
		}
	}
	return b
}

// lookUp returns those of ids that are pending.
func (q *queue) lookUp(ids []planner.ChangeID) []*change {
	changes := make([]*change, 0, len(ids))
	for _, id := range ids {
		if c := q.byID[id]; c != nil {
			changes = append(changes, c)
		}
	}
	return changes
}

func (c *change) inLine() bool { return c.place > 0 }

func (c *change) conflicts(other *change) bool {
	if c.lanes == nil || other.lanes == nil {
		return c.Targets.Overlaps(other.Targets)
	}
	return c.lanes[0].whole || other.lanes[0].whole ||
		slices.ContainsFunc(c.lanes, func(l *lane) bool { return slices.Contains(other.lanes, l) })
}

// follows reports whether both are in the line and c has to land after other.
func (c *change) follows(other *change) bool {
	return other.inLine() && other.place < c.place && (c.conflicts(other) || slices.Contains(c.StackedOn, other.ID))
}

func idsOf(changes []*change) []planner.ChangeID {
	ids := make([]planner.ChangeID, len(changes))
	for i, c := range changes {
		ids[i] = c.ID
	}
	return ids
}

func where[E any](list []E, keep func(E) bool) []E {
	return slices.DeleteFunc(slices.Clone(list), func(e E) bool { return !keep(e) })
}

func every[E any](list []E, holds func(E) bool) bool {
	return !slices.ContainsFunc(list, func(e E) bool { return !holds(e) })
}
