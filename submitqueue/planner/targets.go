package planner

import "slices"

// A Target is something that builds by itself.
type Target string

// Everything is the target that stands for the whole repository.
const Everything Target = "*"

// Targets is a sorted set. If it holds Everything, it holds nothing else.
type Targets []Target

// NewTargets returns the set of the given targets.
func NewTargets(targets ...Target) Targets {
	if slices.Contains(targets, Everything) {
		return Targets{Everything}
	}
	return slices.Compact(slices.Sorted(slices.Values(targets)))
}

// All reports whether ts is the whole repository.
func (ts Targets) All() bool { return len(ts) == 1 && ts[0] == Everything }

// Covers reports whether all of t lies within ts.
func (ts Targets) Covers(t Target) bool {
	_, found := slices.BinarySearch(ts, t)
	return found || ts.All()
}

func (ts Targets) coversAll(other Targets) bool {
	return !slices.ContainsFunc(other, func(t Target) bool { return !ts.Covers(t) })
}

// Touches reports whether any part of t lies within ts.
func (ts Targets) Touches(t Target) bool {
	return ts.Covers(t) || (t == Everything && len(ts) > 0)
}

// Overlaps reports whether the two sets share anything.
func (ts Targets) Overlaps(other Targets) bool {
	return slices.ContainsFunc(other, ts.Touches)
}
