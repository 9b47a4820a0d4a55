package planner_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A rewiring edits a target, and may give it a dependency.
type rewiring struct{ target, needs planner.Target }

// A shiftingRepo is a repository whose changes add dependencies.
type shiftingRepo map[planner.ChangeID]rewiring

func (r shiftingRepo) needs(tree []planner.ChangeID, t planner.Target) map[planner.Target]bool {
	needed := map[planner.Target]bool{t: true}
	for range tree {
		for _, id := range tree {
			if c := r[id]; needed[c.target] && c.needs != "" {
				needed[c.needs] = true
			}
		}
	}
	return needed
}

// content is what a build of t really reads.
func (r shiftingRepo) content(tree []planner.ChangeID, t planner.Target) string {
	needed := r.needs(tree, t)
	return fmt.Sprint(t, slices.DeleteFunc(slices.Sorted(slices.Values(tree)), func(id planner.ChangeID) bool { return !needed[r[id].target] }))
}

// playRewirings returns the first content that lands unbuilt in a random run. Each
// change is analyzed once, on the trunk of its day.
func playRewirings(t *testing.T, seed uint64, linked bool) (unbuilt string) {
	var (
		pick    = dice(seed)
		all     = planner.Targets{"a", "b", "c", "d", "e", "f", "g"}
		in      = planner.Input{Config: planner.Config{Workers: 1 + pick(6), MaxBatch: 1 + pick(4), TrustTrunk: true}}
		repo    = shiftingRepo{}
		state   planner.State
		trunk   []planner.ChangeID
		running = map[planner.BuildID][]string{}
		built   = map[string]bool{}
	)
	for _, target := range all {
		built[repo.content(nil, target)] = true
	}
	const changes = 12
	for round := 0; len(repo) < changes || len(state.Changes) > 0; round++ {
		require.Less(t, round, 1000, "seed %d: the queue does not come to rest", seed)
		switch n := pick(8); {
		case n < 3 && len(repo) < changes:
			c, edit := planner.Change{ID: planner.ChangeID(len(repo) + 1), Priority: pick(2), Arrived: in.Now}, rewiring{target: all[pick(len(all))]}
			c.Targets = slices.DeleteFunc(slices.Clone(all), func(t planner.Target) bool { return !repo.needs(trunk, t)[edit.target] })
			if pick(3) == 0 {
				edit.needs = all[pick(len(all))]
			}
			if linked && edit.needs != "" {
				c.Link = planner.Link{On: planner.Targets{edit.needs}, By: c.Targets}
			}
			repo[c.ID] = edit
			state.Apply(planner.Event{Admitted: &planner.Admission{Change: c}})
		case n < 6 && len(running) > 0:
			id := slices.Sorted(maps.Keys(running))[pick(len(running))]
			for _, content := range running[id] {
				built[content] = true
			}
			delete(running, id)
			state.Apply(planner.Event{Finished: &planner.Result{Build: id, Outcome: planner.Passed}})
		case len(state.Landing) > 0:
			for _, set := range state.Landing {
				trunk = append(trunk, set.Changes...)
				for _, target := range all {
					if content := repo.content(trunk, target); !built[content] {
						return content
					}
				}
			}
			state.Apply(planner.Event{Trunk: planner.Landed})
		}
		in.Now = in.Now.Add(time.Minute)
		d, err := state.Plan(policy.Policy{}, in)
		require.NoError(t, err)
		for _, id := range d.Stop {
			delete(running, id)
		}
		for _, b := range d.Start {
			for _, target := range b.Verifies {
				running[b.ID] = append(running[b.ID], repo.content(slices.Concat(trunk, b.Applied), target))
			}
		}
	}
	return ""
}

func TestLinksKeepUnbuiltContentOffTrunk(t *testing.T) {
	const seeds = 100
	brokenWithout := 0
	for seed := range uint64(seeds) {
		require.Empty(t, playRewirings(t, seed, true), "seed %d", seed)
		if playRewirings(t, seed, false) != "" {
			brokenWithout++
		}
	}
	require.Greater(t, brokenWithout, seeds/10, "the runs are too tame to need links")
}

func TestALinkDoesNotRestartABuildThatCameBeforeIt(t *testing.T) {
	var state planner.State
	in := planner.Input{Config: planner.Config{Workers: 4, MaxBatch: 1, TrustTrunk: true}}
	plan := func(e planner.Event) planner.Decision {
		state.Apply(e)
		d, err := state.Plan(policy.Policy{}, in)
		require.NoError(t, err)
		return d
	}
	x, y := planner.Targets{"x"}, planner.Targets{"y"}
	first := plan(planner.Event{Admitted: &planner.Admission{Change: planner.Change{ID: 1, Targets: y}}}).Start[0]
	d := plan(planner.Event{Admitted: &planner.Admission{Change: planner.Change{ID: 2, Targets: x, Link: planner.Link{On: y, By: x}}}})
	require.Equal(t, planner.Targets{"x", "y"}, state.Change(1).Targets)
	require.Empty(t, d.Stop)

	d = plan(planner.Event{Finished: &planner.Result{Build: first.ID, Outcome: planner.Passed}})
	require.Equal(t, []planner.ChangeID{1}, planner.Flatten(d.Land))
}
