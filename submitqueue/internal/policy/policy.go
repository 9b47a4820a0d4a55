// Package policy is the production policy. It treats the queue as a problem
// in group testing.
//
// Every change has a risk of being bad, which starts from its score and moves
// with each result. Changes that are likely good form the line, where each is
// built on top of those ahead that it conflicts with. A suspect leaves the line
// at once and is probed on trunk, beside the line and beside other suspects.
// Builds grow into batches as workers become scarce, and spare workers hedge.
package policy

import "github.com/submitqueue/submitqueue/submitqueue/planner"

// Policy is a [planner.Policy]. All that it remembers is in the [planner.State].
type Policy struct{}

// Land picks changes at the front of the line whose builds have passed, or else
// a probe that has passed and is worth the builds that it makes moot.
func (Policy) Land(s *planner.State, in planner.Input) []planner.ChangeID {
	q := survey(s, in)
	if ids := q.landFromLine(); ids != nil {
		return ids
	}
	return q.landProbe()
}

// Schedule mends the line, stops the builds that have nothing left to tell, and
// spends the free workers.
func (Policy) Schedule(s *planner.State, in planner.Input) planner.Schedule {
	q := survey(s, in)
	q.weigh()
	q.mendLine()
	q.stopMoot()
	q.spend()
	q.out.Line = idsOf(q.line)
	return q.out
}
