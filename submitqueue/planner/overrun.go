package planner

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A build overruns once it has run for overrunFactor times its usual time, and for at
	// least overrunMargin longer than usual. The margin keeps short builds from overrunning
	// whenever their machine is busy.
	overrunFactor, overrunMargin = 3, 20 * time.Second
	// maxDoublings keeps that time within a Duration.
	maxDoublings = 10
)

// OwnOverruns counts the overruns that are held against c. Until one of them points at c alone,
// the first is left out, since c may only have shared that build with a hung change.
func (c *Change) OwnOverruns() int {
	if c.Hung {
		return c.Overruns
	}
	return max(c.Overruns-1, 0)
}

// Doubled doubles d once for each of so many overruns.
func Doubled(d time.Duration, overruns int) time.Duration { return d << min(overruns, maxDoublings) }

// OverrunAfter returns how long a build may run before the caller should report it with
// [Event.Overran]. The time doubles with each of the [Change.OwnOverruns] in its scope. A policy
// may stop a build that has overrun, and this way a slow change still gets to finish one.
func (s *State) OverrunAfter(b *Build) time.Duration {
	var usual time.Duration
	for _, id := range s.Tested(b) {
		usual = max(usual, s.Duration(s.Change(id)))
	}
	usual = cmp.Or(usual, s.History.TypicalBuild())
	return Doubled(max(overrunFactor*usual, usual+overrunMargin), s.overruns(b))
}

// overruns returns the most [Change.OwnOverruns] of any change in the scope of b.
func (s *State) overruns(b *Build) int {
	most := 0
	for _, id := range b.Scope {
		most = max(most, s.Change(id).OwnOverruns())
	}
	return most
}

// allOverran reports whether every running build has overrun.
func (s *State) allOverran() bool {
	return !slices.ContainsFunc(s.Builds, func(b Build) bool { return b.Outcome == Running && !b.Overran })
}

// stopHungBuilds frees a worker for next, and reports whether it could. It stops only builds that
// are not urgent and are likelier to hang than next is, the likeliest first.
func (s *State) stopHungBuilds(next *Build, workers int) bool {
	hung := slices.Clone(filter(s.Builds, func(b Build) bool {
		return b.Outcome == Running && s.overruns(&b) > s.overruns(next) && !s.AnyUrgent(b.Scope)
	}))
	lacking := len(s.Running()) + 1 - workers
	if lacking > len(hung) {
		return false
	}
	slices.SortStableFunc(hung, func(a, b Build) int { return cmp.Compare(s.overruns(&b), s.overruns(&a)) })
	s.dropBuilds(hung[:lacking]...)
	return true
}

func (s *State) overran(id BuildID) {
	i := slices.IndexFunc(s.Builds, func(b Build) bool { return b.ID == id && b.Outcome == Running && !b.Overran })
	if i < 0 {
		return
	}
	b := &s.Builds[i]
	if s.anyMayHang(without(s.Tested(b), b.Scope)) {
		// The changes beneath explain the time, so it says nothing of those in the scope.
		s.dropBuilds(*b)
		return
	}
	b.Overran = true
	for _, id := range b.Scope {
		c := s.Change(id)
		c.Overruns, c.Hung = c.Overruns+1, c.Hung || len(s.suspects(b)) == 1
	}
}

// anyMayHang reports whether any of these changes is pending, has overrun and has never passed.
func (s *State) anyMayHang(ids []ChangeID) bool {
	return slices.ContainsFunc(ids, func(id ChangeID) bool {
		c := s.Change(id)
		return c != nil && c.Overruns > 0 && !c.HasPassed
	})
}

// An interruption is a running build that an outside push has stopped.
type interruption struct {
	base, scope []ChangeID
	// halfway is when it was half way to overrunning.
	halfway time.Time
}

// timeInterruptions counts a build as having overrun if it was well on its way to that when
// an outside push stopped it. Otherwise pushes that leave time for every usual build could
// keep a hung change at the head of the sequence for ever.
func (s *State) timeInterruptions(now time.Time) {
	for _, stopped := range s.interrupted {
		if !now.After(stopped.halfway) || s.anyMayHang(stopped.base) {
			continue
		}
		alone := len(stopped.base)+len(stopped.scope) == 1
		for _, id := range stopped.scope {
			if c := s.Change(id); c != nil {
				// It takes two, since the time is only half of what an overrun takes.
				c.Overruns, c.Hung = c.Overruns+1, c.Hung || (alone && c.Overruns > 0)
			}
		}
	}
	s.interrupted = nil
}
