package planner

import (
	"cmp"
	"slices"
)

// A Suspicion says that a change may be what cuts builds short. The zero value means that
// the change is not suspected of that.
//
// Such a change can harm the builds that run beside it, so a build that was cut short is no
// evidence against anybody by itself. A suspected change is built only in trials. A trial is
// a build of the change alone on trunk, while no other trial and no bare build runs. If it is
// cut short in the same way again, it counts as a failure in the change's [Case].
type Suspicion struct {
	// Build is the latest build of the change that was cut short.
	Build BuildID `json:"build"`
	// Crash means that the server went down with it.
	Crash bool `json:"crash,omitempty"`
}

// Suspected reports whether c may be what has been cutting builds short.
func (c *Change) Suspected() bool { return c.Suspicion.Build != 0 }

// recordCutShort records that b was cut short, and reports whether that counts as a failure of
// its change.
func (s *State) recordCutShort(b Build, crash bool) (counts bool) {
	stacked := func(id ChangeID) bool { return len(s.Change(id).StackedOn) > 0 }
	if !crash && len(s.suspects(&b)) > 1 && !slices.ContainsFunc(b.Scope, stacked) {
		// The policy narrows this down as it does any failure, with builds that run at once. That
		// would cost too many crashes, and cannot part the changes of a stack.
		s.learnFromFailure(b)
		return false
	}
	counts = b.Trial && s.Change(b.Applied[0]).Suspicion.Crash == crash
	if counts && crash {
		s.clearBystanders()
	}
	for _, id := range b.Scope {
		if c := s.Change(id); b.Trial || !c.Suspected() {
			c.Suspicion = Suspicion{Build: b.ID, Crash: crash}
		}
	}
	return counts
}

// clearBystanders is called when a trial has taken the server down. That explains the crashes
// before it, so the other changes that went down in those need no trial.
func (s *State) clearBystanders() {
	failures := s.FailuresAlone()
	for _, c := range s.Changes {
		if c.Suspicion.Crash && failures[c.ID] == 0 {
			c.Suspicion = Suspicion{}
		}
	}
}

// nextTrial returns the trial to start, if any change is due one. The change with the most
// failures goes first, so that new suspects cannot put off its rejection. But a change whose
// builds have overrun goes last, because the others wait while its trial hangs.
//
// A trial that starts before a conflicting change has landed can clear its change, but the change
// then needs another build to land. So an idle queue, which has nothing else to build, waits
// for the push in flight. A busy one does not, because it may always have a push to wait for.
func (s *State) nextTrial(cases map[ChangeID]Case, ready []ChangeID, idle bool) (Build, bool) {
	due := filter(s.Changes, func(c *Change) bool {
		if !c.Suspected() || len(c.StackedOn) > 0 || cases[c.ID].AwaitsControl || cases[c.ID].OutOfRetries || slices.Contains(ready, c.ID) {
			return false
		}
		onTrial := slices.ContainsFunc(s.Builds, func(b Build) bool { return b.Trial && b.Outcome == Running && b.Applied[0] == c.ID })
		awaitsPush := idle && s.TargetsOf(Flatten(s.Landing)).Overlaps(c.Targets)
		return !onTrial && !awaitsPush
	})
	if len(due) == 0 {
		return Build{}, false
	}
	next := slices.MinFunc(due, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(a.OwnOverruns(), b.OwnOverruns()), UrgentFirst(a, b), cmp.Compare(cases[b.ID].Failures, cases[a.ID].Failures))
	})
	alone := []ChangeID{next.ID}
	return Build{Applied: alone, Scope: alone, Verifies: next.Targets, Trial: true}, true
}

// checking reports whether a trial or a bare build is running. They take turns, because a
// build that takes the machine down cuts short all that run beside it. One that has overrun
// is not waited for.
func (s *State) checking() bool {
	return slices.ContainsFunc(s.Builds, func(b Build) bool { return b.Outcome == Running && (b.Trial || b.Bare) && !b.Overran })
}
