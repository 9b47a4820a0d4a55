// Package fake has an in-memory implementation of each seam, for tests that want no git, CI or
// forge. Package inmemory has the storage, the message queue and the gate.
//
// Each passes the same suite in package seamtest as the real thing, and is safe
// for concurrent use.
package fake

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A BuildRunner passes every build, until it is told otherwise.
type BuildRunner struct {
	mu     sync.Mutex
	decide func(context.Context, buildrunner.Spec) (passed bool)
	builds []buildrunner.Spec
}

// NewBuildRunner returns a runner that has run nothing.
func NewBuildRunner() *BuildRunner { return &BuildRunner{} }

// Decide sets the function that says whether each later build passes. The function may
// block until ctx ends.
func (r *BuildRunner) Decide(passes func(ctx context.Context, spec buildrunner.Spec) bool) *BuildRunner {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decide = passes
	return r
}

// Builds returns every build that has started, oldest first.
func (r *BuildRunner) Builds() []buildrunner.Spec {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.builds)
}

// Run implements [buildrunner.BuildRunner].
func (r *BuildRunner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	r.mu.Lock()
	r.builds = append(r.builds, spec)
	decide := r.decide
	r.mu.Unlock()

	fmt.Fprintln(log, "pretending to build", spec.Commit.Short())
	switch passed := decide == nil || decide(ctx, spec); {
	case ctx.Err() != nil:
		return buildrunner.Result{}, context.Cause(ctx)
	case passed:
		return buildrunner.Result{Passed: true}, nil
	default:
		return buildrunner.Result{Summary: "the test failed it"}, nil
	}
}

// An Analyzer maps the name of a change to its targets. A request with a change
// that is not in it affects everything.
type Analyzer map[string][]planner.Target

// Analyze implements conflict.Analyzer.
func (a Analyzer) Analyze(_ context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	var targets []planner.Target
	for _, c := range diff.Changes {
		if len(a[c.Name]) == 0 {
			return nil, nil
		}
		targets = append(targets, a[c.Name]...)
	}
	return planner.NewTargets(targets...), nil
}

// A Scorer maps the name of a request's last change to its forecast.
type Scorer map[string]scorer.Forecast

// Score implements [scorer.Scorer].
func (s Scorer) Score(_ context.Context, r scorer.Request) (forecast scorer.Forecast, _ error) {
	for _, c := range r.Changes {
		forecast = s[c.Name]
	}
	return forecast, nil
}

// A Validator objects to the changes that it is told to.
type Validator struct {
	mu      sync.Mutex
	reasons map[string]string
}

// NewValidator returns a validator with no objection.
func NewValidator() *Validator { return &Validator{reasons: map[string]string{}} }

// Object makes the validator object to the change of that name from now on.
func (v *Validator) Object(change, reason string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reasons[change] = reason
}

// Validate implements [validator.Validator].
func (v *Validator) Validate(_ context.Context, check validator.Check) ([]validator.Objection, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return check.Objections(func(c entity.Change) (string, error) { return v.reasons[c.Name], nil })
}

// A Hook is a channel of the events that it is given.
type Hook chan hook.Event

// NewHook returns a hook with room for a thousand unread events.
func NewHook() Hook { return make(Hook, 1000) }

// Deliver implements [hook.Hook].
func (h Hook) Deliver(ctx context.Context, e hook.Event) error {
	select {
	case h <- e:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (*BuildRunner) Capabilities() buildrunner.Capabilities {
	return buildrunner.Capabilities{Fingerprint: entity.DigestOf("fake")}
}

// Fingerprint implements extension.Fingerprinter.
func (a Analyzer) Fingerprint() entity.Digest {
	return entity.DigestOf("fake", fmt.Sprintf("%q", map[string][]planner.Target(a)))
}
