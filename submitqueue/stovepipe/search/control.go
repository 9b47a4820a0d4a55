package search

import (
	"cmp"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A control is a build of an older commit that starts after a commit's first failure has ended,
// and passes. A commit is blamed only if it then fails again. An outage that caused both
// failures would have failed the control too.

// recordControl gives a pass of commit i to the failures of the newer commits.
//
// If the last build of commit i had failed although it passed before, there was an outage. The
// failures may be from that, so they are forgotten, and the search starts again at the tip.
func (s *State) recordControl(i int, pass Build, endsOutage bool) {
	for _, c := range s.Commits[i+1:] {
		for target, tally := range c.Tallies {
			switch covered := pass.Target == planner.Everything || pass.Target == target; {
			case !covered || tally.Failures == 0 || c.Passed(target):
			case endsOutage && c.Blame == nil:
				delete(c.Tallies, target)
			case tally.ControlEndedAfter == 0 && pass.Number > cmp.Or(tally.FailureEndedAfter, tally.Build):
				tally.ControlEndedAfter = s.LastBuild
				c.Tallies[target] = tally
			}
		}
	}
}

// failuresToBlame returns how often a commit must fail before it is blamed. Under
// [planner.AutoRetries] that depends on how flaky the whole suite has been at the commits that passed.
func (s *State) failuresToBlame(retries int) int {
	var seen planner.History
	for _, c := range s.Commits {
		if tally := c.Tallies[planner.Everything]; tally.Passed {
			seen.Passes, seen.Flakes = seen.Passes+1, seen.Flakes+float64(tally.Failures)
		}
	}
	return seen.FailuresToBelieve(retries)
}

// proved reports whether commit i has failed often enough to be blamed, and last did so after a
// control. There is nothing to prove if no commit is green, or once the first failure is blamed.
func (b bisection) proved(i int) bool {
	if b.retries == 0 || b.green == none || b.commits[b.firstFailed].Blame != nil {
		return b.confirmed(i)
	}
	tally := b.commits[i].Tallies[b.target]
	return tally.Failures >= b.failuresToBlame && tally.ControlEndedAfter != 0 && tally.Build > tally.ControlEndedAfter
}

// retryOrControl returns the commit to build next in order to prove the failure of commit i. That
// is i itself, unless its next failure could be its last and it has had no control.
func (b bisection) retryOrControl(i int) int {
	tally := b.commits[i].Tallies[b.target]
	if b.retries != 0 && b.green != none && tally.ControlEndedAfter == 0 && tally.Failures+1 >= b.failuresToBlame && b.commits[b.firstFailed].Blame == nil {
		return b.green
	}
	return i
}
