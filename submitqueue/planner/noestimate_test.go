package planner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A smallQueue runs the production policy on changes that each affect one target.
type smallQueue struct {
	t     *testing.T
	state planner.State
	in    planner.Input
}

func newSmallQueue(t *testing.T, workers int) *smallQueue {
	return &smallQueue{t: t, in: planner.Input{Now: time.Unix(0, 0), Config: planner.Config{Workers: workers, Retries: 1, MaxBatch: 1}}}
}

func (q *smallQueue) take(e planner.Event) planner.Decision {
	q.state.Apply(e)
	d, err := q.state.Plan(policy.Policy{}, q.in)
	require.NoError(q.t, err)
	return d
}

func (q *smallQueue) add(id planner.ChangeID, target planner.Target) {
	q.take(planner.Event{Admitted: &planner.Admission{Change: planner.Change{ID: id, Targets: planner.Targets{target}, Arrived: q.in.Now}}})
}

// finish ends the build that a change waits for.
func (q *smallQueue) finish(id planner.ChangeID, outcome planner.Outcome) planner.Decision {
	return q.take(planner.Event{Finished: &planner.Result{Build: q.state.Change(id).Wait.Build, Outcome: outcome, At: id}})
}

func (q *smallQueue) noEstimate(id planner.ChangeID) planner.NoEstimate {
	why, _ := q.state.Explain(id, q.in)
	return why.NoEstimate
}

func TestALandingTimeNeedsGrounds(t *testing.T) {
	q := newSmallQueue(t, 3)
	q.add(1, "api")
	assert.Equal(t, planner.NoBuildTime, q.noEstimate(1))
	q.in.Now = q.in.Now.Add(time.Minute)
	q.finish(1, planner.Passed)
	assert.Equal(t, planner.OnlyPushLeft, q.noEstimate(1))
	q.take(planner.Event{Trunk: planner.Landed})

	q.add(2, "api")
	assert.Empty(t, q.noEstimate(2))
	q.in.Now = q.in.Now.Add(61 * time.Second)
	q.add(3, "api")
	q.add(4, "web")
	q.add(5, "docs")
	assert.Equal(t, planner.BuildIsLate, q.noEstimate(2))
	assert.Equal(t, planner.BuildIsLate, q.noEstimate(3), "it is behind the late build")
	assert.Empty(t, q.noEstimate(4), "it has a lane and a worker of its own")
	assert.Equal(t, planner.BuildIsLate, q.noEstimate(5), "it waits for a worker")

	q.finish(3, planner.Unbuildable)
	assert.Equal(t, planner.HasTextConflict, q.noEstimate(3))
	q.finish(4, planner.Failed)
	assert.Equal(t, planner.FailedAlone, q.noEstimate(4))
}

func TestAChangeIsTriedOnTrunkWhenOneThatItCollidedWithMayBeThere(t *testing.T) {
	q := newSmallQueue(t, 3)
	tried := func(d planner.Decision) bool {
		if !q.state.Change(3).Wait.TryOnTrunk {
			return false
		}
		return assert.Contains(t, d.WaitChanged, planner.ChangeID(3))
	}
	for id := range planner.ChangeID(3) {
		q.add(id+1, "api")
	}
	assert.True(t, tried(q.finish(3, planner.Unbuildable)))
	q.add(4, "web")
	q.finish(4, planner.Passed)
	assert.False(t, tried(q.take(planner.Event{Trunk: planner.Landed})), "3 did not collide with 4, though its landing drops the build")
	assert.False(t, tried(q.finish(1, planner.Passed)))
	assert.True(t, tried(q.take(planner.Event{Trunk: planner.Landed})))
	assert.True(t, tried(q.take(planner.Event{Trunk: planner.Pushed})), "2 may have been pushed by hand")
}
