package policy

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// rounds of belief propagation.
const rounds = 4

// A clue is a failure and the changes that may have caused it.
type clue struct {
	planner.Clue
	suspects []*change
	// factors are what the clue multiplies the odds of each suspect by.
	factors []float64
	// fluke is the chance that none of the suspects is bad.
	fluke float64
}

// weigh gives each change its risk. A build fails if any change in it is bad, or
// else at the flake rate, and belief propagation on that noisy OR shares each
// failure among its suspects: one that looks guilty elsewhere excuses the rest.
func (q *queue) weigh() {
	for _, c := range q.changes {
		c.risk = c.prior()
	}
	odds := map[*change]float64{}
	for _, c := range q.state.Clues {
		k := &clue{Clue: c, suspects: q.lookUp(c.Suspects), factors: slices.Repeat([]float64{1}, len(c.Suspects))}
		for _, c := range k.suspects {
			c.clues, odds[c] = append(c.clues, k), c.risk/(1-c.risk)
		}
		q.clues = append(q.clues, k)
	}
	flake := q.state.History.FlakeRate()
	for range rounds {
		for _, k := range q.clues {
			k.propagate(odds, flake)
		}
	}
	for c, o := range odds {
		c.risk = o / (1 + o)
	}
}

func (c *change) prior() float64 {
	switch {
	case c.Cleared:
		return clashRisk
	case c.Score > 0:
		return min(max(1-c.Score, leastRisk), 1-leastRisk)
	default:
		return 1 - defaultScore
	}
}

// propagate replaces the clue's share in the odds of its suspects.
func (k *clue) propagate(odds map[*change]float64, flake float64) {
	const certain = 1e9 // keeps the odds finite however many clues there are
	allGood := 1.0
	for i, c := range k.suspects {
		odds[c] /= k.factors[i]
		allGood /= 1 + odds[c]
	}
	k.fluke = allGood * flake / (1 - allGood*(1-flake))
	for i, c := range k.suspects {
		othersGood := min(allGood*(1+odds[c]), 1)
		k.factors[i] = min(1/(1-othersGood*(1-flake)), certain/odds[c])
		odds[c] *= k.factors[i]
	}
}

// chance returns the chance that all of these changes are good. Risks are taken
// as independent, except that a set which holds every suspect of a failure is
// good only if that failure was a fluke.
func chance(changes []*change) float64 {
	independent, bound := 1.0, 1.0
	for _, c := range changes {
		independent *= 1 - c.risk
		for _, k := range c.clues {
			if k.suspects[0] == c && k.fluke < bound &&
				every(k.suspects, func(s *change) bool { return slices.Contains(changes, s) }) {
				bound = k.fluke
			}
		}
	}
	return min(independent, bound)
}
