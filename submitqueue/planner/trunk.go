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

// rejectionsBeforeTrunkCheck is how many changes may be rejected with no control, and
// with no landing between them, before trunk's health becomes Unknown.
const rejectionsBeforeTrunkCheck = 2

// Trunk is the state of the branch that changes land on.
type Trunk struct {
	Health Health `json:"health,omitempty"`
	// Rejections counts the rejections with no control since the last landing, or since
	// trunk was last seen to be green.
	Rejections int `json:"streak,omitempty"`
	// Check is the latest bare build.
	Check BuildID `json:"check,omitempty"`
	// Failures counts the bare builds that have failed since trunk last moved or a
	// Recheck was asked for. Trunk turns Red when it reaches [History.FailuresToBelieve].
	Failures int `json:"failures,omitempty"`
}

// needsTrunkCheck reports whether to start a bare build. One is needed when a change
// has failed alone, and it is not known whether trunk would have failed too, unless the
// changes that are ready to land will show that. One is also needed as a control, if none
// of the coming builds can be that.
func (s *State) needsTrunkCheck(in Input, future *State, coming []Build) bool {
	if s.Trunk.Failures >= s.History.FailuresToBelieve(in.Retries) || slices.ContainsFunc(s.Builds, func(b Build) bool { return b.Bare }) {
		return false
	}
	return (in.CheckTrunk && s.Trunk.Health == Unknown) ||
		(s.Trunk.Health != Green && future.Trunk.Health != Green && len(s.FailuresAlone()) > 0) ||
		s.needsBareControl(future.Cases(in.Config), coming, in.Now)
}

// stopNeedlessTrunkCheck stops the bare build if trunk is green and no change lacks a control.
func (s *State) stopNeedlessTrunkCheck(cases map[ChangeID]Case) {
	for _, c := range cases {
		if c.Control == 0 {
			return
		}
	}
	if s.Trunk.Health == Green {
		s.keepBuilds(func(b *Build) bool { return !b.Bare })
	}
}

// finishTrunkCheck records the end of a bare build. One that was cut short has failed.
func (s *State) finishTrunkCheck(check Build) {
	s.keepBuilds(func(b *Build) bool { return !b.Bare })
	if check.Outcome == Passed {
		if s.Trunk.Health == Red {
			// Builds that failed or are still running may have started while trunk was red.
			s.keepBuilds(func(b *Build) bool { return b.Outcome != Running && b.Outcome != Failed })
			s.Unexplained = nil
		}
		s.countFailuresBefore(check)
		s.turnGreen(check.OutsidePushes)
		return
	}
	// A change that has landed or been pushed meanwhile may have been the fix.
	if check.Current() {
		s.Trunk.Failures++
	}
}

// updateTrunkHealth marks trunk Red once enough bare builds have failed.
func (s *State) updateTrunkHealth(cfg Config) {
	switch {
	case cfg.TrustTrunk:
		s.Trunk, s.GreenAt = Trunk{Health: Green}, s.OutsidePushes
	case s.Trunk.Failures >= s.History.FailuresToBelieve(cfg.Retries) && s.Trunk.Health != Red:
		s.Trunk.Health = Red
		// Trunk may have been broken already when these builds ran, so their failures no
		// longer count against their changes.
		for i := range s.Builds {
			s.Builds[i].AloneOnGreen = false
		}
	}
	s.markAloneOnGreen()
}

// turnGreen records that trunk was green when it had had this many outside pushes.
func (s *State) turnGreen(outsidePushes int) {
	s.Trunk, s.GreenAt = Trunk{Health: Green, Check: s.Trunk.Check}, max(s.GreenAt, outsidePushes)
	s.markAloneOnGreen()
}

// forgetOutdatedGreen makes trunk's health Unknown if there has been an outside push since
// the bare build that passed. That build settles only the failures that came before the push.
func (s *State) forgetOutdatedGreen() {
	if s.Trunk.Health == Green && s.GreenAt < s.OutsidePushes {
		s.Trunk = Trunk{}
	}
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
		s.turnGreen(s.OutsidePushes)
		return
	}
	s.Trunk.Rejections, s.Trunk.Failures = 0, 0
}
