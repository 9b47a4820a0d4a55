package planner

import "slices"

// Health says whether trunk passes its build, as far as the planner knows.
type Health string

// The values of Health.
const (
	Unknown Health = ""
	Green   Health = "green"
	Red     Health = "red"
)

// rejectionsBeforeTrunkCheck is how many changes may be rejected for failed builds,
// with no landing between them, before trunk's health becomes Unknown.
const rejectionsBeforeTrunkCheck = 2

// Trunk is the state of the branch that changes land on.
type Trunk struct {
	Health Health `json:"health,omitempty"`
	// Rejections counts the rejections for failed builds since the last landing, or since
	// trunk was last seen to be green.
	Rejections int `json:"streak,omitempty"`
	// Check is the latest bare build.
	Check BuildID `json:"check,omitempty"`
	// Failures counts the bare builds that have failed since trunk last moved or a
	// Recheck was asked for. Trunk turns Red when it exceeds Config.Retries.
	Failures int `json:"failures,omitempty"`
}

// needsTrunkCheck reports whether to start a bare build. One is needed when a change
// has failed alone, and it is not known whether trunk would have failed too.
func (s *State) needsTrunkCheck(cfg Config) bool {
	if s.Trunk.Health == Green || s.Trunk.Failures > cfg.Retries {
		return false
	}
	return len(s.FailuresAlone()) > 0 && !slices.ContainsFunc(s.Builds, func(b Build) bool { return b.Bare })
}

func (s *State) finishTrunkCheck(check *Build) {
	if check.Outcome == Passed {
		if s.Trunk.Health == Red {
			// Builds that failed or are still running may have started while trunk was red.
			s.keepBuilds(func(b *Build) bool { return b.Outcome != Running && b.Outcome != Failed })
			s.Unexplained = nil
		}
		s.turnGreen()
		return
	}
	// A change that has landed meanwhile may have been the fix.
	if check.Current() {
		s.Trunk.Failures++
	}
	s.keepBuilds(func(b *Build) bool { return !b.Bare })
}

// updateTrunkHealth marks trunk Red once enough bare builds have failed.
func (s *State) updateTrunkHealth(cfg Config) {
	switch {
	case cfg.TrustTrunk:
		s.Trunk = Trunk{Health: Green}
	case s.Trunk.Failures > cfg.Retries && s.Trunk.Health != Red:
		s.Trunk.Health = Red
		// Trunk may have been broken already when these builds ran, so their failures no
		// longer count against their changes.
		for i := range s.Builds {
			s.Builds[i].AloneOnGreen = false
		}
	}
	s.markAloneOnGreen()
}

func (s *State) turnGreen() {
	s.Trunk = Trunk{Health: Green}
	s.keepBuilds(func(b *Build) bool { return !b.Bare })
	s.markAloneOnGreen()
}

// forgetFailuresWithout drops the failures that a red trunk may have caused, now that
// a fix is about to land. It keeps those of builds that included the fix.
func (s *State) forgetFailuresWithout(fix []ChangeID) {
	s.Unexplained = filter(s.Unexplained, func(failure Failure) bool { return hasPrefix(failure.Tested, fix) })
	s.keepBuilds(func(b *Build) bool { return b.Outcome != Failed || hasPrefix(b.Applied, fix) })
}

// trunkLanded notes that verified changes to these targets are now on trunk.
func (s *State) trunkLanded(verified Targets) {
	if verified.All() {
		s.turnGreen()
		return
	}
	s.Trunk.Rejections, s.Trunk.Failures = 0, 0
}

// outsidePush discards all evidence, because trunk has content that no build has seen.
// It keeps only the failures that already count against a change.
func (s *State) outsidePush() {
	if s.Trunk.Health == Red {
		s.Unexplained = nil
	}
	s.Trunk = Trunk{}
	s.keepBuilds(func(b *Build) bool {
		b.EvidenceFor = nil
		return b.AloneOnGreen && b.Outcome == Failed
	})
}
