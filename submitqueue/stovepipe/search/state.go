// Package search decides which of trunk's commits stovepipe builds, and what the results
// prove. It has no clock or I/O. The caller gives a [State] trunk's new commits
// ([State.Follow]) and the results of builds ([State.Finish]), and then calls [State.Plan],
// which returns the builds to start and to stop.
//
// The search builds the whole suite at trunk's newest commit. If that fails, it bisects the
// commits since the last one that passed. While the whole suite is red, it does the same for
// each target that has changed since it last passed. Before it blames a commit, it builds the
// last one that passed again, as a control.
package search

import (
	"cmp"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const (
	// Window is the most commits that a state holds.
	Window = 4096
	// keptBeforeGreen is how many commits are kept from before the newest green one, to
	// be shown and to fall back on after a force-push.
	keptBeforeGreen = 100
)

// State is all that is known of one trunk. Its zero value knows nothing.
type State struct {
	// Commits is the end of trunk's first-parent history, oldest first, with no gaps.
	Commits   []Commit `json:"commits,omitempty"`
	Running   []Build  `json:"running,omitempty"`
	LastBuild int64    `json:"last_build,omitempty"`
	// Green has the newest green commit, or "", of [planner.Everything] and of every
	// target that is declared or that a commit has affected. Trunk contains each of these
	// commits, though perhaps not in its first-parent history.
	Green map[planner.Target]entity.SHA `json:"green,omitempty"`
	// Red is set from when a failure is confirmed until trunk recovers.
	Red bool `json:"red,omitempty"`
}

// A Commit is a commit of trunk, and what its builds have shown.
type Commit struct {
	ID      entity.SHA `json:"id"`
	Author  string     `json:"author,omitempty"`
	Subject string     `json:"subject,omitempty"`
	// Request is the number of the request that landed it, or 0.
	Request int64 `json:"request,omitempty"`
	// PullMerge marks a merge that contains trunk's earlier tip through a parent other than
	// its first, as "git pull" makes. Reverting it would undo what trunk already had.
	PullMerge bool `json:"rejoins,omitempty"`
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
	// Build is the number of the latest build that passed or failed.
	Build int64 `json:"build,omitempty"`
	// FailureEndedAfter is the number of the newest build at the moment when the first failure
	// ended. ControlEndedAfter is the same for the first control, and 0 if there has been none.
	FailureEndedAfter int64 `json:"failure_ended_after,omitempty"`
	ControlEndedAfter int64 `json:"control_ended_after,omitempty"`
	// Outage is set while a commit that has passed fails as a control.
	Outage bool `json:"outage,omitempty"`
	// Blocked is set from when a build could not be run, or a control failed, until [State.RetryBlocked].
	Blocked bool `json:"shelved,omitempty"`
}

// Blame marks a commit at which a target fails, and at whose parent it passed.
type Blame struct {
	// Target is the first target that was found to be broken by the commit.
	Target planner.Target `json:"target"`
	// Later counts the commits that had followed it when it was blamed. Any of them may be a fix.
	Later int `json:"later,omitempty"`
	// Reverted is set once its revert has been asked for.
	Reverted bool `json:"reverted,omitempty"`
}

// A Build runs one target, or everything, at one commit.
type Build struct {
	Number int64          `json:"number"`
	Commit entity.SHA     `json:"commit"`
	Target planner.Target `json:"target"`
	// Base is the commit at which the target last passed, or Commit if it never has.
	Base entity.SHA `json:"base,omitempty"`
}

// Passed reports whether a build of c that covers the target has passed.
func (c Commit) Passed(t planner.Target) bool {
	return c.Tallies[planner.Everything].Passed || c.Tallies[t].Passed
}

// Failed reports whether the target has failed at c too often to be a flake. For that,
// [planner.AutoRetries] means one retry.
func (c Commit) Failed(t planner.Target, retries int) bool {
	if retries == planner.AutoRetries {
		retries = 1
	}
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

// Index returns a commit's index in Commits, or -1.
func (s *State) Index(id entity.SHA) int {
	return slices.IndexFunc(s.Commits, func(c Commit) bool { return c.ID == id })
}

// GreenFor returns the newest commit at which the target is green, or "". An unknown
// target may be a misspelling, so it is green only where the whole suite is.
func (s *State) GreenFor(t planner.Target) entity.SHA {
	if id, known := s.Green[t]; known {
		return id
	}
	return s.Green[planner.Everything]
}

// Verdict returns the word that users see for a target at a commit, and the number of the
// build that it rests on.
func (s *State) Verdict(c Commit, t planner.Target, retries int) (verdict string, build int64) {
	running := slices.IndexFunc(s.Running, func(b Build) bool { return b.Commit == c.ID && b.Target == t })
	switch tally := c.Tallies[t]; {
	case tally.Passed:
		return "green", tally.Build
	case c.Passed(t):
		return "green", c.Tallies[planner.Everything].Build
	case c.Failed(t, retries):
		return "red", tally.Build
	case running >= 0:
		return "building", s.Running[running].Number
	case tally.Failures > 0:
		return "doubted", tally.Build
	default:
		return "untested", 0
	}
}

// Follow records that trunk has moved. The commits, oldest first, replace those after
// parent, or all of them if parent is not among them.
//
// If parent is not the old tip, then either rewritten must be set, to say that trunk no
// longer contains that tip, or the first commit that contains it must be a PullMerge.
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
	// Impossible means that the build could not be run, which says nothing about the commit.
	Impossible
)

// Finish records a build's outcome, unless the build is no longer running. It reports
// whether that was a control which failed, and so is blocked.
func (s *State) Finish(number int64, outcome Outcome) (controlFailed bool) {
	i := slices.IndexFunc(s.Running, func(b Build) bool { return b.Number == number })
	if i < 0 {
		return false
	}
	b := s.Running[i]
	s.Running = slices.Delete(s.Running, i, i+1)
	if i = s.Index(b.Commit); i < 0 {
		return false
	}
	c := &s.Commits[i]
	tally := c.Tallies[b.Target]
	controlFailed = outcome == Failed && c.Passed(b.Target)
	switch {
	case outcome == Passed:
		s.recordControl(i, b, tally.Outage)
		tally.Passed, tally.Build, tally.Outage = true, number, false
	case controlFailed:
		tally.Outage, tally.Blocked = true, true
	case outcome == Failed:
		tally.Failures, tally.Build = tally.Failures+1, number
		tally.FailureEndedAfter = cmp.Or(tally.FailureEndedAfter, s.LastBuild)
	case outcome == Impossible:
		tally.Blocked = true
	}
	if c.Tallies == nil {
		c.Tallies = map[planner.Target]Tally{}
	}
	c.Tallies[b.Target] = tally
	return controlFailed
}

// RetryBlocked lets the builds that could not be run, and the controls that failed, be tried again.
func (s *State) RetryBlocked() {
	for _, c := range s.Commits {
		for t, tally := range c.Tallies {
			tally.Blocked = false
			c.Tallies[t] = tally
		}
	}
}
