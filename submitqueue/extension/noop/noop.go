// Package noop has a build runner and an analyzer that check nothing. With either,
// the queue no longer keeps trunk green.
package noop

import (
	"context"
	"io"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Runner passes every build.
type Runner struct{}

// New returns the runner.
func New() Runner { return Runner{} }

// Run implements [buildrunner.BuildRunner].
func (Runner) Run(context.Context, buildrunner.Spec, io.Writer) (buildrunner.Result, error) {
	return buildrunner.Result{Passed: true}, nil
}

// An Analyzer says that no two requests conflict. Each lands on a build of its
// own, so two that break only together will break trunk.
type Analyzer struct{}

// NewAnalyzer returns the analyzer.
func NewAnalyzer() Analyzer { return Analyzer{} }

// Analyze names a target after each of the request's heads. To return none would
// say the opposite, that the request affects everything.
func (Analyzer) Analyze(_ context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	var targets []planner.Target
	for _, head := range diff.Heads {
		targets = append(targets, planner.Target(head))
	}
	return planner.NewTargets(targets...), nil
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (Runner) Capabilities() buildrunner.Capabilities {
	return buildrunner.Capabilities{Fingerprint: entity.DigestOf("noop"), NeedsNoBranch: true}
}

// Fingerprint implements extension.Fingerprinter.
func (Analyzer) Fingerprint() entity.Digest { return entity.DigestOf("noop") }
