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

	changes  []*change // in queue order
	byID     map[planner.ChangeID]*change
	builds   []*build // running or passed, never bare
	failures []*failure

	// sequence lists the changes that are expected to land, first to last. Position matters
	// only between changes that conflict or are stacked.
	sequence []*change
	lanes    map[planner.Target]*lane
	// affectAll is the part of the sequence that affects everything, and so is in
	// every lane.
	affectAll []*change

	// crowd counts the changes that have not failed alone. The others seldom join the sequence.
	crowd int

	waiting waitingList
	free    int // workers
	out     planner.Schedule
}

type change struct {
	*planner.Change
	index    int // in queue order
	priority int // the highest of its own and those stacked on it
	duration time.Duration
	// due is the arrival time, moved earlier by priority. Among changes of the same
	// rank, workers go to the one that is due first. It does not move as time passes.
	due time.Time

	risk     float64 // the chance of being bad
	rank     float64 // in the contest for workers, from 0 to 1; see likeliestFirst
	failures []*failure
	// collidesWith holds each list of pending changes that this one could not be applied
	// together with, and has to give way to.
	collidesWith [][]*change
	// standing sums up its failures alone.
	standing planner.Case
	// held means that it is not to be built for now, because it has failed alone and is out of
	// retries or awaits a control.
	held bool
	// suspect means that its risk is too high for the sequence.
	suspect bool
	// excluded means that it is kept out of the sequence, because it must first pass in
	// isolation or in a trial, is held, or is stacked on an excluded change.
	excluded bool
	// needsOwnBuild means that it is first in the sequence, but the rule would not let it
	// land together with the other changes in its builds.
	needsOwnBuild bool
	// isolated means that a build outside the sequence is testing it.
	isolated bool
	// passedAlone means that it has passed by itself on today's trunk.
	passedAlone bool

	lanes []*lane // nil until lanesOf is asked
	place int     // in the sequence, from 1; 0 if it is not there
	// sequenceBuild is a running or passed build that has the change in scope, on top of
	// exactly the changes that are ahead of it in its lanes. It is nil if there is none.
	sequenceBuild *build
	// eta is how long until it may land by way of the sequence, if all goes well.
	eta time.Duration
}

type build struct {
	*planner.Build
	applied, scope []*change
	// fitsSequence means that it is some change's sequenceBuild, or would be if there were no
	// quicker one.
	fitsSequence bool
	// evidenceFor has the lanes of the targets in Build.EvidenceFor.
	evidenceFor []*lane
	remaining   time.Duration
}

func newQueue(s *planner.State, in planner.Input) *queue {
	q := &queue{
		state: s, in: in, free: in.Workers - len(s.Running()),
		changes: make([]*change, len(s.Changes)),
		byID:    make(map[planner.ChangeID]*change, len(s.Changes)),

		lanes: map[planner.Target]*lane{},
	}
	cases := s.Cases(in.Config)
	q.crowd = len(s.Changes) - len(cases)
	changes := make([]change, len(s.Changes))
	for i, c := range s.Changes {
		changes[i] = change{Change: c, index: i, priority: c.Priority, duration: s.Duration(c), standing: cases[c.ID]}
		q.changes[i], q.byID[c.ID] = &changes[i], &changes[i]
	}
	q.setDueTimes()
	for i := range s.Builds {
		switch b := &s.Builds[i]; {
		case b.Bare || b.Outcome == planner.Failed:
		case b.Outcome == planner.Unbuildable:
			applied := q.lookUp(b.Applied)
			if in.FIFO {
				// A change must not wait for one behind it, which may not land first.
				slices.SortFunc(applied, q.byDue)
			}
			last := len(applied) - 1
			applied[last].collidesWith = append(applied[last].collidesWith, applied[:last])
		default:
			q.builds = append(q.builds, q.newBuild(b))
		}
	}
	q.setSequence(q.lookUp(s.Sequence))
	return q
}

func (q *queue) newBuild(from *planner.Build) *build {
	b := &build{Build: from, applied: q.lookUp(from.Applied), remaining: q.state.Remaining(from, q.in.Now)}
	b.scope = b.applied[len(b.applied)-len(from.Scope):]
	if from.Outcome == planner.Passed && from.Current() && len(b.applied) == 1 && len(b.scope) == 1 {
		b.scope[0].passedAlone = true
	}
	for _, c := range b.applied {
		q.lanesOf(c)
	}
	for _, t := range from.EvidenceFor {
		if l := q.lanes[t]; l != nil {
			b.evidenceFor = append(b.evidenceFor, l)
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

func (c *change) inSequence() bool { return c.place > 0 }

func (c *change) conflicts(other *change) bool { return c.Targets.Overlaps(other.Targets) }

// follows reports whether both are in the sequence and c has to land after other.
func (c *change) follows(other *change) bool {
	return other.inSequence() && other.place < c.place && (c.conflicts(other) || slices.Contains(c.StackedOn, other.ID))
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
