// Package policy is the planner's production policy: it chooses which builds to run
// and which changes to land. Read the documentation of package planner first. The rule
// there checks every choice, so nothing here affects whether a landing is safe.
//
// Finding a few bad changes among many good ones, with builds that are sometimes
// flaky, is a problem in group testing. The code uses these words:
//
// The risk of a change is the chance that it is bad. It starts from the change's score
// and moves with each result (risk.go).
//
// The sequence lists the changes of low risk, first to land first (sequence.go,
// priority.go). Each is built on top of the conflicting changes ahead of it, which are the
// build's base. A lane is the part of the sequence that affects one target (lane.go).
//
// To isolate a change is to build it directly on trunk, outside the sequence, usually
// because it is too risky to build others on. To hedge is to isolate, on a spare worker, a
// change that is in the sequence but whose base is likely to fail (isolate.go).
//
// A batch is several changes in the scope of one build. Batches grow as workers become
// scarce (workers.go).
//
// A build has overrun when it has run far past its usual time. Its changes are isolated one
// by one, and give way to others when workers are scarce (overrun.go).
//
// An urgent change is a hotfix, or one that a hotfix is stacked on. It is ahead of all others in
// the sequence, and shares no batch with them (hotfix.go).
//
// A build is moot when its result can no longer let a change land.
package policy

import "github.com/submitqueue/submitqueue/submitqueue/planner"

// Policy is a [planner.Policy]. All that it remembers is in the [planner.State].
type Policy struct{}

// Land picks urgent changes that have passed, and then those at the front of the sequence. If there
// are none, it picks an isolated build that has passed, provided that landing it saves more
// time than restarting the builds in the sequence would cost.
func (Policy) Land(s *planner.State, in planner.Input) []planner.ChangeID {
	q := newQueue(s, in)
	// Schedule is about to do the same, but no event may follow that for a long time.
	q.keepInSequence(func(c *change) bool { return !c.hasOverrun() || c.passedInSequence() })
	if ids := q.landUrgent(); ids != nil {
		return ids
	}
	if ids := q.landFromSequence(); ids != nil {
		return ids
	}
	return q.landIsolated()
}

// Schedule brings the sequence up to date with the latest results, stops the builds that
// are no longer of use, and gives builds to the free workers.
func (Policy) Schedule(s *planner.State, in planner.Input) planner.Schedule {
	q := newQueue(s, in)
	q.estimateRisks()
	q.holdRetries()
	q.repairSequence()
	q.stopMoot()
	q.assignToUrgent()
	q.assignWorkers()
	q.proposePastHangs()
	q.out.Sequence = idsOf(q.sequence)
	return q.out
}
