package planner

import (
	"cmp"
	"slices"
)

// TrialsToReject is how many trials of a change must be cut short in a row, with a passing
// control between each two, before the change is rejected. It does not depend on
// [Config.Retries], because a restart of the server also cuts a build short.
const TrialsToReject = 3

// A Suspicion is the evidence so far that a change is what cuts its builds short. The zero
// value means that the change is not suspected of that.
//
// A suspected change is built only in trials. A trial is a build of the change alone on
// trunk. Between two trials of one change comes a control, which is a bare build.
type Suspicion struct {
	// Build is the build that raised the suspicion, or the latest trial that was cut short.
	Build BuildID `json:"build"`
	// Trials counts the trials in a row that were cut short, where the control before each
	// but the first had passed.
	Trials int `json:"trials,omitempty"`
	// ControlAfter was the newest build when the last trial ended. Only a later one can
	// serve as the control.
	ControlAfter BuildID `json:"control_after,omitempty"`
	// Control is how the control ended. It is Running until one has.
	Control Outcome `json:"control,omitempty"`
}

// Suspected reports whether c may be what has been cutting builds short.
func (c *Change) Suspected() bool { return c.Suspicion.Build != 0 }

func (c *Change) awaitsControl() bool {
	return c.Suspicion.Trials > 0 && c.Suspicion.Control == Running
}

func (c *Change) goesToTrialBefore(other *Change) bool {
	return cmp.Or(cmp.Compare(c.Overruns, other.Overruns), cmp.Compare(c.Suspicion.Trials, other.Suspicion.Trials)) < 0
}

// suspect records that a build of changes was cut short.
func (s *State) suspect(b Build) {
	for _, id := range b.Scope {
		switch c := s.Change(id); {
		case b.Controlled:
			c.Suspicion = Suspicion{Build: b.ID, Trials: c.Suspicion.Trials + 1, ControlAfter: s.LastBuild}
		case b.Trial:
			c.Suspicion = Suspicion{Build: b.ID, Trials: 1, ControlAfter: s.LastBuild}
		case !c.Suspected():
			c.Suspicion = Suspicion{Build: b.ID}
		}
	}
}

// recordControl gives the outcome of a bare build to each change whose last trial ended
// before it started.
func (s *State) recordControl(control BuildID, outcome Outcome) {
	for _, c := range s.Changes {
		if c.Suspicion.Trials > 0 && control > c.Suspicion.ControlAfter {
			c.Suspicion.Control = outcome
		}
	}
}

// nextTrial returns the trial to start, if any change is due one. The change with the fewest
// trials so far goes first, so the innocent are cleared before the culprit is built again.
// But a change whose builds have overrun goes last, because the others wait while its trial hangs.
//
// A change gets a trial after a failed control too, since it may be the fix for trunk.
func (s *State) nextTrial(ready []ChangeID) (Build, bool) {
	var next *Change
	for _, c := range s.Changes {
		if !c.Suspected() || c.awaitsControl() || len(c.StackedOn) > 0 || (next != nil && !c.goesToTrialBefore(next)) {
			continue
		}
		onTrial := slices.ContainsFunc(s.Builds, func(b Build) bool { return b.Trial && b.Outcome == Running && b.Applied[0] == c.ID })
		// A trial waits for the conflicting changes that are about to land, or it would test
		// content that trunk will never have.
		if !onTrial && !s.TargetsOf(ready).Overlaps(c.Targets) {
			next = c
		}
	}
	if next == nil {
		return Build{}, false
	}
	alone := []ChangeID{next.ID}
	return Build{Applied: alone, Scope: alone, Verifies: next.Targets, Trial: true, Controlled: next.Suspicion.Control == Passed}, true
}

// checking reports whether a trial or a bare build is running. They take turns, because a
// build that takes the machine down cuts short all that run beside it. One that has overrun
// is not waited for.
func (s *State) checking() bool {
	return slices.ContainsFunc(s.Builds, func(b Build) bool { return b.Outcome == Running && (b.Trial || b.Bare) && !b.Overran })
}

// rejectSuspects ends the changes that their trials have shown to be at fault.
func (s *State) rejectSuspects() {
	for _, c := range s.Changes {
		if c.Suspicion.Trials >= TrialsToReject && s.Change(c.ID) != nil && !slices.Contains(Flatten(s.Landing), c.ID) {
			s.undelivered.Ended = append(s.undelivered.Ended, Ending{Change: c.ID, Build: c.Suspicion.Build, CutShort: true})
			s.remove(c.ID)
		}
	}
}
