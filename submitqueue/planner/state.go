package planner

import (
	"cmp"
	"slices"
	"time"
)

// A ChangeID names a change. Later arrivals have higher ids.
type ChangeID int64

// A BuildID names a build. The first is 1.
type BuildID int64

// Config holds a queue's settings.
type Config struct {
	// Workers is how many builds may run at once.
	Workers int
	// Retries is how many more times a failed build is repeated before its failure is
	// believed, or [AutoRetries]. With 0, a change is rejected with no control.
	Retries int
	// MaxBatch is the most changes that one [LandingSet] may hold.
	MaxBatch int
	// FIFO makes conflicting changes land in queue order.
	FIFO bool
	// TrustTrunk assumes that trunk is green, so no bare build is ever started and no control is needed.
	TrustTrunk bool
	// AwaitOwnBuild lands a change only once [Change.Built] is set. It is for the
	// simulator, where a build's duration depends only on its scope. Without it, a quick
	// change built on top of a slow one would land both unrealistically soon.
	AwaitOwnBuild bool
}

// State is all that the planner knows of one queue. The zero value is an empty
// queue on a trunk of unknown health. It survives a round trip through JSON.
type State struct {
	// Changes are the pending changes, each with a distinct ID. Plan keeps them in queue
	// order: the urgent first, then by priority, then by arrival, and never ahead of a change
	// that they are stacked on.
	Changes []*Change `json:"changes,omitempty"`
	// Builds are the builds that are running or whose result still matters, oldest
	// first. They name only pending changes. None is Aborted, CutShort or Crashed, and at most
	// one is Bare.
	Builds []Build `json:"builds,omitempty"`
	// Landing is the push in flight; there is never more than one. Its changes stay in
	// Changes, and are not rejected, until a Landed or NotLanded event arrives.
	Landing []LandingSet `json:"landing,omitempty"`
	Trunk   Trunk        `json:"trunk"`
	// OutsidePushes counts the times that trunk has moved without the queue. GreenAt is what
	// that count was for the latest trunk that is known to have been green.
	OutsidePushes int `json:"outside_pushes,omitempty"`
	GreenAt       int `json:"green_at,omitempty"`
	// OutdatedCheck is the latest bare build during which an outside push came.
	OutdatedCheck BuildID `json:"outdated_check,omitempty"`
	// LastBuild is the id of the newest build. It only grows, so no id is reused.
	LastBuild BuildID `json:"last_build"`
	// Sequence lists the changes that the policy expects to land, first to last. The rule does
	// not rely on it, and it may name changes that have since left.
	Sequence []ChangeID `json:"line,omitempty"`
	// Unexplained holds the failures whose cause is not known yet. They name only pending
	// changes.
	Unexplained []Failure `json:"clues,omitempty"`
	History     History   `json:"history,omitzero"`

	// byID indexes Changes. It is built on first use.
	byID map[ChangeID]*Change
	// undelivered collects the actions that events have caused. It is not stored, so
	// Plan must be called, to return them, before the State is.
	undelivered Decision
	// passes holds the builds that have passed since the last Plan.
	passes []pass
	// interrupted holds the running builds that outside pushes have voided since the last Plan.
	interrupted []interruption
	// tryOnTrunk holds the changes for which the next Plan sets [Wait.TryOnTrunk].
	tryOnTrunk []ChangeID
}

// A Change is a pending request as the planner sees it.
type Change struct {
	ID ChangeID `json:"id"`
	// Targets is what the change affects. It is never empty. It can grow, when another
	// change adds a dependency (a [Link]), and never shrinks.
	Targets  Targets `json:"targets"`
	Link     Link    `json:"link,omitzero"`
	Priority int     `json:"priority,omitempty"`
	// Hotfix asks for the change to be Urgent.
	Hotfix bool `json:"hotfix,omitempty"`
	// Urgent means that the change goes before all that are not, takes a worker from them, and
	// may land during a freeze. Plan sets it. All that an urgent change is stacked on is urgent too.
	Urgent bool `json:"urgent,omitempty"`
	// StackedOn lists the pending changes whose commits this one includes.
	// These edges form no cycle.
	StackedOn []ChangeID `json:"stacked_on,omitempty"`
	Arrived   time.Time  `json:"arrived"`
	// Score is the chance that the change is good, or 0 if that is unknown.
	Score float64 `json:"score,omitempty"`
	// Estimate is how long its build should take, or 0 if that is unknown.
	Estimate time.Duration `json:"estimate,omitempty"`
	// HasPassed means that a build which tested the change has passed. It lowers the
	// policy's estimate of risk, and is no evidence for landing.
	HasPassed bool `json:"cleared,omitempty"`
	// Built means that a build with the change in its scope has passed or failed.
	Built bool `json:"built,omitempty"`
	// CollidedWith lists the pending changes that were applied before this one in a build
	// where this one could not be applied. Any of them may be the cause.
	CollidedWith []ChangeID `json:"rivals,omitempty"`
	// Overruns counts the builds with the change in their scope that have overrun since it
	// last passed, except those that were built on top of a change which had overrun.
	Overruns int `json:"overruns,omitempty"`
	// Hung means that one of those builds tested no other change that has yet to pass.
	Hung bool `json:"hung,omitempty"`
	// LastTurn is when the latest build with the change in its scope started.
	LastTurn  time.Time `json:"last_turn,omitzero"`
	Suspicion Suspicion `json:"suspicion,omitzero"`
	// Setbacks counts the outside pushes that made the change start its build or its push again.
	Setbacks int  `json:"setbacks,omitempty"`
	Wait     Wait `json:"standing,omitzero"`
}

// An Outcome is how a build ended.
type Outcome string

// The outcomes of a build.
const (
	Running Outcome = ""
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	// Unbuildable means that there was nothing to build, as after a conflict.
	Unbuildable Outcome = "unbuildable"
	// Aborted means that the build ended without saying anything of its changes.
	Aborted Outcome = "aborted"
	// CutShort means that the build was killed or filled the disk. The cause may be one of
	// its changes, trunk, or something else on the machine.
	CutShort Outcome = "cut_short"
	// Crashed means that the build was cut short because the server went down while it ran.
	Crashed Outcome = "crashed"
)

// A Build applies changes to trunk and verifies targets.
//
// A build is always described in terms of today's trunk. When changes land or leave,
// they are removed from Applied and Scope, and EvidenceFor loses the targets for which the
// description is no longer what was built.
//
// The slices are shared between copies of a State: replace them, never edit.
type Build struct {
	ID BuildID `json:"id"`
	// Applied lists, in order, the build's changes that are still pending. It is empty
	// only in a Bare build.
	Applied []ChangeID `json:"applied,omitempty"`
	// Scope is the tail of Applied whose targets the build verifies.
	Scope []ChangeID `json:"scope,omitempty"`
	// Verifies is what the build was asked to verify.
	Verifies Targets `json:"verifies"`
	// EvidenceFor lists the targets for which trunk plus Applied is still the content that was
	// built. It is a subset of Verifies, and a target that has left it never returns. A
	// pass is evidence for these targets only.
	EvidenceFor Targets `json:"holds,omitempty"`
	// Bare marks a build of trunk with no change applied.
	Bare bool `json:"bare,omitempty"`
	// Trial marks a build of one suspected change alone; see [Suspicion]. CutShort marks a trial
	// that counts as Failed because it was cut short.
	Trial    bool `json:"trial,omitempty"`
	CutShort bool `json:"cut_short,omitempty"`
	// Overran means that the build has run far past its usual time.
	Overran bool `json:"overran,omitempty"`
	// OutsidePushes is what [State.OutsidePushes] was when the build started.
	OutsidePushes int `json:"outside_pushes,omitempty"`
	// AloneOnGreen means that at some time the build was of exactly one change on a green
	// trunk. Only such a failure counts towards rejecting a change, and it goes on
	// counting when trunk moves. The mark is cleared if trunk turns out to be red.
	AloneOnGreen bool `json:"grounded,omitempty"`
	// LostChange means that the build applied a change which has since left the queue
	// without landing.
	LostChange bool      `json:"tainted,omitempty"`
	Outcome    Outcome   `json:"outcome,omitempty"`
	Started    time.Time `json:"started"`

	// EndedAfter is the newest build at the moment when this one ended. Every later build
	// started after that.
	EndedAfter BuildID `json:"ended_after,omitempty"`
	// Control is set once a Failed build of one change has had a control. See [Case].
	Control Control `json:"control,omitzero"`
	// SteadyTests is from the [Result] of a Failed build.
	SteadyTests []TestName `json:"steady_tests,omitempty"`
}

// Current reports whether trunk plus Applied is still what was built, for every target
// that the build verifies.
func (b Build) Current() bool { return len(b.EvidenceFor) == len(b.Verifies) }

// A LandingSet is a list of changes that must land together, in order, with the builds that
// let it land. One push may carry several sets.
type LandingSet struct {
	Changes  []ChangeID `json:"changes"`
	Evidence []BuildID  `json:"evidence"`
}

// Change returns the pending change with that id, or nil.
func (s *State) Change(id ChangeID) *Change {
	if s.byID == nil {
		s.byID = make(map[ChangeID]*Change, len(s.Changes))
		for _, c := range s.Changes {
			s.byID[c.ID] = c
		}
	}
	return s.byID[id]
}

// TargetsOf returns all that the given pending changes affect.
func (s *State) TargetsOf(ids []ChangeID) Targets {
	var all []Target
	for _, id := range ids {
		all = append(all, s.Change(id).Targets...)
	}
	return NewTargets(all...)
}

// Running returns the builds that hold a worker.
func (s *State) Running() []BuildID {
	var ids []BuildID
	for _, b := range s.Builds {
		if b.Outcome == Running {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

// affecting returns those of ids that affect t, in order. Two lists of changes give t
// the same content if this returns the same for both.
func (s *State) affecting(t Target, ids []ChangeID) []ChangeID {
	return filter(ids, func(id ChangeID) bool { return s.Change(id).Targets.Touches(t) })
}

// sortChanges puts Changes in queue order.
func (s *State) sortChanges() {
	slices.SortFunc(s.Changes, func(a, b *Change) int {
		return cmp.Or(UrgentFirst(a, b), cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID))
	})
	sorted := make([]*Change, 0, len(s.Changes))
	placed := make(map[ChangeID]bool, len(s.Changes))
	var place func(c *Change)
	place = func(c *Change) {
		if placed[c.ID] {
			return
		}
		placed[c.ID] = true
		for _, id := range c.StackedOn {
			place(s.Change(id))
		}
		sorted = append(sorted, c)
	}
	for _, c := range s.Changes {
		place(c)
	}
	s.Changes = sorted
}

// forget takes changes out of Changes and out of every stack.
func (s *State) forget(ids []ChangeID) {
	s.Changes = filter(s.Changes, func(c *Change) bool { return !slices.Contains(ids, c.ID) })
	for _, c := range s.Changes {
		c.StackedOn, c.CollidedWith = without(c.StackedOn, ids), without(c.CollidedWith, ids)
	}
	for _, id := range ids {
		delete(s.byID, id)
	}
}

// keepBuilds keeps the builds for which keep, which may edit them, returns
// true. A running build that is dropped is stopped.
func (s *State) keepBuilds(keep func(b *Build) bool) {
	kept := make([]Build, 0, len(s.Builds))
	for _, b := range s.Builds {
		if keep(&b) {
			kept = append(kept, b)
		} else if b.Outcome == Running {
			s.undelivered.Stop = append(s.undelivered.Stop, b.ID)
		}
	}
	s.Builds = kept
}

// dropBuilds drops these builds, and stops those that are running.
func (s *State) dropBuilds(builds ...Build) {
	s.keepBuilds(func(b *Build) bool {
		return !slices.ContainsFunc(builds, func(other Build) bool { return other.ID == b.ID })
	})
}

func (s *State) clone() *State {
	c := *s
	c.byID, c.undelivered, c.tryOnTrunk = nil, Decision{}, nil
	c.Builds, c.Changes = slices.Clone(s.Builds), make([]*Change, len(s.Changes))
	for i, change := range s.Changes {
		c.Changes[i] = new(*change)
	}
	return &c
}

// filter returns the elements that keep accepts, and leaves list as it was. If
// that is all of them, the result shares its memory with list.
func filter[S ~[]E, E any](list S, keep func(E) bool) S {
	first := slices.IndexFunc(list, func(e E) bool { return !keep(e) })
	if first < 0 {
		return slices.Clip(list)
	}
	kept := append(S(nil), list[:first]...)
	for _, e := range list[first+1:] {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func without(ids, gone []ChangeID) []ChangeID {
	return filter(ids, func(id ChangeID) bool { return !slices.Contains(gone, id) })
}
