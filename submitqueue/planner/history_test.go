package planner

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAutoRetriesFollowTheFlakeRate(t *testing.T) {
	for flakes, failures := range map[float64]int{0: 2, 20: 2, 100: 3, 200: 4, 900: mostFailures} {
		h := History{Flakes: flakes, Passes: 1000 - flakes}
		assert.Equal(t, failures, h.FailuresToBelieve(AutoRetries), "%v flakes in 1,000 builds", flakes)
		assert.Equal(t, 2, h.FailuresToBelieve(1))
	}
}

func TestRiskCorrectsScoresByHowChangesEnded(t *testing.T) {
	// Half of the changes have a score of 0.7, and half of 0.9.
	for name, c := range map[string]struct{ riskAt70, riskAt90 float64 }{
		"accurate": {0.3, 0.1},
		"gloomy":   {0.06, 0.02},
		"useless":  {0.2, 0.2},
	} {
		var h History
		for i := range 2000 {
			h.addEnding(&Change{Score: 0.7}, float64(i%50) < 50*c.riskAt70)
			h.addEnding(&Change{Score: 0.9}, float64(i%50) < 50*c.riskAt90)
		}
		assert.InDelta(t, c.riskAt70, h.Risk(0.7), 0.03, name)
		assert.InDelta(t, c.riskAt90, h.Risk(0.9), 0.03, name)
	}
}

func TestAStoredFailureWithNoEndTakesNoRunningBuildAsItsControl(t *testing.T) {
	var s State
	require.NoError(t, json.Unmarshal([]byte(`{
		"changes": [{"id": 1, "targets": ["*"]}, {"id": 2, "targets": ["*"]}],
		"builds": [
			{"id": 1, "applied": [1], "scope": [1], "verifies": ["*"], "holds": ["*"], "grounded": true, "outcome": "failed"},
			{"id": 2, "applied": [2], "scope": [2], "verifies": ["*"], "holds": ["*"], "grounded": true}
		],
		"trunk": {"health": "green"}, "last_build": 2
	}`), &s))
	s.Apply(Event{Finished: &Result{Build: 2, Outcome: Passed}})
	assert.Equal(t, Case{Failures: 1, Latest: 1, AwaitsControl: true}, s.Cases(Config{Retries: 1})[1])
}
