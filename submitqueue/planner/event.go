package planner

import "slices"

// An Event tells the planner of something that has happened. Exactly one field is set.
type Event struct {
	// Admitted adds a change.
	Admitted *Admission `json:"admitted,omitempty"`
	// Withdrawn takes out a change, which must not be part of State.Landing.
	Withdrawn ChangeID `json:"withdrawn,omitempty"`
	// Reprioritized changes how soon a change should land.
	Reprioritized *Reprioritization `json:"reprioritized,omitempty"`
	// Finished ends a build.
	Finished *Result `json:"finished,omitempty"`
	// Overran says that a build is still running after [State.OverrunAfter].
	Overran BuildID `json:"overran,omitempty"`
	// Outside says that somebody else has pushed to trunk.
	Outside *OutsidePush `json:"outside,omitempty"`
	// Trunk tells what became of trunk or of the push in flight.
	Trunk TrunkEvent `json:"trunk,omitempty"`
}

// An Admission is a new change.
type Admission struct {
	Change Change `json:"change"`
	// Above lists pending changes that turn out to be stacked on this one.
	Above []ChangeID `json:"beneath,omitempty"`
}

// A Result is the end of a build.
type Result struct {
	Build   BuildID `json:"build"`
	Outcome Outcome `json:"outcome"`
	// At is the change that could not be applied to an Unbuildable build, if
	// that is known.
	At ChangeID `json:"at,omitempty"`
	// Reused marks a pass that was taken from an earlier build, or from checks on a forge. Nothing
	// ran, so it is no control.
	Reused bool `json:"reused,omitempty"`
	// SteadyTests names tests that failed in a Failed build, and that have never been flaky
	// or quarantined. A change that fails one of them every time is rejected with fewer retries.
	// The planner keeps the first [MaxSteadyTests], so list them in the same order each time.
	SteadyTests []TestName `json:"steady_tests,omitempty"`
}

// A TestName identifies a test from one build to the next. The planner only compares names.
type TestName string

// MaxSteadyTests is the most names that the planner keeps of one [Result].
const MaxSteadyTests = 8

// A TrunkEvent is something that has happened to trunk, or to a push to it.
type TrunkEvent string

// The trunk events.
const (
	// Landed says that State.Landing is on trunk.
	Landed TrunkEvent = "landed"
	// NotLanded says that State.Landing is not on trunk and never will be.
	NotLanded TrunkEvent = "not_landed"
	// Pushed says that nothing is known of trunk's content any more, so all evidence is void.
	Pushed TrunkEvent = "pushed"
	// Recheck asks for a red trunk to be built again, in case the cause lay
	// outside the repository and has gone.
	Recheck TrunkEvent = "recheck"
)

// Apply records an event. It ignores an event about a change or build that the State
// no longer has. Call Plan before storing the State.
func (s *State) Apply(e Event) {
	switch {
	case e.Admitted != nil:
		s.admit(*e.Admitted)
	case e.Withdrawn != 0:
		s.remove(e.Withdrawn)
		// The change may have just been ended because it was stacked on another that left.
		// It must not end twice.
		s.undelivered.Ended = filter(s.undelivered.Ended, func(end Ending) bool { return end.Change != e.Withdrawn })
	case e.Reprioritized != nil:
		s.reprioritize(*e.Reprioritized)
	case e.Finished != nil:
		s.finish(*e.Finished)
	case e.Overran != 0:
		s.overran(e.Overran)
	case e.Outside != nil:
		s.outsidePush(*e.Outside)
	case e.Trunk == Landed:
		for _, set := range s.Landing {
			s.land(set)
		}
		s.Landing = nil
	case e.Trunk == NotLanded:
		s.Landing = nil
	case e.Trunk == Pushed:
		s.trunkMoved(Targets{Everything})
	case e.Trunk == Recheck:
		s.Trunk.Failures = 0
	}
}

func (s *State) admit(a Admission) {
	c := &a.Change
	if s.Change(c.ID) != nil {
		return
	}
	if len(c.Targets) == 0 {
		c.Targets = Targets{Everything}
	}
	// The caller may not know yet that a change beneath this one has just been ended.
	for _, end := range s.undelivered.Ended {
		if slices.Contains(c.StackedOn, end.Change) {
			s.undelivered.Ended = append(s.undelivered.Ended, Ending{Change: c.ID, StackedOn: end.Change})
			return
		}
	}
	c.StackedOn = filter(c.StackedOn, func(id ChangeID) bool { return s.Change(id) != nil })
	s.Changes = append(s.Changes, c)
	s.byID[c.ID] = c
	s.applyLinks(c)
	below := s.Stack(c.ID)
	for _, id := range a.Above {
		if above := s.Change(id); above != nil && !slices.Contains(below, id) {
			above.StackedOn = append(slices.Clip(above.StackedOn), c.ID)
		}
	}
}

// Stack returns all that a pending change is stacked on, lowest first, and then
// the change itself.
func (s *State) Stack(id ChangeID) []ChangeID { return s.stack(id, nil) }

func (s *State) stack(id ChangeID, ids []ChangeID) []ChangeID {
	if slices.Contains(ids, id) {
		return ids
	}
	for _, below := range s.Change(id).StackedOn {
		ids = s.stack(below, ids)
	}
	return append(ids, id)
}

// remove takes out a change that will not land, and those stacked on it.
func (s *State) remove(id ChangeID) {
	c := s.Change(id)
	if c == nil {
		return
	}
	gone := []ChangeID{id}
	s.keepBuilds(func(b *Build) bool {
		if !slices.Contains(b.Applied, id) {
			return true
		}
		b.Applied, b.Scope, b.LostChange = without(b.Applied, gone), without(b.Scope, gone), true
		b.EvidenceFor = filter(b.EvidenceFor, func(t Target) bool { return !c.Targets.Touches(t) })
		if len(b.Applied) == 0 || b.Outcome == Unbuildable {
			return false
		}
		return !c.Targets.Overlaps(b.Verifies) || (b.Outcome != Failed && len(b.EvidenceFor) > 0)
	})
	above := filter(s.Changes, func(c *Change) bool { return slices.Contains(c.StackedOn, id) })
	s.Unexplained = filter(s.Unexplained, func(failure Failure) bool { return !slices.Contains(failure.Tested, id) })
	s.forget(gone)
	for _, c := range above {
		if s.Change(c.ID) != nil {
			s.undelivered.Ended = append(s.undelivered.Ended, Ending{Change: c.ID, StackedOn: id})
			s.remove(c.ID)
		}
	}
}

// finish records a build's result, and discards the build if the result is of no use.
func (s *State) finish(r Result) {
	i := slices.IndexFunc(s.Builds, func(b Build) bool { return b.ID == r.Build && b.Outcome == Running })
	if i < 0 {
		return
	}
	b := &s.Builds[i]
	b.Outcome, b.EndedAfter = r.Outcome, s.LastBuild
	if r.Outcome == Passed || r.Outcome == Failed {
		for _, id := range b.Scope {
			s.Change(id).Built = true
		}
	}
	if r.Outcome == Passed && !r.Reused {
		s.recordControl(*b)
	}
	discard := r.Outcome == Aborted
	switch {
	case discard:
	case b.Bare:
		s.finishTrunkCheck(*b)
		return
	case r.Outcome == CutShort || r.Outcome == Crashed:
		counts := s.recordCutShort(*b, r.Outcome == Crashed)
		b.Outcome, b.CutShort = Failed, true
		discard = !counts || (!b.Current() && !b.AloneOnGreen)
	case r.Outcome == Passed:
		s.learnFromPass(*b)
		s.dropFlakes(*b)
		return
	case r.Outcome == Failed:
		s.learnFromFailure(*b)
		b.SteadyTests = slices.Clone(r.SteadyTests[:min(len(r.SteadyTests), MaxSteadyTests)])
		if b.Trial {
			s.Change(b.Applied[0]).Suspicion = Suspicion{} // it ran to its end, so the usual rule applies
		}
		// What has landed or left since may have caused the failure.
		discard = !b.Current() && !b.AloneOnGreen
	case r.Outcome == Unbuildable:
		at := slices.Index(b.Applied, r.At)
		if at >= 0 {
			b.Applied, b.Scope = b.Applied[:at+1], b.Applied[at:at+1]
			c := s.Change(r.At)
			c.CollidedWith = slices.Concat(without(c.CollidedWith, b.Applied), b.Applied[:at])
			// The cause may have landed since the build was ordered.
			s.tryOnTrunk = append(s.tryOnTrunk, c.ID)
		}
		discard = !b.Current() || b.LostChange || (at < 0 && r.At != 0)
	}
	if discard {
		s.Builds = slices.Delete(s.Builds, i, i+1)
	}
}

// land records that a set is on trunk, and rewrites every build in terms of the new
// trunk.
func (s *State) land(set LandingSet) {
	landed := s.TargetsOf(set.Changes)
	if s.Trunk.Health == Red && landed.All() {
		s.forgetFailuresWithout(set.Changes)
	}
	s.keepBuilds(func(b *Build) bool {
		if b.Bare {
			b.EvidenceFor = nil
			return true
		}
		// An Unbuildable build shows that its last change does not apply on top of the others.
		// It stays true only if those are what lands.
		outdated := b.Outcome == Unbuildable && len(without(set.Changes, b.Applied[:len(b.Applied)-1])) > 0
		b.EvidenceFor = filter(b.EvidenceFor, func(t Target) bool {
			return !landed.Touches(t) || hasPrefix(s.affecting(t, b.Applied), s.affecting(t, set.Changes))
		})
		b.Applied, b.Scope = without(b.Applied, set.Changes), without(b.Scope, set.Changes)
		switch {
		case len(b.Applied) == 0:
			return false
		case b.Outcome == Unbuildable:
			return !outdated && b.Current()
		case b.Outcome == Failed:
			return b.AloneOnGreen || b.Current()
		default:
			// A running build that is no longer evidence can still show whether its changes
			// are good. The policy decides whether that is worth a worker.
			return len(b.EvidenceFor) > 0 || b.Outcome == Running
		}
	})
	s.learnFromLanding(set.Changes)
	s.retryCollisionsWith(func(id ChangeID) bool { return slices.Contains(set.Changes, id) })
	s.forget(set.Changes)
	s.trunkLanded(landed)
	s.markAloneOnGreen()
}

// retryCollisionsWith asks the caller to try a change on trunk if one of the changes that
// it collided with may have landed.
func (s *State) retryCollisionsWith(mayHaveLanded func(ChangeID) bool) {
	for _, c := range s.Changes {
		if slices.ContainsFunc(c.CollidedWith, mayHaveLanded) {
			s.tryOnTrunk = append(s.tryOnTrunk, c.ID)
		}
	}
}

func hasPrefix(list, prefix []ChangeID) bool {
	return len(list) >= len(prefix) && slices.Equal(list[:len(prefix)], prefix)
}
