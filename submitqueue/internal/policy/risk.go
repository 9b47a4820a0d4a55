package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// rounds is how many rounds of belief propagation estimateRisks runs.
const rounds = 4

// A failure is a [planner.Failure] with the working values of belief propagation.
type failure struct {
	planner.Failure
	suspects []*change
	// factors are what the failure multiplies the odds of each suspect by.
	factors []float64
	// flakeChance is the chance that none of the suspects is bad.
	flakeChance float64
}

// estimateRisks gives each change its risk. The model is that a build fails if any
// change in it is bad, and otherwise at the flake rate (a noisy OR). Belief
// propagation shares each failure among its suspects. For example, if A+B has failed
// and so has A alone, A explains both failures and the risk of B hardly rises.
func (q *queue) estimateRisks() {
	for _, c := range q.changes {
		c.risk = q.prior(c)
	}
	odds := map[*change]float64{}
	for _, c := range q.state.Unexplained {
		k := &failure{Failure: c, suspects: q.lookUp(c.Suspects), factors: slices.Repeat([]float64{1}, len(c.Suspects))}
		for _, c := range k.suspects {
			c.failures, odds[c] = append(c.failures, k), c.risk/(1-c.risk)
		}
		q.failures = append(q.failures, k)
	}
	flake := q.state.History.FlakeRate()
	for range rounds {
		for _, k := range q.failures {
			k.propagate(odds, flake)
		}
	}
	for c, o := range odds {
		c.risk = o / (1 + o)
	}
}

// prior returns the risk of c before any failure is counted.
func (q *queue) prior(c *change) float64 {
	if c.HasPassed {
		return riskAfterPass
	}
	return min(max(q.state.History.Risk(c.Score), minRisk), 1-minRisk)
}

// propagate recomputes what this failure contributes to the odds that each of its
// suspects is bad, given what the other failures say of them.
func (k *failure) propagate(odds map[*change]float64, flake float64) {
	const certain = 1e9 // keeps the odds finite however many failures there are
	allGood := 1.0
	for i, c := range k.suspects {
		odds[c] /= k.factors[i]
		allGood /= 1 + odds[c]
	}
	k.flakeChance = allGood * flake / (1 - allGood*(1-flake))
	for i, c := range k.suspects {
		othersGood := min(allGood*(1+odds[c]), 1)
		k.factors[i] = min(1/(1-othersGood*(1-flake)), certain/odds[c])
		odds[c] *= k.factors[i]
	}
}

// chanceAllGood returns the chance that all of these changes are good. Risks are taken
// as independent, except that a set which holds every suspect of a failure is good
// only if that failure was a flake.
func chanceAllGood(changes []*change) float64 {
	independent, bound := 1.0, 1.0
	for _, c := range changes {
		independent *= 1 - c.risk
		for _, k := range c.failures {
			if k.suspects[0] == c && k.flakeChance < bound &&
				every(k.suspects, func(s *change) bool { return slices.Contains(changes, s) }) {
				bound = k.flakeChance
			}
		}
	}
	return min(independent, bound)
}
