// Package buildrunner is the seam that runs builds.
package buildrunner

import (
	"context"
	"errors"
	"io"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// A BuildRunner builds commits.
type BuildRunner interface {
	// Run runs a build and waits for its result. When it returns, nothing of the build
	// still runs on this machine.
	//
	// An error means that the runner could not tell whether the commit is good, as when
	// the build was lost or was cancelled from outside. Run is then called again for the
	// same build, as it is after a crash. A runner whose builds outlive the process should
	// find the build again by Spec.ID, and cancel it only if ctx ends with the cause
	// [ErrUnwanted].
	//
	// When ctx ends, the result's Summary may say what the build was waiting for. If the
	// error is then an outage, the CI could not be reached. The build has then not been
	// cancelled, and is not counted as timed out.
	Run(ctx context.Context, spec Spec, log io.Writer) (Result, error)
}

// ErrSpent says that the build was cancelled from outside, and that the runner
// cannot start it again. Only a new build, of a new commit, can take its place.
var ErrSpent = errors.New("cancelled from the CI side")

// ErrKilled says that the build was killed, as when it runs out of memory or its machine is
// shut down. If that keeps happening to a change and not to trunk, the change is rejected, and
// the reason has the error's text.
var ErrKilled = errors.New("the build was ended from outside")

// ErrDisplaced says that the runner stopped the build to make room for an urgent one. Run is
// called again at once, with the whole timeout, and nothing counts against the build.
var ErrDisplaced = errors.New("the build was stopped to make room for a hotfix")

// MaxCancellations is how often a build is cancelled from outside before that
// counts as its failure. Some CIs report a job that hangs as cancelled.
const MaxCancellations = 3

// ErrUnwanted is the cause of a context that ends because its build is moot or
// out of time, and not because the process is stopping.
var ErrUnwanted = errors.New("the build is no longer wanted")

// A Spec says what to build.
type Spec struct {
	ID entity.BuildID
	// Commit is the head of the branch ID.Branch() of the queue's remote, unless
	// Branch is set.
	Commit entity.SHA
	// Branch is set for a commit that has no branch to itself. It names one that
	// contains the commit, such as trunk.
	Branch string
	// MayHaveResults is set if Commit is not a stand-in, so that a CI may already have
	// reported on it, as the head of a pull request or for an earlier build.
	MayHaveResults bool
	// Base is the commit to diff against.
	Base    entity.SHA
	Targets planner.Targets
	Source  sourcecontrol.SourceControl
	// Reports match the JUnit reports that the build writes. A runner that can get at them
	// reads them with a [testreport.Collector], and returns its results in [Result].Tests.
	Reports testreport.Patterns
	// Quarantined lists the queue's quarantined tests, for that collector and for sq test.
	Quarantined []entity.TestName
	// Urgent is set if a hotfix waits for the build, which should then start before any other.
	Urgent bool
	// Resumed is set if Run may have been called for this build before, by any
	// process. That call may have started something that the CI has yet to list.
	Resumed bool
	// Link, if set, is told of the build's page as soon as there is one.
	Link func(url string)
	// Waiting, if set, is what [Spec.ReportWait] calls.
	Waiting func(what string)
}

// ReportWait says that the build is not running, because it waits for what is named, such as
// "an agent on Buildkite". An empty string says that the build runs. The build's timeout does not
// run during a wait, so the deadline of Run's context moves. A build counts as running from
// the start of Run until its runner reports a wait.
func (s Spec) ReportWait(what string) {
	if s.Waiting != nil {
		s.Waiting(what)
	}
}

// A Result is a build's verdict on its commit.
type Result struct {
	Passed bool
	// Summary says in a few words how it failed, such as "exit status 2".
	Summary string
	// URL is the build's page, if it has one.
	URL string
	// Tests is nil unless the runner looked for reports. It never changes the verdict.
	Tests *entity.TestResults
}

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [BuildRunner].
type Factory = extension.Factory[BuildRunner]
