package planner

import (
	"fmt"
	"slices"
	"time"
)

// A Policy chooses what to build and, within the rule, what to land. It reads
// the State and does not change it.
//
// A policy need not build a change that is [Change.Suspected]. The rule starts its trials,
// and a policy cannot stop one.
//
// A policy never sees a push in flight: it is shown the queue as it will be once
// all that it has chosen to land is on trunk.
type Policy interface {
	// Land returns the next changes to land, in order, or none.
	Land(s *State, in Input) []ChangeID
	// Schedule returns the builds to stop, and those to start in order of
	// preference. Starts beyond the free workers are ignored.
	Schedule(s *State, in Input) Schedule
}

// Input is what [State.Plan] needs besides the State.
type Input struct {
	Config
	Now time.Time
	// Paused holds back landings. Builds go on.
	Paused bool
	// CheckTrunk asks for bare builds for as long as trunk's health is Unknown.
	CheckTrunk bool
}

// A Schedule lists the builds that a policy wants to start and to stop.
type Schedule struct {
	Start []Proposal
	Stop  []BuildID
	// Sequence becomes State.Sequence, behind the changes that are ready to land.
	Sequence []ChangeID
}

// A Proposal is a build that a policy wants.
type Proposal struct {
	// Applied lists the changes to apply to trunk, in order.
	Applied []ChangeID
	// Scope is how many of the last of them have their targets verified.
	Scope int
}

// A Decision is what the caller must now do. The State already assumes it.
type Decision struct {
	// Land is to be pushed at once, and answered with Landed or NotLanded.
	Land []LandingSet
	// Ended lists the changes that have left the queue without landing.
	Ended []Ending
	Start []Build
	Stop  []BuildID
	// Flakes are failed builds whose exact content has since passed.
	Flakes []BuildID
	// WaitChanged lists the changes whose Wait has changed since the last Plan, or has
	// TryOnTrunk set.
	WaitChanged []ChangeID
}

// Plan decides what to do about the events since it was last called. It fails if the
// policy asks for what the rule forbids, and the State must then be discarded.
func (s *State) Plan(policy Policy, in Input) (Decision, error) {
	s.sortChanges()
	s.dateOldFailures()
	s.timeBuilds(in.Now)
	s.timeInterruptions(in.Now)
	s.updateTrunkHealth(in.Config)
	s.reject(in.Config)
	s.forgetOutdatedGreen()

	future, ready, err := s.afterLandings(policy, in)
	if err != nil {
		return Decision{}, err
	}
	if len(s.Landing) == 0 && !in.Paused {
		s.Landing, s.undelivered.Land = ready, ready
	}
	if err := s.schedule(policy, in, future, Flatten(ready)); err != nil {
		return Decision{}, err
	}
	s.updateWaits(in, future, Flatten(ready))

	decision := s.undelivered
	s.undelivered = Decision{}
	return decision, nil
}

// afterLandings returns the sets that are landing or ready to, and the queue as it
// will be after them.
func (s *State) afterLandings(policy Policy, in Input) (*State, []LandingSet, error) {
	future := s
	var ready []LandingSet
	take := func(set LandingSet) {
		if future == s {
			future = s.clone()
		}
		future.land(set)
		ready = append(ready, set)
	}
	for _, set := range s.Landing {
		take(set)
	}
	for {
		if future != s {
			future.reject(in.Config)
		}
		ids := policy.Land(future, in)
		if len(ids) == 0 {
			return future, ready, nil
		}
		set, err := future.MayLand(in.Config, ids)
		if err != nil {
			return nil, nil, fmt.Errorf("the policy may not land %v: %w", ids, err)
		}
		take(set)
	}
}

// schedule asks the policy which builds it wants once the ready changes have landed,
// and starts those builds on top of the ready changes. A trial or a bare build, if one is
// needed, gets a worker first.
func (s *State) schedule(policy Policy, in Input, future *State, ready []ChangeID) error {
	cases := s.Cases(in.Config)
	s.stopNeedlessTrunkCheck(cases)
	future.stopNeedlessTrunkCheck(future.Cases(in.Config))
	wanted := policy.Schedule(future, in)
	s.Sequence = slices.Concat(ready, wanted.Sequence)
	needed := future.Running()
	s.keepBuilds(func(b *Build) bool {
		return b.Outcome != Running ||
			(slices.Contains(needed, b.ID) && (b.Bare || b.Trial || !slices.Contains(wanted.Stop, b.ID)))
	})

	// If the ready changes do not apply together, nothing can be built on top of them. Their
	// push will find out which of them is at fault.
	if s.failedToApply(ready) {
		wanted.Start = nil
	}
	free := max(in.Workers-len(s.Running()), 0)
	starts, err := s.proposedBuilds(wanted.Start[:min(free, len(wanted.Start))], future, ready)
	if err != nil {
		return err
	}
	// Outside pushes can make one bare build after another necessary. Those must not keep the
	// last worker from all other builds.
	givesWay := free == 1 && len(starts) > 0 && s.LastBuild > 0 && s.OutdatedCheck == s.LastBuild
	if free > 0 && !givesWay && !s.checking() {
		coming := slices.Concat(filter(s.Builds, func(b Build) bool { return b.Outcome == Running }), starts)
		if trial, due := s.nextTrial(cases, ready); due {
			starts = slices.Insert(starts, 0, trial)
		} else if s.needsTrunkCheck(in, future, coming) {
			starts = slices.Insert(starts, 0, Build{Bare: true, Verifies: Targets{Everything}})
		}
	}
	for _, b := range starts[:min(free, len(starts))] {
		s.start(b, in.Now)
	}
	s.markAloneOnGreen()
	return nil
}

// proposedBuilds checks a policy's proposals, and puts them on top of the ready changes. Each
// build has the id that the next one to start will get, which makes it later than all that have.
func (s *State) proposedBuilds(proposals []Proposal, future *State, ready []ChangeID) ([]Build, error) {
	builds := make([]Build, len(proposals))
	for i, p := range proposals {
		if err := future.checkOrder(p.Applied); err != nil {
			return nil, fmt.Errorf("the policy may not build %v: %w", p.Applied, err)
		}
		if p.Scope < 1 || p.Scope > len(p.Applied) {
			return nil, fmt.Errorf("the policy may not build %v with a scope of %d", p.Applied, p.Scope)
		}
		applied := slices.Concat(ready, p.Applied)
		scope := applied[len(applied)-p.Scope:]
		builds[i] = Build{ID: s.LastBuild + 1, Applied: applied, Scope: scope, Verifies: s.TargetsOf(scope)}
	}
	return builds, nil
}

// failedToApply reports whether a build could not apply these changes together. That
// can be so even for changes that have passed: if they share no target, they may have
// passed in separate builds.
func (s *State) failedToApply(ids []ChangeID) bool {
	return slices.ContainsFunc(s.Builds, func(b Build) bool {
		return b.Outcome == Unbuildable && len(b.Applied) > 0 && hasPrefix(ids, b.Applied)
	})
}

func (s *State) start(b Build, now time.Time) {
	s.LastBuild++
	b.ID, b.EvidenceFor, b.OutsidePushes, b.Started = s.LastBuild, b.Verifies, s.OutsidePushes, now
	s.Builds = append(s.Builds, b)
	s.undelivered.Start = append(s.undelivered.Start, b)
	if b.Bare {
		s.Trunk.Check = b.ID
	}
}
