package sim_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

func run(t *testing.T, trace sim.Trace, opts sim.Options) sim.Result {
	t.Helper()
	result, err := sim.Run(t.Context(), trace, opts)
	require.NoError(t, err)
	return result
}

// burst returns changes to the whole repository that take a second to build.
func burst(n int, gap float64) sim.Trace {
	trace := make(sim.Trace, n)
	for i := range trace {
		trace[i] = sim.Change{ID: fmt.Sprint("c", i), At: float64(i) * gap, Duration: 1, Targets: planner.Targets{planner.Everything}}
	}
	return trace
}

func TestFiguresAndLogOfARunWorkedOutByHand(t *testing.T) {
	x := planner.Targets{"x"}
	result := run(t, sim.Trace{
		{ID: "a", At: 0, Duration: 10, Targets: x},
		{ID: "b", At: 1, Duration: 20, Targets: x, BreaksWith: []string{"a"}},
		{ID: "c", At: 2, Duration: 30, Targets: x},
	}, sim.Options{Policy: sim.Chain, Workers: 3})

	var log strings.Builder
	require.NoError(t, result.WriteLog(&log))
	require.Equal(t, strings.Fields(`{"t":0,"event":"start","build":"b1","applied":["a"],"scope":["a"]}
{"t":1,"event":"start","build":"b2","applied":["a","b"],"scope":["b"]}
{"t":2,"event":"start","build":"b3","applied":["a","b","c"],"scope":["c"]}
{"t":10,"event":"end","build":"b1","outcome":"passed"}
{"t":10,"event":"land","changes":["a"]}
{"t":21,"event":"end","build":"b2","outcome":"failed"}
{"t":21,"event":"end","build":"b3","outcome":"cancelled"}
{"t":21,"event":"start","build":"b4","applied":["b"],"scope":["b"]}
{"t":21,"event":"start","build":"b5","applied":["c"],"scope":["c"]}
{"t":41,"event":"end","build":"b4","outcome":"failed"}
{"t":41,"event":"reject","changes":["b"]}
{"t":51,"event":"end","build":"b5","outcome":"passed"}
{"t":51,"event":"land","changes":["c"]}
`), strings.Fields(log.String()))
	require.InDeltaSlice(t,
		[]float64{(10 + 49) / 40.0, 10 / 20.0, 49 / 20.0, (10 + 20 + 19 + 20 + 30) / 60.0},
		[]float64{result.Wait, result.P50, result.P95, result.Cost}, 1e-9)
	require.Equal(t, []int{5, 2, 1, 0}, []int{result.Builds, result.Landed, result.Rejected, result.Wronged})
}

func TestWhenNearlyEveryBuildFlakesTheRunEndsAndCountsTheWronged(t *testing.T) {
	for _, policy := range sim.Policies() {
		result := run(t, burst(20, 0), sim.Options{Policy: policy, Workers: 2, Flake: 0.9})
		require.Positive(t, result.Wronged, policy)
		require.Equal(t, result.Rejected, result.Wronged, policy)
	}
	_, err := sim.Run(t.Context(), burst(1, 0), sim.Options{Policy: sim.Planner, Workers: 1, Flake: 1})
	require.ErrorContains(t, err, "below 1", "no control could ever pass")
}

func TestAControlTakesTheMedianDuration(t *testing.T) {
	trace := burst(3, 100)
	trace[0].Duration, trace[1].Duration, trace[2].Duration, trace[2].Broken = 2, 5, 20, true
	result := run(t, trace, sim.Options{Policy: sim.Planner, Workers: 1})

	var log strings.Builder
	require.NoError(t, result.WriteLog(&log))
	require.Contains(t, log.String(), `{"t":240,"event":"start","build":"b5","applied":[],"scope":[]}
{"t":245,"event":"end","build":"b5","outcome":"passed"}
{"t":245,"event":"start","build":"b6","applied":["c2"],"scope":["c2"]}`)
	require.Equal(t, 1, result.Rejected)
}

func TestFlakyBuildsRarelyWrongAGoodChange(t *testing.T) {
	kind := sim.Kinds()[0]
	kind.Changes = 500
	opts := sim.Options{Policy: sim.Planner, Workers: kind.Workers, Flake: 0.2, Seed: 1}
	require.LessOrEqual(t, run(t, kind.Generate(1), opts).Wronged, 2)
	opts.Policy = sim.Chain // which retries once
	require.Greater(t, run(t, kind.Generate(1), opts).Wronged, 10)
}

func TestFourGoodChangesLandInOneBuildTime(t *testing.T) {
	for _, gap := range []float64{0, 0.03} {
		result := run(t, burst(4, gap), sim.Options{Policy: sim.Planner, Workers: 4})
		require.InDelta(t, 1, result.P95, 1e-9)
		require.Equal(t, 4, result.Builds)
	}
}

func TestAQuickPassDoesNotLandTheSlowChangeBeneathIt(t *testing.T) {
	x := planner.Targets{"x"}
	trace := sim.Trace{
		{ID: "slow", Duration: 3600, Estimate: 3600, Targets: x},
		{ID: "quick", At: 1, Duration: 60, Estimate: 60, Targets: x},
	}
	for _, policy := range sim.Policies() {
		result := run(t, trace, sim.Options{Policy: policy, Workers: 2})
		require.GreaterOrEqual(t, result.Wait, 1.0, policy)
		audit(t, trace, 2, result.Log)
	}
}

// audit replays a log and checks it against the terms of the simulation.
func audit(t *testing.T, trace sim.Trace, workers int, log []sim.Event) {
	changes := map[string]sim.Change{}
	for _, c := range trace {
		changes[c.ID] = c
	}
	var trunk []string
	fingerprint := func(target planner.Target, applied []string) string {
		others := func(id string) bool { return !changes[id].Targets.Covers(target) }
		return fmt.Sprint(target, slices.DeleteFunc(slices.Concat(trunk, applied), others))
	}
	verifies, scopes := map[string][]string{}, map[string][]string{}
	evidence, paid := map[string]bool{}, map[string]bool{}
	for _, e := range log {
		switch e.Event {
		case sim.Start:
			scopes[e.Build] = e.Scope
			for _, id := range e.Scope {
				for _, target := range changes[id].Targets {
					verifies[e.Build] = append(verifies[e.Build], fingerprint(target, e.Applied))
				}
			}
			require.LessOrEqual(t, len(verifies), workers)
			require.False(t, slices.ContainsFunc(e.Applied, func(id string) bool { return changes[id].At > e.T }), "%v", e)
		case sim.End:
			for _, f := range verifies[e.Build] {
				evidence[f] = evidence[f] || e.Outcome == planner.Passed
			}
			for _, id := range scopes[e.Build] {
				paid[id] = paid[id] || e.Outcome != sim.Cancelled
			}
			delete(verifies, e.Build)
		case sim.Land:
			for _, id := range e.Changes {
				require.False(t, changes[id].Broken, id)
				require.True(t, paid[id], "%s lands before a build of its own has run to its end", id)
				for _, target := range changes[id].Targets {
					require.True(t, evidence[fingerprint(target, e.Changes)], "%s lands without evidence for %s", id, target)
				}
			}
			trunk = append(trunk, e.Changes...)
		}
	}
	require.Empty(t, verifies, "builds are left running")
}

func TestEveryPolicyKeepsTheRule(t *testing.T) {
	kind := sim.Kinds()[4]
	kind.Changes, kind.Workers, kind.Targets, kind.Clashing = 50, 12, 30, 0.1
	trace := kind.Generate(1)
	for _, policy := range sim.Policies() {
		result := run(t, trace, sim.Options{Policy: policy, Workers: kind.Workers, Flake: 0.05, Seed: 1})
		audit(t, trace, kind.Workers, result.Log)
		require.Equal(t, len(trace), result.Landed+result.Rejected)
	}
}

func TestThePlannerBeatsAChainOnABusyDay(t *testing.T) {
	kind := sim.Kinds()[2]
	kind.Changes = 150
	opts := sim.Options{Policy: sim.Planner, Workers: kind.Workers, Flake: 0.02, Seed: 1}
	ours := run(t, kind.Generate(1), opts)
	opts.Policy = sim.Chain
	theirs := run(t, kind.Generate(1), opts)
	require.Less(t, ours.Wait, theirs.Wait/2)
	require.Less(t, ours.Cost, theirs.Cost)
}

func TestASeedFixesTheRun(t *testing.T) {
	kind := sim.Kinds()[3]
	kind.Changes, kind.Targets = 40, 6
	trace := kind.Generate(1)
	trace[20].Targets = planner.Targets{planner.Everything}
	for _, policy := range sim.Policies() {
		opts := sim.Options{Policy: policy, Workers: 6, Flake: 0.2, Seed: 1}
		first := run(t, trace, opts)
		require.Equal(t, first, run(t, trace, opts), policy)
		opts.Seed++
		require.NotEqual(t, first.Log, run(t, trace, opts).Log, policy)
	}
}

func TestRunStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := sim.Run(ctx, burst(9, 1), sim.Options{Policy: sim.Planner, Workers: 1, Progress: func(float64) { cancel() }})
	require.ErrorIs(t, err, context.Canceled)
}
