package planner

import (
	"slices"
	"time"
)

// An Explanation says why a pending change has not landed.
type Explanation struct {
	Wait
	// Behind lists, in order, the pending changes that it has to wait for: those
	// ahead that it conflicts with or is stacked on.
	Behind []ChangeID
	// Suspect means that it is part of a failure that nothing has explained yet,
	// and that others are being built without it.
	Suspect bool
	// ETA is when it should land if every build passes. It is zero if that is up
	// to somebody else, as when the queue is paused or frozen, or trunk is red.
	ETA time.Time
	// NoEstimate is set if ETA is zero, or rests on too little to show to a user.
	NoEstimate NoEstimate
}

// Explain describes a change as the last [State.Plan] left it, and reports
// whether it is pending.
func (s *State) Explain(id ChangeID, in Input) (Explanation, bool) {
	c := s.Change(id)
	if c == nil {
		return Explanation{}, false
	}
	order, queued := s.expectedOrder(in.FIFO)
	why := Explanation{
		Wait:    c.Wait,
		Suspect: queued[id] > 0 && slices.ContainsFunc(s.Unexplained, func(failure Failure) bool { return slices.Contains(failure.Suspects, id) }),
	}

	// Walk from c towards the front of the queue, collecting the changes that c waits
	// for, directly or through others. In this direction each change comes after all
	// those that wait for it.
	var longest time.Duration
	awaited := map[ChangeID]bool{id: true}
	var targets Targets
	var timed []*Change
	for _, other := range slices.Backward(order[:slices.Index(order, c)+1]) {
		if !awaited[other.ID] && !targets.Overlaps(other.Targets) {
			continue
		}
		if other != c && (c.Targets.Overlaps(other.Targets) || slices.Contains(c.StackedOn, other.ID)) {
			why.Behind = append(why.Behind, other.ID)
		}
		for _, below := range other.StackedOn {
			awaited[below] = true
		}
		targets = NewTargets(slices.Concat(targets, other.Targets)...)
		if queued[other.ID] == 0 || other == c || in.FIFO {
			longest = max(longest, s.timeToPass(other, queued[other.ID], in))
			timed = append(timed, other)
		}
	}
	slices.Reverse(why.Behind)
	if !in.holds(c) && c.Wait.Reason != ForGreenTrunk {
		why.ETA = in.Now.Add(longest)
	}
	why.NoEstimate = s.noEstimate(c, timed, longest, in)
	return why, true
}

// expectedOrder returns the pending changes in the order in which they should land,
// and the place, from 1, of each that is outside the sequence.
func (s *State) expectedOrder(fifo bool) (order []*Change, queued map[ChangeID]int) {
	inSequence := make(map[ChangeID]bool, len(s.Sequence))
	for _, id := range s.Sequence {
		if c := s.Change(id); c != nil {
			order, inSequence[id] = append(order, c), true
		}
	}
	queued = map[ChangeID]int{}
	for _, c := range s.Changes {
		if !inSequence[c.ID] {
			order, queued[c.ID] = append(order, c), len(queued)+1
		}
	}
	if fifo {
		order = s.Changes
	}
	return order, queued
}

// timeToPass estimates how long until c has a passing build, given its place among
// the changes outside the sequence.
func (s *State) timeToPass(c *Change, queued int, in Input) time.Duration {
	switch c.Wait.Reason {
	case ForPush, ForResume, ForUnfreeze:
		return 0
	case ForOthers:
		if queued == 0 {
			return 0
		}
	case ForBuild, ForRetry:
		if i := slices.IndexFunc(s.Builds, func(b Build) bool { return b.ID == c.Wait.Build }); i >= 0 {
			left := s.Remaining(&s.Builds[i], in.Now)
			if queued > 0 && len(s.Sequence) > 0 {
				// c is being built in isolation. If it passes, it usually needs another build, in
				// the sequence.
				left += s.Duration(c)
			}
			return left
		}
	}
	// One round of builds takes on about as many changes as are being built now.
	var wait time.Duration
	if running := s.Running(); len(running) >= in.Workers {
		building := filter(s.Changes, func(c *Change) bool { return c.Wait.Reason == ForBuild })
		wait = s.History.TypicalBuild() * time.Duration(max(queued, 1)) / time.Duration(max(len(building), 1))
	}
	return wait + s.Duration(c)
}
