package planner

import (
	"slices"
	"time"
)

// NoEstimate says why nobody can tell when a change will land. Its text is shown to users.
type NoEstimate string

// The reasons why a landing time is not known.
const (
	// NotPlanned is for a change that the State does not have.
	NotPlanned      NoEstimate = "it has yet to be planned"
	QueueHeld       NoEstimate = "the queue is held"
	TrunkIsRed      NoEstimate = "trunk is red"
	HasTextConflict NoEstimate = "it does not apply on top of another request"
	FailedAlone     NoEstimate = "it has failed by itself"
	WasCutShort     NoEstimate = "its build was cut short"
	NoBuildTime     NoEstimate = "no build has passed yet"
	BuildIsLate     NoEstimate = "a build is taking longer than usual"
	OnlyPushLeft    NoEstimate = "only the push is left"
)

// Late reports whether b has run for longer than expected. [State.Remaining] is then
// only a guess for the policy's use.
func (s *State) Late(b *Build, now time.Time) bool {
	return b.Outcome == Running && now.Sub(b.Started) > s.Remaining(b, b.Started)
}

// noEstimate returns the reason not to show an estimated landing time for c, or "" if there
// is none. The estimate is that the awaited changes, which include c, will have passed
// after the duration takes.
func (s *State) noEstimate(c *Change, awaited []*Change, takes time.Duration, in Input) NoEstimate {
	blocked := func(id ChangeID) bool { return s.Change(id).Wait.Reason == ForConflict }
	switch {
	case in.holds(c):
		return QueueHeld
	case c.Wait.Reason == ForGreenTrunk:
		return TrunkIsRed
	case slices.ContainsFunc(s.Stack(c.ID), blocked):
		return HasTextConflict
	case c.Wait.Reason == ForTrial:
		return WasCutShort
	case s.FailuresAlone()[c.ID] > 0:
		return FailedAlone
	case s.History.BuildTime == 0:
		return NoBuildTime
	case s.awaitsLateBuild(awaited, in):
		return BuildIsLate
	case takes == 0:
		return OnlyPushLeft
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
			wait := c.Wait.Reason
			if wait == ForPush || wait == ForOthers {
				return false
			}
			return c.Wait.Build == b.ID || busy && wait != ForBuild && wait != ForRetry
		})
	})
}
