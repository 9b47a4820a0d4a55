package planner

import "slices"

// A Reprioritization gives a pending change a new [Change.Priority] and [Change.Hotfix].
type Reprioritization struct {
	Change   ChangeID `json:"change"`
	Priority int      `json:"priority,omitempty"`
	Hotfix   bool     `json:"hotfix,omitempty"`
}

// reprioritize also takes the change out of the sequence, so that the policy places it afresh.
// Its builds stay, and go on if they fit its new place.
func (s *State) reprioritize(r Reprioritization) {
	if c := s.Change(r.Change); c != nil {
		c.Priority, c.Hotfix = r.Priority, r.Hotfix
		s.Sequence = without(s.Sequence, []ChangeID{c.ID})
	}
}

// markUrgent sets [Change.Urgent]. A hotfix cannot land before the changes that it is stacked on.
// So it makes them urgent too, except during a freeze, when it waits with them instead.
func (s *State) markUrgent(frozen bool) {
	for _, c := range s.Changes {
		c.Urgent = false
	}
	for _, c := range s.Changes {
		if c.Hotfix && (!frozen || s.ordinaryBelow(c) == 0) {
			for _, id := range s.Stack(c.ID) {
				s.Change(id).Urgent = true
			}
		}
	}
}

// ordinaryBelow returns the lowest change in the stack of c that is not a hotfix, or 0.
func (s *State) ordinaryBelow(c *Change) ChangeID {
	for _, id := range s.Stack(c.ID) {
		if !s.Change(id).Hotfix {
			return id
		}
	}
	return 0
}

// UrgentFirst compares changes so that the urgent ones sort first.
func UrgentFirst(a, b *Change) int {
	switch {
	case a.Urgent == b.Urgent:
		return 0
	case a.Urgent:
		return -1
	default:
		return 1
	}
}

// AnyUrgent reports whether any of these pending changes is urgent.
func (s *State) AnyUrgent(ids []ChangeID) bool {
	return slices.ContainsFunc(ids, func(id ChangeID) bool { return s.Change(id).Urgent })
}

func (s *State) allUrgent(ids []ChangeID) bool {
	return !slices.ContainsFunc(ids, func(id ChangeID) bool { return !s.Change(id).Urgent })
}

// holds reports whether a pause or a freeze keeps c from landing.
func (in Input) holds(c *Change) bool {
	return in.Paused || (in.Frozen && !c.Urgent) || c.Wait.FrozenBelow != 0
}

// MustGiveWay reports whether these changes may not be the next to land, because of an urgent one.
// During a pause or a freeze they would only be kept ready, and it would be stuck behind them.
func (s *State) MustGiveWay(in Input, ids []ChangeID) bool {
	return (in.Paused || in.Frozen) && !s.allUrgent(ids) && slices.ContainsFunc(s.Changes, func(c *Change) bool { return c.Urgent })
}

// notFrozen returns the sets at the front of ready that no freeze holds.
func (s *State) notFrozen(in Input, ready []LandingSet) []LandingSet {
	if i := slices.IndexFunc(ready, func(set LandingSet) bool { return in.Frozen && !s.allUrgent(set.Changes) }); i >= 0 {
		return ready[:i]
	}
	return ready
}

// startUrgent starts the urgent builds at the front of proposals, and returns the other proposals.
// If no worker is free, it stops the newest builds that are not urgent, which have the least to lose.
func (s *State) startUrgent(proposals []Proposal, in Input, future *State, ready []ChangeID) ([]Proposal, error) {
	for ; len(proposals) > 0; proposals = proposals[1:] {
		builds, err := s.proposedBuilds(proposals[:1], future, ready)
		if err != nil || !s.AnyUrgent(builds[0].Scope) {
			return proposals, err
		}
		stoppable := filter(s.Builds, func(b Build) bool { return b.Outcome == Running && !s.AnyUrgent(b.Scope) })
		lacking := max(len(s.Running())+1-in.Workers, 0)
		if lacking > len(stoppable) {
			return nil, nil // urgent builds have every worker
		}
		s.dropBuilds(stoppable[len(stoppable)-lacking:]...)
		s.start(builds[0], in.Now)
	}
	return nil, nil
}
