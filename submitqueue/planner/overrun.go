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

// OverrunAfter returns how long a build may run before the caller should report it with
// [Event.Overran]. The time doubles with each overrun of a change in its scope. A policy
// may stop a build that has overrun, and this way a slow change still gets to finish one.
func (s *State) OverrunAfter(b *Build) time.Duration {
	var usual time.Duration
	for _, id := range s.Tested(b) {
		usual = max(usual, s.Duration(s.Change(id)))
	}
	usual = cmp.Or(usual, s.History.TypicalBuild())
	overruns := 0
	for _, id := range b.Scope {
		overruns = max(overruns, s.Change(id).Overruns)
	}
	return max(overrunFactor*usual, usual+overrunMargin) << min(overruns, maxDoublings)
}

func (s *State) overran(id BuildID) {
	i := slices.IndexFunc(s.Builds, func(b Build) bool { return b.ID == id && b.Outcome == Running && !b.Overran })
	if i < 0 {
		return
	}
	b := &s.Builds[i]
	b.Overran = true
	for _, id := range b.Scope {
		c := s.Change(id)
		c.Overruns, c.Hung = c.Overruns+1, c.Hung || len(s.suspects(b)) == 1
	}
}

// An interruption is a running build that an outside push has stopped.
type interruption struct {
	scope []ChangeID
	// halfway is when it was half way to overrunning.
	halfway time.Time
}

// timeInterruptions counts a build as having overrun if it was well on its way to that when
// an outside push stopped it. Otherwise pushes that leave time for every usual build could
// keep a hung change at the head of the sequence for ever.
func (s *State) timeInterruptions(now time.Time) {
	for _, stopped := range s.interrupted {
		for _, id := range stopped.scope {
			if c := s.Change(id); c != nil && now.After(stopped.halfway) {
				c.Overruns = max(c.Overruns, 1)
			}
		}
	}
	s.interrupted = nil
}
