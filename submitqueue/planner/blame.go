package planner

import "slices"

// An Ending says that a change has left the queue without landing, and why.
type Ending struct {
	Change ChangeID
	// Build is the build that shows the change's own fault.
	Build BuildID
	// Failures counts the builds that failed with the change alone, of which Build was the last.
	// Control is the build that passed without it in between, or 0 if none was needed.
	Failures int
	Control  BuildID
	// StackedOn is set instead of Build if the change ended because this other change,
	// on which it was stacked, did.
	StackedOn ChangeID
}

// markAloneOnGreen sets AloneOnGreen on each build that is now of one change on a green
// trunk.
//
// It also drops the earlier failures of a change that has now passed alone. They were
// flakes, or the change needed something that has since landed. And it drops the failures
// that can never count, because they are from before the last trunk that was green.
func (s *State) markAloneOnGreen() {
	var passedAlone []ChangeID
	s.Builds = filter(s.Builds, func(b Build) bool { return b.Outcome != Failed || b.AloneOnGreen || b.OutsidePushes >= s.GreenAt })
	for i := range s.Builds {
		b := &s.Builds[i]
		if !s.isAlone(b) {
			continue
		}
		b.AloneOnGreen = b.AloneOnGreen || (s.Trunk.Health == Green && b.OutsidePushes == s.GreenAt)
		if b.Outcome == Passed && len(b.Scope) == 1 {
			passedAlone = append(passedAlone, b.Applied[0])
		}
	}
	if len(passedAlone) > 0 {
		s.keepBuilds(func(b *Build) bool {
			return b.Outcome != Failed || len(b.Applied) != 1 || !slices.Contains(passedAlone, b.Applied[0])
		})
	}
}

// isAlone reports whether b tests exactly one change on top of today's trunk.
func (s *State) isAlone(b *Build) bool {
	return len(b.Applied) == 1 && b.Current() && s.Change(b.Applied[0]).Targets.Overlaps(b.Verifies)
}

// dropFlakes removes the failed builds of exactly the content that has now passed, and
// reports them as flakes.
func (s *State) dropFlakes(pass Build) {
	s.keepBuilds(func(b *Build) bool {
		flake := b.Outcome == Failed && b.Current() && pass.Current() &&
			slices.Equal(b.Applied, pass.Applied) && slices.Equal(b.Verifies, pass.Verifies)
		if flake && !b.CutShort {
			s.undelivered.Flakes = append(s.undelivered.Flakes, b.ID)
		}
		return !flake
	})
}

// FailuresAlone counts, for each change, the builds that have failed with it as
// their only unlanded change, whatever the health of trunk.
func (s *State) FailuresAlone() map[ChangeID]int {
	failures := map[ChangeID]int{}
	for _, b := range s.Builds {
		if b.failedAlone() {
			failures[b.Applied[0]]++
		}
	}
	return failures
}

// reject ends every change that the rule finds at fault.
func (s *State) reject(cfg Config) {
	for {
		end, found := s.findFault(cfg)
		if !found {
			return
		}
		s.undelivered.Ended = append(s.undelivered.Ended, end)
		if end.Failures > 0 {
			s.History.addEnding(s.Change(end.Change), true)
		}
		s.remove(end.Change)
		if end.Failures > 0 && end.Control == 0 && !cfg.TrustTrunk {
			if s.Trunk.Rejections++; s.Trunk.Rejections >= rejectionsBeforeTrunkCheck {
				s.Trunk = Trunk{}
			}
		}
	}
}

// findFault returns the ending of a change that its builds show to be at fault.
func (s *State) findFault(cfg Config) (Ending, bool) {
	landing := Flatten(s.Landing)
	cases := s.cases(cfg, func(b *Build) bool {
		return b.AloneOnGreen && s.Trunk.Health == Green && !slices.Contains(landing, b.Applied[0])
	})
	var atFault []Ending
	for _, b := range s.Builds {
		if len(b.Applied) != 1 || slices.Contains(landing, b.Applied[0]) {
			continue
		}
		if b.Outcome == Unbuildable {
			return Ending{Change: b.Applied[0], Build: b.ID}, true
		}
		if c := cases[b.Applied[0]]; c.proved && c.Latest == b.ID {
			atFault = append(atFault, Ending{Change: b.Applied[0], Build: b.ID, Failures: c.Failures, Control: c.Control})
		}
	}
	for _, end := range atFault {
		if !s.passedOnTopOf(end.Change, anyChange) {
			return end, true
		}
	}

	// Each change that is left has failed alone, but has passed on top of other pending
	// changes. It may depend on those, so it waits for them. If such changes wait only
	// for each other, none of them can ever land, and one is rejected.
	mayStillPass := func(id ChangeID) bool { return !cases[id].proved }
	for len(atFault) > 0 {
		i := slices.IndexFunc(atFault, func(end Ending) bool { return s.passedOnTopOf(end.Change, mayStillPass) })
		if i < 0 {
			return atFault[0], true
		}
		delete(cases, atFault[i].Change)
		atFault = slices.Delete(atFault, i, i+1)
	}
	return Ending{}, false
}

// passedOnTopOf reports whether a change has passed on top of other pending changes,
// all of which are acceptable.
func (s *State) passedOnTopOf(id ChangeID, acceptable func(ChangeID) bool) bool {
	return slices.ContainsFunc(s.Builds, func(b Build) bool {
		if b.Outcome != Passed || !b.Current() || !slices.Contains(b.Scope, id) {
			return false
		}
		beneath := b.Applied[:slices.Index(b.Applied, id)]
		return len(beneath) > 0 && len(filter(beneath, acceptable)) == len(beneath)
	})
}

func anyChange(ChangeID) bool { return true }
