package baseline

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// BestFirst builds one change at a time on top of a guess at which of the
// conflicting changes ahead will land. The workers go to the guesses that are
// most likely to be right, so it hedges when it has workers to spare.
type BestFirst struct{ inOrder }

const (
	// unscored stands in for a missing score.
	unscored = 0.9
	// afterPass is the score of a change that has passed under some guess.
	afterPass = 0.99
	// negligible is the chance of being needed below which no build starts.
	negligible = 0.01
	// The flake rate starts as if there had been priorFlakes in priorBuilds.
	priorFlakes, priorBuilds = 1, 50
)

// A changeToBuild is a change to build, with the conflicting changes ahead of it, each of
// which may land or not.
type changeToBuild struct {
	change planner.ChangeID
	ahead  []planner.ChangeID
	// byUncertainty is ahead with the least certain first.
	byUncertainty []planner.ChangeID
}

// A guess says which of the changes ahead will land. It takes the likelier outcome for
// each, except for those in flips.
type guess struct {
	*changeToBuild
	flips  []int // indexes into byUncertainty, ascending
	chance float64
}

// landingChances holds each change's chance of landing.
type landingChances map[planner.ChangeID]float64

// Schedule implements [planner.Policy].
func (BestFirst) Schedule(s *planner.State, in planner.Input) planner.Schedule {
	b := newScheduler(s, in.Config)
	chances, all := landingChances{}, lanes{}
	var open guesses
	for _, c := range s.Changes {
		f := &changeToBuild{change: c.ID, ahead: all.conflicting(c.Targets)}
		all.add(c)
		chances[c.ID] = chances.forecast(s, f, b.builds[c.ID])
		likeliest := guess{changeToBuild: f, chance: 1}
		for _, id := range f.ahead {
			likeliest.chance *= max(chances[id], 1-chances[id])
		}
		open = append(open, likeliest)
	}
	heap.Init(&open)
	for len(open) > 0 && b.free > 0 && open[0].chance >= negligible {
		g := open[0]
		heap.Pop(&open)
		b.want(chances.base(g), []planner.ChangeID{g.change})
		for _, next := range chances.after(g) {
			heap.Push(&open, next)
		}
	}
	return b.schedule()
}

// forecast returns a change's chance of landing: its score, except under the
// guesses whose builds have ended.
func (f landingChances) forecast(s *planner.State, at *changeToBuild, builds []*planner.Build) float64 {
	score := cmp.Or(s.Change(at.change).Score, unscored)
	flake := (s.History.Flakes + priorFlakes) / (s.History.Flakes + s.History.Passes + priorBuilds)
	if s.Change(at.change).HasPassed {
		score = max(score, afterPass)
	}
	forecast := score
	for _, b := range builds {
		if b.Outcome == planner.Running {
			continue
		}
		right, base := 1.0, b.Applied
		for _, id := range at.ahead {
			if base[0] == id {
				right, base = right*f[id], base[1:]
			} else {
				right *= 1 - f[id]
			}
		}
		if b.Outcome == planner.Passed {
			forecast += right * (1 - score)
		} else {
			forecast += right * (score*flake/(1-score+score*flake) - score)
		}
	}
	return min(max(forecast, 0), 1)
}

// base returns the changes that g expects to land.
func (f landingChances) base(g guess) []planner.ChangeID {
	return slices.DeleteFunc(slices.Clone(g.ahead), func(id planner.ChangeID) bool {
		flipped := slices.ContainsFunc(g.flips, func(i int) bool { return g.byUncertainty[i] == id })
		return (f[id] >= 0.5) == flipped
	})
}

// after returns the guesses that follow g: with one more flip, and with its last
// flip moved on. Neither is likelier than g, and every guess is reached once.
func (f landingChances) after(g guess) []guess {
	odds := func(id planner.ChangeID) float64 { return min(f[id], 1-f[id]) / max(f[id], 1-f[id]) }
	last := -1
	if len(g.flips) == 0 {
		g.byUncertainty = slices.Clone(g.ahead)
		slices.SortStableFunc(g.byUncertainty, func(a, b planner.ChangeID) int { return cmp.Compare(odds(b), odds(a)) })
	} else {
		last = g.flips[len(g.flips)-1]
	}
	if last+1 == len(g.byUncertainty) {
		return nil
	}
	more := guess{g.changeToBuild, append(slices.Clip(g.flips), last+1), g.chance * odds(g.byUncertainty[last+1])}
	if last < 0 {
		return []guess{more}
	}
	moved := slices.Delete(slices.Clone(more.flips), len(g.flips)-1, len(g.flips))
	return []guess{more, {g.changeToBuild, moved, more.chance / odds(g.byUncertainty[last])}}
}

// guesses is a heap with the likeliest, and then the oldest, on top.
type guesses []guess

func (h guesses) Len() int      { return len(h) }
func (h guesses) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h guesses) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[j].chance, h[i].chance), cmp.Compare(h[i].change, h[j].change)) < 0
}
func (h *guesses) Push(g any) { *h = append(*h, g.(guess)) }
func (h *guesses) Pop() any {
	g := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return g
}
