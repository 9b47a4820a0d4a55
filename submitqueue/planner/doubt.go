package planner

import (
	"slices"
	"time"
)

// A Doubt says why nobody can tell when a change will land. It reads as a clause.
type Doubt string

// The reasons why a landing time is not known.
const (
	// DoubtUnplanned is for a change that the State does not have.
	DoubtUnplanned Doubt = "it has yet to be planned"
	DoubtHeld      Doubt = "the queue is held"
	DoubtRedTrunk  Doubt = "trunk is red"
	DoubtRival     Doubt = "it does not apply on top of another request"
	DoubtFailed    Doubt = "it has failed by itself"
	DoubtUntimed   Doubt = "no build has passed yet"
	DoubtLate      Doubt = "a build is taking longer than usual"
	DoubtPush      Doubt = "only the push is left"
)

// Late reports whether b has run for longer than expected. [State.Remaining] is then
// only a guess for the policy's use.
func (s *State) Late(b *Build, now time.Time) bool {
	return b.Outcome == Running && now.Sub(b.Started) > s.Remaining(b, b.Started)
}

// doubt returns the reason not to show an estimated landing time for c, or "" if there
// is none. The estimate is that the awaited changes, which include c, will have passed
// after the duration takes.
func (s *State) doubt(c *Change, awaited []*Change, takes time.Duration, in Input) Doubt {
	blocked := func(id ChangeID) bool { return s.Change(id).Standing.Wait == ForConflict }
	switch {
	case in.Paused:
		return DoubtHeld
	case c.Standing.Wait == ForGreenTrunk:
		return DoubtRedTrunk
	case slices.ContainsFunc(s.Stack(c.ID), blocked):
		return DoubtRival
	case s.FailuresAlone()[c.ID] > 0:
		return DoubtFailed
	case s.History.BuildTime == 0:
		return DoubtUntimed
	case s.awaitsLateBuild(awaited, in):
		return DoubtLate
	case takes == 0:
		return DoubtPush
	default:
		return ""
	}
}

// awaitsLateBuild reports whether any of the changes waits for a late build, or for
// the worker that one holds.
func (s *State) awaitsLateBuild(changes []*Change, in Input) bool {
	busy := len(s.Running()) >= in.Workers
	return slices.ContainsFunc(s.Builds, func(b Build) bool {
		return s.Late(&b, in.Now) && slices.ContainsFunc(changes, func(c *Change) bool {
			wait := c.Standing.Wait
			if wait == ForPush || wait == ForOthers {
				return false
			}
			return c.Standing.Build == b.ID || busy && wait != ForBuild && wait != ForRetry
		})
	})
}
