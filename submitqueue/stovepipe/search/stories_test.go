package search_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

// after returns a state in which these commits follow a green one.
func after(config search.Config, commits ...search.Commit) *search.State {
	s := &search.State{}
	s.Follow("", []search.Commit{{ID: "base"}}, false)
	s.Finish(s.Plan(config).Start[0].Number, search.Passed)
	s.Plan(config)
	s.Follow("base", commits, false)
	return s
}

// run ends builds until there are none, and returns the commits to be reverted. A
// commit passes once it has used up its outcomes.
func run(s *search.State, config search.Config, outcomes map[entity.SHA][]search.Outcome) (reverts []entity.SHA) {
	for {
		for _, c := range s.Plan(config).Reverts {
			reverts = append(reverts, c.ID)
		}
		if len(s.Running) == 0 {
			return reverts
		}
		b, outcome := s.Running[0], search.Passed
		if left := outcomes[b.Commit]; len(left) > 0 {
			outcome, outcomes[b.Commit] = left[0], left[1:]
		}
		s.Finish(b.Number, outcome)
	}
}

func TestARequestThatMendsItselfIsNotReverted(t *testing.T) {
	config, broken := search.Config{Workers: 1, Retries: 1, AutoRevert: true}, []search.Outcome{search.Failed, search.Failed, search.Failed}
	for flakes := range 2 {
		s := after(config, search.Commit{ID: "r1", Request: 1}, search.Commit{ID: "r2", Request: 1}, search.Commit{ID: "b"})
		assert.Equal(t, []entity.SHA{"b"}, run(s, config, map[entity.SHA][]search.Outcome{"r1": broken, "r2": broken[:flakes], "b": broken}))
	}
}

func TestABlockedSuspectDoesNotHoldUpAFix(t *testing.T) {
	config := search.Config{Workers: 1, Retries: 1}
	s := after(config, search.Commit{ID: "suspect"}, search.Commit{ID: "tip"})
	run(s, config, map[entity.SHA][]search.Outcome{"suspect": {search.Failed, search.Impossible}, "tip": {search.Failed, search.Failed}})
	require.True(t, s.Red)
	s.Follow("tip", []search.Commit{{ID: "fix"}}, false)
	run(s, config, nil)
	assert.EqualValues(t, "fix", s.GreenFor(whole))
}

func TestSteadyCommitsDoNotPutOffARevert(t *testing.T) {
	config := search.Config{Workers: 4, Retries: 2, AutoRevert: true}
	s := after(config)
	var reverts []search.Commit
	for round := range 12 {
		s.Follow(s.Tip(), []search.Commit{{ID: entity.SHA(fmt.Sprint(round))}}, false)
		reverts = append(reverts, s.Plan(config).Reverts...)
		for len(s.Running) > 0 {
			b := s.Running[0]
			s.Finish(b.Number, map[bool]search.Outcome{true: search.Passed, false: search.Failed}[b.Commit == "base"])
		}
	}
	assert.True(t, s.Red)
	require.Len(t, reverts, 1)
	assert.EqualValues(t, "0", reverts[0].ID)
}

func TestAfterAnOutageTheTipIsBuiltAgain(t *testing.T) {
	config := search.Config{Workers: 1, Retries: 1, AutoRevert: true}
	s := after(config, search.Commit{ID: "a"}, search.Commit{ID: "b"}, search.Commit{ID: "tip"})
	down := slices.Repeat([]search.Outcome{search.Failed}, 10)
	require.Empty(t, run(s, config, map[entity.SHA][]search.Outcome{"base": down, "a": down, "b": down, "tip": down}))

	for _, step := range []struct {
		commit  entity.SHA
		outcome search.Outcome
	}{{"base", search.Failed}, {"base", search.Passed}, {"tip", search.Passed}} {
		s.RetryBlocked()
		started := s.Plan(config).Start
		require.Len(t, started, 1)
		require.Equal(t, step.commit, started[0].Commit)
		s.Finish(started[0].Number, step.outcome)
	}
	assert.NotNil(t, s.Plan(config).Recovered)
}
