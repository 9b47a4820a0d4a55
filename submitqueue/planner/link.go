package planner

import "slices"

// A Link describes the dependencies that a change adds: the targets in By now depend
// on those in On. Other pending changes were analyzed without those dependencies. So a
// change that affects any of On is taken to affect all of By too. Neither set is
// Everything.
type Link struct {
	On Targets `json:"on"`
	By Targets `json:"by"`
}

// applyLinks adds to the pending changes the targets that they affect through each
// other's links, now that another change has been admitted. The added targets stay
// even if the change that added the link is withdrawn.
func (s *State) applyLinks(admitted *Change) {
	links := s.links()
	if len(admitted.Link.On) == 0 {
		admitted.Targets = admitted.Targets.withLinked(links)
		return
	}
	s.keepBuilds(func(b *Build) bool { return s.extendVerifies(b, links) })
	for _, c := range s.Changes {
		// By grows too, because this link may still be pending after the links that it
		// leads to have left.
		c.Targets, c.Link.By = c.Targets.withLinked(links), c.Link.By.withLinked(links)
	}
}

// links returns the links of the pending changes.
func (s *State) links() []Link {
	var links []Link
	for _, c := range s.Changes {
		if len(c.Link.On) > 0 {
			links = append(links, c.Link)
		}
	}
	return links
}

// extendVerifies adds to a build the targets that the changes in its scope are about
// to gain through links, and reports whether to keep the build. Without this, every
// new link would restart the build, and a change might never land.
//
// Adding them is safe if no change in the build affects them without the new link,
// since they are then the same in the build as on trunk. If some change does affect
// them, the build has not verified them and cannot be evidence.
func (s *State) extendVerifies(b *Build, links []Link) bool {
	gained := filter(s.TargetsOf(b.Scope).withLinked(links), func(t Target) bool { return !b.Verifies.Covers(t) })
	if len(gained) == 0 {
		return true
	}
	if s.TargetsOf(b.Applied).Overlaps(gained) {
		return b.Outcome != Running && b.Outcome != Passed
	}
	b.Verifies = NewTargets(slices.Concat(b.Verifies, gained)...)
	// A build that has stopped being evidence must not become evidence again.
	if len(b.EvidenceFor) > 0 {
		b.EvidenceFor = NewTargets(slices.Concat(b.EvidenceFor, gained)...)
	}
	return true
}

// withLinked returns ts with all that the links lead to from it.
func (ts Targets) withLinked(links []Link) Targets {
	for before := -1; len(ts) > before && !ts.All(); {
		before = len(ts)
		for _, l := range links {
			if ts.Overlaps(l.On) && slices.ContainsFunc(l.By, func(t Target) bool { return !ts.Covers(t) }) {
				ts = NewTargets(slices.Concat(ts, l.By)...)
			}
		}
	}
	return ts
}
