package planner

import (
	"cmp"
	"slices"
	"time"
)

// A Failure records which changes may have caused one failed build. It is kept after the
// build itself is dropped, as happens when trunk moves. A policy uses these records to
// estimate risk. The rule never rejects a change because of one.
//
// The slices are shared between copies of a State: replace them, never edit.
type Failure struct {
	// Build is the build that failed. It is 0 in what format version 1 stored.
	Build BuildID `json:"build,omitempty"`
	// Tested lists, in order, the pending changes that the build tested.
	Tested []ChangeID `json:"tested"`
	// Suspects are those of them that may have caused the failure, by themselves
	// or by breaking with one beneath them. There is at least one.
	Suspects []ChangeID `json:"suspects"`
}

// Beneath returns the pending changes that a suspect failed on top of.
func (c Failure) Beneath(suspect ChangeID) []ChangeID {
	return c.Tested[:slices.Index(c.Tested, suspect)]
}

// Duration is how long a build of c is expected to take.
func (s *State) Duration(c *Change) time.Duration {
	return cmp.Or(max(c.Estimate, 0), s.History.TypicalBuild())
}

// Remaining is how much longer b is expected to run. A build that is late is
// taken to have a little left, never nothing.
func (s *State) Remaining(b *Build, now time.Time) time.Duration {
	if b.Outcome != Running {
		return 0
	}
	var whole time.Duration
	for _, id := range b.Scope {
		whole = max(whole, s.Duration(s.Change(id)))
	}
	whole = cmp.Or(whole, s.History.TypicalBuild())
	return max(whole-now.Sub(b.Started), whole/10)
}

// Tested returns the changes of b that affect what it verifies.
func (s *State) Tested(b *Build) []ChangeID {
	return filter(b.Applied, func(id ChangeID) bool { return b.Verifies.Overlaps(s.Change(id).Targets) })
}

func (s *State) learnFromPass(b Build) {
	tested := s.Tested(&b)
	slow := filter(tested, func(id ChangeID) bool { return s.Change(id).Overruns > 0 })
	for _, id := range tested {
		c := s.Change(id)
		c.HasPassed, c.Overruns, c.Hung, c.Suspicion = true, 0, false, Suspicion{}
	}
	// A pass alone says nothing of whether a change breaks with another.
	s.dropSuspects(func(failure Failure, id ChangeID) bool {
		return slices.Contains(tested, id) && len(without(failure.Beneath(id), b.Applied)) == 0
	})
	s.History.addPass()
	s.passes = append(s.passes, pass{b.Started, slow})
}

// suspects returns the changes that may be to blame if b goes wrong. A change that has already
// passed is a suspect only if it is in the build's scope, since there it may have been
// combined with a change that it breaks with.
func (s *State) suspects(b *Build) []ChangeID {
	return filter(s.Tested(b), func(id ChangeID) bool { return !s.Change(id).HasPassed || slices.Contains(b.Scope, id) })
}

// learnFromFailure records which changes may have made b fail.
func (s *State) learnFromFailure(b Build) {
	if b.LostChange && !b.Current() {
		return
	}
	if suspects := s.suspects(&b); len(suspects) > 0 {
		s.Unexplained = append(slices.Clip(s.Unexplained), Failure{b.ID, s.Tested(&b), suspects})
	}
}

func (s *State) learnFromLanding(landed []ChangeID) {
	for _, id := range landed {
		s.History.addEnding(s.Change(id), false)
	}
	s.dropSuspects(func(_ Failure, id ChangeID) bool { return slices.Contains(landed, id) })
	for i := range s.Unexplained {
		s.Unexplained[i].Tested = without(s.Unexplained[i].Tested, landed)
	}
}

// dropSuspects removes the changes that have proved good from each failure. A failure with
// no suspect left is dropped, and counts as a flake if trunk is green.
func (s *State) dropSuspects(isGood func(Failure, ChangeID) bool) {
	var open []Failure
	for _, failure := range s.Unexplained {
		failure.Suspects = filter(failure.Suspects, func(id ChangeID) bool { return !isGood(failure, id) })
		if len(failure.Suspects) > 0 {
			open = append(open, failure)
			continue
		}
		if s.Trunk.Health == Green {
			s.History.Flakes++
		}
		// A failure often leaves trunk's health in doubt until after its suspects have passed.
		if s.Trunk.Health != Red && failure.Build != 0 {
			s.undelivered.Cleared = append(s.undelivered.Cleared, failure.Build)
		}
	}
	s.Unexplained = open
}

// A pass is a passed build that has yet to be timed.
type pass struct {
	started time.Time
	// slow lists its changes that had overrun. Their builds are expected to take as long as this
	// one from now on, so that they do not overrun every time.
	slow []ChangeID
}

// timeBuilds adds the builds that have just passed to the average build time. Events
// carry no time, so a build is taken to have ended at the next call of Plan.
func (s *State) timeBuilds(now time.Time) {
	for _, p := range s.passes {
		took := now.Sub(p.started)
		for _, id := range p.slow {
			if c := s.Change(id); c != nil {
				c.Estimate = max(s.Duration(c), took)
			}
		}
		if took > 0 {
			average := cmp.Or(s.History.BuildTime, took)
			s.History.BuildTime = average + (took-average)/8
		}
	}
	s.passes = nil
}
