// Package conflict is the seam that says which targets a request affects.
// Requests that share no target are built and landed independently.
package conflict

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// An Analyzer says which targets a request affects. It must be safe for concurrent use.
type Analyzer interface {
	// Analyze returns the affected targets. With none, or after an error, the
	// request affects everything. After an outage or an [ErrInterrupted] it is
	// asked again instead.
	Analyze(ctx context.Context, diff sourcecontrol.Diff) (planner.Targets, error)
}

// ErrInterrupted says that an analysis was stopped from outside.
var ErrInterrupted = errors.New("the analyzer was ended from outside")

// A GraphAnalyzer reads its graph from the repository, where requests change it.
// What it said of a request may therefore be out of date by the time of a build.
type GraphAnalyzer interface {
	Analyzer
	// Link returns the dependencies that the request adds.
	Link(ctx context.Context, diff sourcecontrol.Diff) (planner.Link, error)
	// Resolve returns what a build must run to verify targets. The diff is from
	// the build's base to its commit.
	Resolve(ctx context.Context, diff sourcecontrol.Diff, targets planner.Targets) (planner.Targets, error)
}

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [Analyzer].
type Factory = extension.Factory[Analyzer]
