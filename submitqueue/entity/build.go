package entity

import (
	"strconv"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A BuildID names a build. Numbers rise within a queue.
type BuildID struct {
	Queue  string `json:"queue"`
	Number int64  `json:"number"`
}

// CandidatePrefix starts the name of each of a queue's candidate branches.
func CandidatePrefix(queue string) string { return "sq/" + queue + "/build-" }

// Branch is the candidate branch that holds the build's commit while the build is live,
// unless the build has NoBranch.
func (id BuildID) Branch() string {
	return CandidatePrefix(id.Queue) + strconv.FormatInt(id.Number, 10)
}

// A BuildStatus is where a build is in its life.
type BuildStatus string

// The statuses of a build.
const (
	BuildPreparing BuildStatus = "preparing"
	BuildRunning   BuildStatus = "running"
	BuildPassed    BuildStatus = "passed"
	BuildFailed    BuildStatus = "failed"
	// BuildStopped means that the plan no longer needed the build.
	BuildStopped BuildStatus = "stopped"
	// BuildImpossible means that it could not be made or run; Fault says why.
	BuildImpossible BuildStatus = "impossible"
)

// Live reports whether the build has yet to end.
func (s BuildStatus) Live() bool { return s == BuildPreparing || s == BuildRunning }

// A Build tries requests on top of trunk.
type Build struct {
	ID BuildID `json:"id"`
	// Trunk is the commit that Requests were applied to.
	Trunk SHA `json:"trunk"`
	// Requests lists the numbers of the applied requests, in order. With none,
	// the build is a check of trunk itself.
	Requests []int64 `json:"requests,omitempty"`
	// Submitted has the [Submission.Digest] of each of Requests.
	Submitted []Digest `json:"submitted,omitempty"`
	// Settings is the digest of the build settings that it runs with.
	Settings Digest `json:"settings,omitempty"`
	// Scope is how many of the last of Requests have their targets verified.
	Scope   int             `json:"scope,omitempty"`
	Targets planner.Targets `json:"targets"`

	// StandIn is set if the build must be of a stand-in: a new commit with the tree
	// that is to land, for which no CI has results yet.
	StandIn bool `json:"stand_in,omitempty"`
	// NoBranch is set if its commit is not pushed to the remote, because the process that
	// runs the build can make it.
	NoBranch bool `json:"no_branch,omitempty"`
	// Trial is set if it is to show whether its one request is what cuts builds short.
	Trial bool `json:"trial,omitempty"`
	// Urgent is set if a hotfix waits for it.
	Urgent bool `json:"urgent,omitempty"`
	// Try is set if its one request is a try. The planner does not know such a build.
	Try bool `json:"try,omitempty"`
	// OverrunAfter is how long it may run before the planner is told that it has overrun.
	OverrunAfter time.Duration `json:"overrun_after,omitempty"`

	// Commit and Tree are what is built, and Base is what to diff it against.
	Commit SHA `json:"commit,omitempty"`
	Tree   SHA `json:"tree,omitempty"`
	Base   SHA `json:"base,omitempty"`

	Status BuildStatus `json:"status"`
	// RunBy is set while a process runs the build on its own machine, if the build is a trial or
	// has been run before. A process that is handed such a build finds out whether that one died.
	RunBy *Process `json:"run_by,omitempty"`
	// Stalls counts the times that such a process lost the build to another, but lived.
	Stalls int `json:"stalls,omitempty"`
	// CutShort marks a failed build that was killed, filled the disk or went down with the server.
	CutShort bool `json:"cut_short,omitempty"`
	// Summary says in one line how a build that ran went wrong.
	Summary string `json:"summary,omitempty"`
	Fault   *Fault `json:"fault,omitempty"`
	// Tests is what the reports of a failed build say. It is not kept for one that passed.
	Tests *TestResults `json:"tests,omitempty"`
	// URL is the build's page, if an outside CI runs it.
	URL string `json:"url,omitempty"`
	// SameAs is an earlier passing build of the same commits under the same settings,
	// which made running this one needless.
	SameAs int64 `json:"same_as,omitempty"`
	// Checks are those of its one pull request, if they made running it needless.
	Checks PassedChecks `json:"checks,omitempty"`
	// Flaky marks a failure of content that then passed.
	Flaky bool `json:"flaky,omitempty"`
	// Cleared marks a failure whose suspects have each passed since, as when a batch is split.
	Cleared bool `json:"cleared,omitempty"`
	// StartedAt is when the build was ordered, moved later by each [BuildWait] that has ended.
	// So the time from StartedAt to EndedAt has no wait for a machine in it.
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// A Process is one life of a node, which ends when the node stops or dies.
type Process struct {
	Node      string    `json:"node"`
	StartedAt time.Time `json:"started_at"`
}

// Reused reports whether the build took its pass from an earlier build or from checks, and did not run.
func (b Build) Reused() bool { return b.SameAs != 0 || len(b.Checks) > 0 }

// Ran reports whether the build was given to a runner.
func (b Build) Ran() bool { return b.Commit != "" && !b.Reused() && b.Status != BuildImpossible }

// Took returns how long a build that has ended ran.
func (b Build) Took() time.Duration { return max(b.EndedAt.Sub(b.StartedAt), 0) }

// Flaked reports whether the build failed, although every change in it then passed.
func (b Build) Flaked() bool { return b.Flaky || b.Cleared }

// A Fault is why requests could not be combined, built or pushed.
type Fault struct {
	// Request is the number of the request that it concerns, or 0 if not known.
	Request int64 `json:"request,omitempty"`
	// Status is how that request ends, once no pending request can be the cause.
	Status Status `json:"status"`
	Reason string `json:"reason"`
}
