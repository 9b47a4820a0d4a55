package planner

import "slices"

// A Commit names a commit of trunk. The planner does not read it.
type Commit string

// An OutsidePush is a move of trunk that the queue did not make.
type OutsidePush struct {
	// From and To let a caller store the event first, and fill in Targets and Link later.
	From Commit `json:"from,omitempty"`
	To   Commit `json:"to,omitempty"`
	// Targets is what the push affects. With none, it affects everything.
	Targets Targets `json:"targets,omitempty"`
	// Link has the dependencies that the push adds.
	Link Link `json:"link,omitzero"`
}

// outsidePush discards the evidence for the targets that a push affects, and counts a setback
// for each change that loses a build or its own push that way.
func (s *State) outsidePush(push OutsidePush) {
	before := s.changesWithProgress()
	s.trunkMoved(s.affectedBy(push))
	after := s.changesWithProgress()
	for _, c := range s.Changes {
		// A paused or frozen queue would not have landed the change anyway.
		if c.Wait.Reason == ForPush || (before[c.ID] && !after[c.ID] && !c.Wait.held()) {
			c.Setbacks++
		}
	}
}

// changesWithProgress returns the changes that are in the scope of a current build which is
// running or has passed.
func (s *State) changesWithProgress() map[ChangeID]bool {
	found := map[ChangeID]bool{}
	for _, b := range s.Builds {
		for _, id := range b.Scope {
			found[id] = found[id] || (b.Current() && (b.Outcome == Running || b.Outcome == Passed))
		}
	}
	return found
}

// affectedBy returns the targets whose evidence a push voids. It also gives pending changes
// the targets that they affect through the dependencies which the push adds.
func (s *State) affectedBy(push OutsidePush) Targets {
	links := append(s.links(), push.Link)
	affected := push.Targets.withLinked(links)
	for _, c := range s.Changes {
		if c.Targets.Overlaps(push.Link.On) {
			// No build so far has verified the targets that the change now gains.
			affected = Targets{Everything}
			c.Targets = c.Targets.withLinked(links)
		}
		c.Link.By = c.Link.By.withLinked(links)
	}
	if len(affected) == 0 {
		return Targets{Everything}
	}
	return affected
}

// trunkMoved records that these targets have content on trunk that no build has seen.
//
// Trunk's health becomes unknown whatever the targets, since a build may test more than it
// was asked to. The failures that already count against a change are kept.
func (s *State) trunkMoved(affected Targets) {
	wasRed := s.Trunk.Health == Red
	if wasRed {
		s.Unexplained = nil
	}
	s.Trunk = Trunk{}
	s.OutsidePushes++
	s.keepBuilds(func(b *Build) bool {
		b.EvidenceFor = filter(b.EvidenceFor, func(t Target) bool { return !affected.Touches(t) })
		switch {
		case b.Bare:
			// If every push stopped it, a steady stream of pushes would keep a bad change from
			// ever being rejected.
			if affected.All() || wasRed {
				return false
			}
			s.Trunk.Check, s.OutdatedCheck = b.ID, b.ID
			return true
		case b.Outcome == Failed:
			return b.AloneOnGreen || (b.Current() && !wasRed)
		case b.Outcome == Unbuildable:
			return b.Current()
		case b.Trial && b.Outcome == Running:
			// It can still clear its change. If every push restarted a trial that hangs, it would
			// never overrun, and no other suspect would get a turn.
			return true
		default:
			if b.Outcome == Running && !b.Overran && len(b.EvidenceFor) == 0 {
				s.interrupted = append(s.interrupted, interruption{without(s.Tested(b), b.Scope), b.Scope, b.Started.Add(s.OverrunAfter(b) / 2)})
			}
			return len(b.EvidenceFor) > 0
		}
	})
	s.retryCollisionsWith(anyChange)
}

// countFailuresBefore is called when a bare build has passed. It lets one failure of each
// change count that came before an outside push which the bare build included. That push
// may have been a fix, but then the change's next build passes. So a change that is rejected
// after a retry has failed both before and after a trunk that passed.
func (s *State) countFailuresBefore(check Build) {
	var counted []ChangeID
	for i := range s.Builds {
		b := &s.Builds[i]
		if b.Outcome == Failed && !b.AloneOnGreen && b.OutsidePushes < check.OutsidePushes && s.isAlone(b) && !slices.Contains(counted, b.Applied[0]) {
			b.AloneOnGreen, counted = true, append(counted, b.Applied[0])
		}
	}
}
