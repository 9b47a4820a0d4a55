package planner

import (
	"errors"
	"fmt"
	"slices"
)

// MayLand checks whether the rule lets these changes land next, in this order. It
// returns them with the builds that are their evidence, or the reason why not.
func (s *State) MayLand(cfg Config, ids []ChangeID) (LandingSet, error) {
	if len(ids) > cfg.MaxBatch {
		return LandingSet{}, fmt.Errorf("%d changes are more than a batch of %d", len(ids), cfg.MaxBatch)
	}
	if err := s.checkOrder(ids); err != nil {
		return LandingSet{}, err
	}
	if i := slices.IndexFunc(ids, func(id ChangeID) bool { return !s.Change(id).Built }); cfg.AwaitOwnBuild && i >= 0 {
		return LandingSet{}, fmt.Errorf("no build has run to its end with change %d in its scope", ids[i])
	}
	if cfg.FIFO {
		if err := s.checkFIFO(cfg, ids); err != nil {
			return LandingSet{}, err
		}
	}
	set := LandingSet{Changes: slices.Clone(ids)}
	for _, t := range s.TargetsOf(ids) {
		content := s.affecting(t, ids)
		i := slices.IndexFunc(s.Builds, func(b Build) bool {
			return b.Outcome == Passed && b.EvidenceFor.Covers(t) && slices.Equal(s.affecting(t, b.Applied), content)
		})
		if i < 0 {
			return LandingSet{}, fmt.Errorf("no build has passed for target %s with changes %v", t, content)
		}
		if id := s.Builds[i].ID; !slices.Contains(set.Evidence, id) {
			set.Evidence = append(set.Evidence, id)
		}
	}
	return set, nil
}

// checkOrder checks that ids are distinct pending changes, each of which comes
// after all that it is stacked on.
func (s *State) checkOrder(ids []ChangeID) error {
	if len(ids) == 0 {
		return errors.New("no changes")
	}
	seen := make(map[ChangeID]bool, len(ids))
	for _, id := range ids {
		c := s.Change(id)
		if c == nil || seen[id] {
			return fmt.Errorf("change %d is repeated or not pending", id)
		}
		for _, below := range c.StackedOn {
			if !seen[below] {
				return fmt.Errorf("change %d is stacked on %d", id, below)
			}
		}
		seen[id] = true
	}
	return nil
}

// checkFIFO checks that no change overtakes one that it conflicts with.
func (s *State) checkFIFO(cfg Config, ids []ChangeID) error {
	mayOvertake := s.stalled(cfg)
	for _, id := range ids {
		for _, ahead := range s.Changes {
			if ahead.ID == id {
				break
			}
			if !mayOvertake[ahead.ID] && ahead.Targets.Overlaps(s.Change(id).Targets) {
				return fmt.Errorf("change %d would overtake %d", id, ahead.ID)
			}
		}
		mayOvertake[id] = true
	}
	return nil
}

// stalled returns the changes that others may overtake even under FIFO.
//
// One kind is a change that has hung, since the others would wait for its timeout. The other
// kind may be waiting for a change behind it in the queue. It has used up its retries, and has
// not been rejected for one of two reasons: trunk is red, or it has passed on top of changes that
// FIFO would not land before it. A suspected change is stalled while trunk is red, and so is a
// change that is stacked on a stalled one.
func (s *State) stalled(cfg Config) map[ChangeID]bool {
	cases := s.Cases(cfg)
	stalled := map[ChangeID]bool{}
	for i, c := range s.Changes {
		landsFirst := func(id ChangeID) bool { return !stalled[id] && slices.Contains(s.Changes[:i], s.Change(id)) }
		waits := cases[c.ID].OutOfRetries &&
			(s.Trunk.Health == Red || (s.passedOnTopOf(c.ID, anyChange) && !s.passedOnTopOf(c.ID, landsFirst)))
		if waits || c.Hung || (c.Suspected() && s.Trunk.Health == Red) || slices.ContainsFunc(c.StackedOn, func(id ChangeID) bool { return stalled[id] }) {
			stalled[c.ID] = true
		}
	}
	return stalled
}

// Flatten returns the changes of sets in the order in which they land.
func Flatten(sets []LandingSet) []ChangeID {
	var ids []ChangeID
	for _, set := range sets {
		ids = append(ids, set.Changes...)
	}
	return ids
}
