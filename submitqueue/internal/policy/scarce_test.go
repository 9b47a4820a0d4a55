package policy_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// sift runs forty changes, four of them broken, through two workers on a trunk of
// unknown health, and returns how many builds that started.
func sift(t *testing.T, seed uint64) int {
	rng := rand.New(rand.NewPCG(seed, 0))
	var broken, rejected []planner.ChangeID
	for _, i := range rng.Perm(40)[:4] {
		broken = append(broken, planner.ChangeID(i+1))
	}
	var state planner.State
	in := planner.Input{Now: time.Unix(0, 0), Config: planner.Config{Workers: 2, Retries: planner.AutoRetries, MaxBatch: 16}}
	outcomes := map[planner.BuildID]planner.Outcome{}
	tell := func(e planner.Event) {
		state.Apply(e)
		d, err := state.Plan(policy.Policy{}, in)
		require.NoError(t, err)
		for _, e := range d.Ended {
			rejected = append(rejected, e.Change)
		}
		for _, b := range d.Start {
			outcomes[b.ID] = planner.Passed
			if slices.ContainsFunc(b.Applied, func(id planner.ChangeID) bool { return slices.Contains(broken, id) }) {
				outcomes[b.ID] = planner.Failed
			}
		}
	}
	for id := range planner.ChangeID(40) {
		tell(planner.Event{Admitted: &planner.Admission{Change: planner.Change{ID: id + 1, Arrived: in.Now}}})
	}
	for len(state.Changes) > 0 {
		if len(state.Landing) > 0 {
			tell(planner.Event{Trunk: planner.Landed})
			continue
		}
		running := state.Running()
		require.NotEmpty(t, running, "seed %d: the queue is stuck", seed)
		// Mostly the older build ends first.
		id := running[rng.IntN(5)/4%len(running)]
		in.Now = in.Now.Add(time.Second / 2)
		tell(planner.Event{Finished: &planner.Result{Build: id, Outcome: outcomes[id]}})
	}
	require.ElementsMatch(t, broken, rejected, "seed %d", seed)
	return int(state.LastBuild)
}

func TestFortyChangesTakeFewerThanFortyBuilds(t *testing.T) {
	for seed := range uint64(50) {
		require.Less(t, sift(t, seed), 40, "seed %d", seed)
	}
}
