package policy_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

// BenchmarkPlan times one pass over a backlog. The first pass hands out every
// worker. A later one follows the results of the oldest tenth of the builds, in
// a queue that already has failures and evidence behind it.
func BenchmarkPlan(b *testing.B) {
	for _, kind := range sim.Kinds() {
		if kind.Name != "busy-rich" && kind.Name != "monorepo" {
			continue
		}
		for _, kind.Changes = range []int{1000, 10000} {
			for _, pass := range []struct {
				name   string
				rounds int
			}{{"first", 0}, {"later", 6}} {
				b.Run(fmt.Sprintf("%s/%d/%s", kind.Name, kind.Changes, pass.name), func(b *testing.B) {
					timePass(b, kind, pass.rounds)
				})
			}
		}
	}
}

func timePass(b *testing.B, kind sim.Kind, rounds int) {
	in := planner.Input{Config: planner.Config{Workers: kind.Workers, Retries: 1, MaxBatch: 16, TrustTrunk: true}}
	trace := kind.Generate(1)
	var state planner.State
	for i, c := range trace {
		state.Apply(planner.Event{Admitted: &planner.Admission{Change: planner.Change{
			ID: planner.ChangeID(i + 1), Targets: c.Targets, Score: c.Score, Estimate: time.Duration(c.Estimate) * time.Second,
		}}})
	}
	for range rounds {
		_, err := state.Plan(policy.Policy{}, in)
		require.NoError(b, err)
		state.Apply(planner.Event{Trunk: planner.Landed})
		in.Now = in.Now.Add(2 * time.Minute)
		var results []planner.Result
		for _, build := range state.Builds {
			result := planner.Result{Build: build.ID, Outcome: planner.Passed}
			for _, id := range state.Tested(&build) {
				if trace[id-1].Broken {
					result.Outcome = planner.Failed
				}
			}
			if build.Outcome == planner.Running && len(results) < kind.Workers/10 {
				results = append(results, result)
			}
		}
		for _, result := range results {
			state.Apply(planner.Event{Finished: &result})
		}
	}
	saved, err := json.Marshal(&state)
	require.NoError(b, err)
	for b.Loop() {
		b.StopTimer()
		var fresh planner.State
		require.NoError(b, json.Unmarshal(saved, &fresh))
		b.StartTimer()
		d, err := fresh.Plan(policy.Policy{}, in)
		require.NoError(b, err)
		require.NotEmpty(b, d.Start)
	}
}
