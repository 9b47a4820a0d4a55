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
// and a policy can stop one only after it has overrun.
//
// A policy never sees a push in flight: it is shown the queue as it will be once
// all that it has chosen to land is on trunk.
type Policy interface {
	// Land returns the next changes to land, in order, or none.
	Land(s *State, in Input) []ChangeID
	// Schedule returns the builds to stop, and those to start in order of
	// preference. Starts beyond the free workers are ignored, except that those at the
	// front which are for [Change.Urgent] changes take the workers of other builds. And if
	// every running build has overrun, the first start takes the worker of one that has done
	// so more often than its own changes.
	Schedule(s *State, in Input) Schedule
}

// Input is what [State.Plan] needs besides the State.
type Input struct {
	Config
	Now time.Time
	// Paused holds back landings. Builds go on.
	Paused bool
	// Frozen holds back every landing but those of hotfixes.
	Frozen bool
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
	// Cleared are failed builds whose suspects have each passed since, perhaps in other builds.
	Cleared []BuildID
	// WaitChanged lists the changes whose Wait has changed since the last Plan, or has
	// TryOnTrunk set.
	WaitChanged []ChangeID
}

// Plan decides what to do about the events since it was last called. It fails if the
// policy asks for what the rule forbids, and the State must then be discarded.
func (s *State) Plan(policy Policy, in Input) (Decision, error) {
	s.markUrgent(in.Frozen)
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
		s.Landing = s.notFrozen(in, ready)
		s.undelivered.Land = s.Landing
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
		if len(ids) == 0 || future.MustGiveWay(in, ids) {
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
// and starts those builds on top of the ready changes. Urgent changes get workers first,
// and then a trial or a bare build, if one is needed.
func (s *State) schedule(policy Policy, in Input, future *State, ready []ChangeID) error {
	cases := s.Cases(in.Config)
	s.stopNeedlessTrunkCheck(cases)
	future.stopNeedlessTrunkCheck(future.Cases(in.Config))
	wanted := policy.Schedule(future, in)
	s.Sequence = slices.Concat(ready, wanted.Sequence)
	needed := future.Running()
	s.keepBuilds(func(b *Build) bool {
		protected := b.Bare || (b.Trial && !b.Overran)
		return b.Outcome != Running || (slices.Contains(needed, b.ID) && (protected || !slices.Contains(wanted.Stop, b.ID)))
	})

	// If the ready changes do not apply together, nothing can be built on top of them. Their
	// push will find out which of them is at fault.
	if s.failedToApply(ready) {
		wanted.Start = nil
	}
	others, err := s.startUrgent(wanted.Start, in, future, ready)
	if err != nil {
		return err
	}
	free := max(in.Workers-len(s.Running()), 0)
	// When every worker has a build that has overrun, one start may take the place of such a build.
	stuck := free == 0 && s.allOverran()
	if stuck {
		free = 1
	}
	starts, err := s.proposedBuilds(others[:min(free, len(others))], future, ready)
	if err != nil {
		return err
	}
	if check, due := s.nextCheck(in, future, cases, ready, starts, free); due {
		starts = slices.Insert(starts, 0, check)
	}
	for _, b := range starts[:min(free, len(starts))] {
		if !stuck || s.stopHungBuilds(&b, in.Workers) {
			s.start(b, in.Now)
		}
	}
	s.markAloneOnGreen()
	return nil
}

// nextCheck returns the trial or the bare build that should go before the policy's starts, if
// there is one.
func (s *State) nextCheck(in Input, future *State, cases map[ChangeID]Case, ready []ChangeID, starts []Build, free int) (Build, bool) {
	if free == 0 || s.checking() {
		return Build{}, false
	}
	// Outside pushes can make one bare build after another necessary. Those must not keep the
	// last worker from all other builds.
	lastWorkerIsWanted := free == 1 && len(starts) > 0
	if lastWorkerIsWanted && s.LastBuild > 0 && s.OutdatedCheck == s.LastBuild {
		return Build{}, false
	}
	coming := slices.Concat(filter(s.Builds, func(b Build) bool { return b.Outcome == Running }), starts)
	trial, trialDue := s.nextTrial(cases, ready, len(coming) == 0)
	if trialDue && s.overruns(&trial) == 0 {
		return trial, true
	}
	if s.needsTrunkCheck(in, future, coming) {
		return Build{Bare: true, Verifies: Targets{Everything}}, true
	}
	// This trial is likely to hang, so it must not take the only worker that has not hung.
	givesWay := lastWorkerIsWanted && s.allOverran() && s.overruns(&trial) > s.overruns(&starts[0])
	return trial, trialDue && !givesWay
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
	for _, id := range b.Scope {
		s.Change(id).LastTurn = now
	}
	s.Builds = append(s.Builds, b)
	s.undelivered.Start = append(s.undelivered.Start, b)
	if b.Bare {
		s.Trunk.Check = b.ID
	}
}
