package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sim/internal/baseline"
)

// A Policy names a way to run the queue.
type Policy string

// The production policy and the baselines.
const (
	Planner   Policy = "planner"
	Serial    Policy = "serial"
	Chain     Policy = "chain"
	Batch     Policy = "batch"
	BestFirst Policy = "bestfirst"
)

// Policies returns every policy, the production one first.
func Policies() []Policy { return []Policy{Planner, Serial, Chain, Batch, BestFirst} }

// variants returns the planner policies to run for p. A baseline with a setting is run
// with each value, and the best result counts, since a team would tune it.
func (p Policy) variants() []planner.Policy {
	switch p {
	case Planner:
		return []planner.Policy{policy.Policy{}}
	case Serial:
		return []planner.Policy{baseline.Chain{Batch: 1, Serial: true}}
	case Chain:
		return []planner.Policy{baseline.Chain{Batch: 1}}
	case Batch:
		return []planner.Policy{baseline.Chain{Batch: 2}, baseline.Chain{Batch: 4}, baseline.Chain{Batch: 8}}
	case BestFirst:
		return []planner.Policy{baseline.BestFirst{}}
	}
	return nil
}

const mostWorkers = 1_000_000

// Options set up a run.
type Options struct {
	Policy  Policy
	Workers int
	// Flake is the chance that a build of good changes fails.
	Flake float64
	Seed  uint64
	// Progress, if set, is called with the share of the run that is done.
	Progress func(done float64)
}

// Validate reports what is wrong with the options.
func (o Options) Validate() error {
	switch {
	case !slices.Contains(Policies(), o.Policy):
		return fmt.Errorf("there is no policy %q; choose from %v", o.Policy, Policies())
	case o.Workers < 1 || o.Workers > mostWorkers:
		return fmt.Errorf("workers must be from 1 to %d, not %d", mostWorkers, o.Workers)
	case !(o.Flake >= 0 && o.Flake < 1):
		return fmt.Errorf("flake must be a chance from 0 to below 1, not %v", o.Flake)
	}
	return nil
}

// Run replays a trace. The same trace and options always give the same result.
func Run(ctx context.Context, trace Trace, opts Options) (Result, error) {
	if err := opts.Validate(); err != nil {
		return Result{}, err
	}
	if len(trace) == 0 {
		return Result{}, errors.New("the trace has no changes")
	}
	var best Result
	variants := opts.Policy.variants()
	for i, variant := range variants {
		w := newWorld(trace, opts, variant)
		for w.ended() < len(trace) {
			if err := errors.Join(ctx.Err(), w.advance()); err != nil {
				return Result{}, fmt.Errorf("policy %s: %w", opts.Policy, err)
			}
			if opts.Progress != nil {
				opts.Progress(float64(i*len(trace)+w.ended()) / float64(len(variants)*len(trace)))
			}
		}
		if result := w.finalResult(); i == 0 || result.Wait < best.Wait {
			best = result
		}
	}
	return best, nil
}
