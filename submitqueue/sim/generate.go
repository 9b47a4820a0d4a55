package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Kind describes a family of synthetic traces.
type Kind struct {
	Name string
	// Workers is the size of CI that the kind is meant to be run with.
	Workers int
	Changes int
	// PerHour is the rate of Poisson arrivals, for eight hours a day.
	PerHour float64
	// Durations are log-normal, with this median in seconds and this sigma.
	Median, Spread float64
	// Broken is the share of changes that fail by themselves, and Clashing the
	// share that fail with the last change that they conflict with.
	Broken, Clashing float64
	// Targets is how many the repository has.
	Targets int
}

// Kinds returns the five standard workloads.
func Kinds() []Kind {
	return []Kind{
		{"team", 6, 1500, 10, 1200, 0.15, 0.05, 0.01, 1},
		{"busy", 10, 1500, 30, 1200, 0.15, 0.05, 0.01, 1},
		{"busy-rich", 60, 1500, 40, 1200, 0.15, 0.10, 0.01, 1},
		{"monorepo", 300, 1200, 300, 1500, 0.6, 0.08, 0.02, 400},
		{"monorepo-scarce", 120, 1200, 300, 1500, 0.6, 0.08, 0.02, 400},
	}
}

// Generate makes a trace of this kind. A seed always gives the same one.
func (k Kind) Generate(seed uint64) Trace {
	const workday, day = 8 * 3600, 24 * 3600
	rng := rand.New(rand.NewPCG(seed, 1))
	trace := make(Trace, k.Changes)
	var worked float64
	for i := range trace {
		worked += rng.ExpFloat64() * 3600 / k.PerHour
		c := invent(rng, k.Median, k.Spread, k.Broken)
		c.ID, c.Targets = fmt.Sprintf("c%d", i), k.drawTargets(rng)
		c.At = math.Round(math.Floor(worked/workday)*day + math.Mod(worked, workday))
		if rng.Float64() < k.Clashing {
			for _, earlier := range slices.Backward(trace[:i]) {
				if earlier.Targets.Overlaps(c.Targets) {
					c.BreaksWith = []string{earlier.ID}
					break
				}
			}
		}
		trace[i] = c
	}
	return trace
}

// invent draws a change's duration and whether it is broken, with an estimate
// that is off by about a fifth and a score that is calibrated.
func invent(rng *rand.Rand, median, spread, broken float64) Change {
	duration := median * math.Exp(spread*rng.NormFloat64())
	risk := min(broken*math.Exp(rng.NormFloat64()-0.5), 0.9)
	return Change{
		Duration: math.Ceil(duration),
		Estimate: math.Ceil(duration * math.Exp(0.2*rng.NormFloat64())),
		Score:    math.Round((1-risk)*1000) / 1000,
		Broken:   rng.Float64() < risk,
	}
}

// drawTargets picks a geometric number of targets, target n with a weight of
// about 1/(n+5): a few change often, and most rarely.
func (k Kind) drawTargets(rng *rand.Rand) planner.Targets {
	const offset, another = 4.5, 0.46
	var targets []planner.Target
	for len(targets) == 0 || rng.Float64() < another {
		n := offset*math.Pow(float64(k.Targets)/offset+1, rng.Float64()) - offset
		targets = append(targets, planner.Target(fmt.Sprintf("t%d", int(n))))
	}
	return planner.NewTargets(targets...)
}
