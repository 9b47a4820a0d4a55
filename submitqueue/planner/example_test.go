package planner_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// Three changes arrive together, and change 2 is broken. The production policy
// builds all three at once, each on top of those ahead of it. Once change 1 has
// landed, build 2 counts as a failure of change 2 alone, and change 3 is built again
// without it. That build passes, so it is the control, and one retry of change 2 then settles it.
func Example() {
	runQueue(policy.Policy{})
	// Output:
	// start build 1 of trunk + [1]
	// start build 2 of trunk + [1 2]
	// start build 3 of trunk + [1 2 3]
	//   build 1 passed
	// land [1] on the evidence of build [1]
	//   build 2 failed
	// stop build 3
	// start build 4 of trunk + [3]
	//   build 4 passed
	// start build 5 of trunk + [3 2]
	// land [3] on the evidence of build [4]
	//   build 5 failed
	// reject change 2 because of build 5
}

// oneAtATime is a minimal policy. It builds the first change in the queue, and lands
// it as soon as the rule allows.
type oneAtATime struct{}

func (oneAtATime) Land(s *planner.State, in planner.Input) []planner.ChangeID {
	if len(s.Changes) == 0 {
		return nil
	}
	first := []planner.ChangeID{s.Changes[0].ID}
	if _, err := s.MayLand(in.Config, first); err != nil {
		return nil
	}
	return first
}

func (oneAtATime) Schedule(s *planner.State, _ planner.Input) planner.Schedule {
	if len(s.Changes) == 0 || len(s.Running()) > 0 {
		return planner.Schedule{}
	}
	return planner.Schedule{Start: []planner.Proposal{{Applied: []planner.ChangeID{s.Changes[0].ID}, Scope: 1}}}
}

// Under another policy the same changes land and the same one is rejected. Only the
// builds differ. This policy knows nothing of controls, so the rule starts one, and two
// of the retries come too early to count as the last.
func ExamplePolicy() {
	runQueue(oneAtATime{})
	// Output:
	// start build 1 of trunk + [1]
	//   build 1 passed
	// start build 2 of trunk + [1 2]
	// land [1] on the evidence of build [1]
	//   build 2 failed
	// start build 3 of trunk + [2]
	//   build 3 failed
	// start build 4 of trunk + []
	// start build 5 of trunk + [2]
	//   build 4 passed
	//   build 5 failed
	// start build 6 of trunk + [2]
	//   build 6 failed
	// reject change 2 because of build 6
	// start build 7 of trunk + [3]
	//   build 7 passed
	// land [3] on the evidence of build [7]
}

// runQueue plays the planner's caller for three changes, and prints each decision.
// Pushes succeed at once, and builds end one by one, oldest first.
func runQueue(p planner.Policy) {
	const broken planner.ChangeID = 2
	in := planner.Input{Config: planner.Config{Workers: 3, Retries: 1, MaxBatch: 8}}
	var state planner.State
	for id := range planner.ChangeID(3) {
		state.Apply(planner.Event{Admitted: &planner.Admission{Change: planner.Change{ID: id + 1}}})
	}

	var running []planner.Build
	for len(state.Changes) > 0 {
		decision, err := state.Plan(p, in)
		if err != nil {
			log.Fatal(err)
		}
		for _, ending := range decision.Ended {
			fmt.Printf("reject change %d because of build %d\n", ending.Change, ending.Build)
		}
		for _, id := range decision.Stop {
			fmt.Printf("stop build %d\n", id)
			running = slices.DeleteFunc(running, func(b planner.Build) bool { return b.ID == id })
		}
		for _, b := range decision.Start {
			fmt.Printf("start build %d of trunk + %v\n", b.ID, b.Applied)
			running = append(running, b)
		}
		for _, set := range decision.Land {
			fmt.Printf("land %v on the evidence of build %v\n", set.Changes, set.Evidence)
		}

		if len(decision.Land) > 0 {
			state.Apply(planner.Event{Trunk: planner.Landed})
		} else if len(running) > 0 {
			result := planner.Result{Build: running[0].ID, Outcome: planner.Passed}
			if slices.Contains(running[0].Applied, broken) {
				result.Outcome = planner.Failed
			}
			running = running[1:]
			fmt.Printf("  build %d %s\n", result.Build, result.Outcome)
			state.Apply(planner.Event{Finished: &result})
		}
	}
}
