// Package search decides which trunk commits to build, and what the results
// prove. It is pure: a [State] goes in, and builds to start and to stop come out.
//
// The whole suite has a track along trunk's first-parent line. While that track is
// red, each target that has changed since it was last green has one too.
package search

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const (
	// Window is the most commits that a state holds.
	Window = 4096
	// memory is how many commits are kept from before the newest green one, to be
	// shown and to fall back on after a force-push.
	memory = 100
)

// State is all that is known of one trunk. Its zero value knows nothing.
type State struct {
	// Commits is the end of trunk's first-parent line, oldest first, with no gaps.
	Commits   []Commit `json:"commits,omitempty"`
	Running   []Build  `json:"running,omitempty"`
	LastBuild int64    `json:"last_build,omitempty"`
	// Green has the newest green commit, or "", of [planner.Everything] and of
	// every target that has been heard of. Trunk contains each, though perhaps
	// not on its first-parent line.
	Green map[planner.Target]entity.SHA `json:"green,omitempty"`
	// Red is set from when a failure is believed until trunk recovers.
	Red bool `json:"red,omitempty"`
}

// A Commit is a commit of trunk, and what its builds have shown.
type Commit struct {
	ID      entity.SHA `json:"id"`
	Author  string     `json:"author,omitempty"`
	Subject string     `json:"subject,omitempty"`
	// Request is the number of the request that landed it, or 0.
	Request int64 `json:"request,omitempty"`
	// Rejoins marks a merge that has an earlier tip of trunk behind a later parent,
	// as "git pull" makes. To revert it would undo what trunk already had.
	Rejoins bool `json:"rejoins,omitempty"`
	// Affects is what it changes from its parent. None means everything.
	Affects planner.Targets          `json:"affects,omitempty"`
	Tallies map[planner.Target]Tally `json:"tallies,omitempty"`
	Blame   *Blame                   `json:"blame,omitempty"`
}

// A Tally sums up the builds of one target at one commit.
type Tally struct {
	// Passed outweighs any number of failures, which were then flakes.
	Passed   bool `json:"passed,omitempty"`
	Failures int  `json:"failures,omitempty"`
	// Build is the latest to have passed or failed.
	Build int64 `json:"build,omitempty"`
	// Blocked is set from when a build could not be run until [State.RetryBlocked].
	Blocked bool `json:"shelved,omitempty"`
}

// Blame marks a commit at which a target fails, and at whose parent it passed.
type Blame struct {
	// Target is the first that was seen to.
	Target planner.Target `json:"target"`
	// Later counts the commits that followed it by then. Any of them may be a fix.
	Later int `json:"later,omitempty"`
	// Reverted is set once its revert has been asked for.
	Reverted bool `json:"reverted,omitempty"`
}

// A Build runs one target, or everything, at one commit.
type Build struct {
	Number int64          `json:"number"`
	Commit entity.SHA     `json:"commit"`
	Target planner.Target `json:"target"`
}

// Passed reports whether a build of c that covers the target has passed.
func (c Commit) Passed(t planner.Target) bool {
	return c.Tallies[planner.Everything].Passed || c.Tallies[t].Passed
}

// Failed reports whether the target has failed at c too often to be a flake.
func (c Commit) Failed(t planner.Target, retries int) bool {
	return !c.Passed(t) && c.Tallies[t].Failures > retries
}

func (c Commit) affects(t planner.Target) bool {
	return len(c.Affects) == 0 || c.Affects.Touches(t)
}

// Tip returns the newest commit, or "".
func (s *State) Tip() entity.SHA {
	if len(s.Commits) == 0 {
		return ""
	}
	return s.Commits[len(s.Commits)-1].ID
}

// Index returns a commit's place in Commits, or -1.
func (s *State) Index(id entity.SHA) int {
	return slices.IndexFunc(s.Commits, func(c Commit) bool { return c.ID == id })
}

// rejoined returns the place of the newest commit that rejoins, or none.
func (s *State) rejoined() int {
	for i, c := range slices.Backward(s.Commits) {
		if c.Rejoins {
			return i
		}
	}
	return none
}

// GreenFor returns the newest commit at which the target is green, or "". One that
// was never heard of may be a misspelling, so it is green only where everything is.
func (s *State) GreenFor(t planner.Target) entity.SHA {
	if id, known := s.Green[t]; known {
		return id
	}
	return s.Green[planner.Everything]
}

// Follow makes the line go on from parent with these commits, oldest first. If
// parent is not in the line, they replace it. Rewritten says that trunk no longer
// contains the old tip. If it does, and parent is another, then the first commit to
// contain it must be marked as one that rejoins.
func (s *State) Follow(parent entity.SHA, commits []Commit, rewritten bool) {
	s.Commits = slices.Concat(s.Commits[:s.Index(parent)+1], commits)
	s.Commits = s.Commits[max(0, len(s.Commits)-Window):]
	if rewritten {
		for t := range s.Green {
			s.Green[t] = ""
		}
	}
}

// An Outcome is how a build ended.
type Outcome int

// The outcomes.
const (
	Passed Outcome = iota
	Failed
	// Impossible says nothing of the commit.
	Impossible
)

// Finish takes in a build's outcome, unless the build is no longer running.
func (s *State) Finish(number int64, outcome Outcome) {
	i := slices.IndexFunc(s.Running, func(b Build) bool { return b.Number == number })
	if i < 0 {
		return
	}
	b := s.Running[i]
	s.Running = slices.Delete(s.Running, i, i+1)
	if i = s.Index(b.Commit); i < 0 {
		return
	}
	c := &s.Commits[i]
	tally := c.Tallies[b.Target]
	switch outcome {
	case Passed:
		tally.Passed, tally.Build = true, number
	case Failed:
		tally.Failures, tally.Build = tally.Failures+1, number
	case Impossible:
		tally.Blocked = true
	}
	if c.Tallies == nil {
		c.Tallies = map[planner.Target]Tally{}
	}
	c.Tallies[b.Target] = tally
}

// RetryBlocked lets the builds that could not be run be tried again.
func (s *State) RetryBlocked() {
	for _, c := range s.Commits {
		for t, tally := range c.Tallies {
			tally.Blocked = false
			c.Tallies[t] = tally
		}
	}
}
