package scenario

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// addOn makes a branch on top of another, which adds one file of its own name.
func (w *world) addOn(base, branch string) {
	w.Commit(branch, gittest.Commit{Base: base, Files: gittest.Files{branch: branch + "\n"}})
}

func (w *world) retried(id string) string {
	w.t.Helper()
	r, err := w.gateway.Retry(w.ctx, &pb.RetryRequest{Id: id})
	require.NoError(w.t, err)
	return r.Id
}

// planned waits until each request has been checked and has reached the plan.
func (w *world) planned(ids ...string) {
	w.t.Helper()
	for _, id := range ids {
		w.until(id, func(r *pb.Request) bool {
			return r.Status == string(entity.Queued) || r.Status == string(entity.Building)
		})
	}
}

// cancelledBecause cancels a request, and returns the reason in the answer.
func (w *world) cancelledBecause(id string) (reason string) {
	w.t.Helper()
	w.eventually("the cancel has its verdict", func() bool {
		answer, err := w.gateway.Cancel(w.ctx, &pb.CancelRequest{Id: id})
		require.NoError(w.t, err)
		reason = answer.Request.Reason
		return answer.Verdict != "pending"
	})
	assert.Equal(w.t, reason, w.ends(id, entity.Cancelled).Reason)
	return reason
}

func (w *world) explanation(id string) *pb.Explanation {
	w.t.Helper()
	e, err := w.gateway.Explain(w.ctx, &pb.ExplainRequest{Id: id})
	require.NoError(w.t, err)
	return e
}

func TestARetryDoesNotBringBackWhatWasCancelled(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.add("low")
	w.addOn("low", "mid")
	w.addOn("mid", "top")
	w.pause()
	low, mid, top, whole := w.land("low"), w.land("mid"), w.land("top"), w.land("low", "mid", "top")
	w.planned(low, mid, top, whole)
	w.cancelledBecause(low)
	for _, id := range []string{mid, top, whole} {
		w.ends(id, entity.Cancelled)
	}
	w.resume()

	for _, id := range []string{mid, whole, top} {
		again := w.retried(id)
		w.ends(again, entity.Cancelled, "retry "+low+" first")
		w.ends(w.retried(again), entity.Cancelled, "retry "+low+" first")
	}
	w.trunkHas()

	// Nobody cancelled mid, so top may bring it once low is wanted again.
	w.pause()
	ids := []string{w.retried(low), w.retried(top)}
	w.planned(ids...)
	w.resume()
	w.allLand(ids...)
	w.trunkHas("low", "mid", "top")
}

func TestARetryHeedsACancelThatCameAfterItsRequestHadEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.add("low")
	w.addOn("low", "upper")
	w.pause()
	low, upper := w.land("low"), w.land("upper")
	w.planned(low, upper)
	w.cancelledBecause(upper)
	w.cancelledBecause(low)
	w.ends(w.retried(upper), entity.Cancelled, "retry "+low+" first")

	// Naming both is a new wish, and a retry may repeat that.
	both := w.land("low", "upper")
	w.planned(both)
	w.cancelledBecause(both)
	w.resume()
	w.allLand(w.retried(both))
	w.trunkHas("low", "upper")
}

func TestACancelNamesTheRequestsThatMayStillLandItsCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{top: []string{"gates: db"}, queue: []string{"poll: 1h"}})
	w.pause()
	// Each second request waits at the gate, or with none it is in the plan.
	for _, gate := range []string{"", "orchestrator-start", "runway-mergeconflictcheck"} {
		a, b, c := "a-"+gate, "b-"+gate, "c-"+gate
		for _, branch := range []string{a, b, c} {
			w.add(branch)
		}
		first := w.landEach(a, b, c)
		w.planned(first...)
		w.ForcePush("twin-"+a, a)
		w.Write(b, gittest.Files{"more-" + b: "x"})
		w.addOn(c, "on-"+c)
		if gate != "" {
			w.closeGate(gate)
		}
		twin, laterHead, stacked := w.land("twin-"+a), w.land(b), w.land(c, "on-"+c)
		if gate == "" {
			w.planned(twin, laterHead, stacked)
		}
		assert.Regexp(t, "may still land, as part of "+twin+"$", w.cancelledBecause(first[0]), gate)
		assert.Regexp(t, "may still land, as part of "+laterHead+"$", w.cancelledBecause(first[1]), gate)
		assert.Equal(t, "cancelled by a user", w.cancelledBecause(first[2]), gate)
		if gate != "" {
			w.openGate(gate)
		}
		w.ends(stacked, entity.Cancelled, first[2])
		w.cancelledBecause(twin)
		w.cancelledBecause(laterHead)
	}

	w.add("part")
	w.addOn("part", "rest")
	part, stack := w.land("part"), w.land("part", "rest")
	w.planned(part, stack)
	assert.Regexp(t, "as part of "+part+"$", w.cancelledBecause(stack))
	w.cancelledBecause(part)

	w.resume()
	w.closeGate("runway-merge")
	pushed := w.land("rest")
	w.untilParked("runway-merge")
	assert.Regexp(t, "as part of "+pushed+"$", w.cancelledBecause(w.land("part")))
	w.openGate("runway-merge")
	w.allLand(pushed)
}

func TestAConflictIsRejectedAsSoonAsItsRivalLands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.Write("rival", gittest.Files{"rival": "x", "shared": "one\n"})
	w.add("slow")
	w.Write("loser", gittest.Files{"shared": "two\n"})
	rival := w.land("rival")
	rivalBuild := w.nextBuild()
	slow := w.land("slow")
	slowBuild := w.nextBuild()
	loser := w.land("loser")
	w.untilSays(loser, "does not apply on top of "+rival+"; waiting")
	assert.Nil(t, w.explanation(loser).ExpectedAt)

	// The build that found the conflict also held slow, which is still pending.
	rivalBuild.proceed()
	w.ends(rival, entity.Landed)
	w.ends(loser, entity.Rejected, "conflicts with "+rival)
	assert.EqualValues(t, entity.Building, w.get(slow).Status)
	w.finishBuilds(slowBuild)
	w.trunkHas("rival", "shared", "slow")
}

func TestABuildThatWaitsAtAGateIsNotSaidToRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{top: []string{"gates: db"}})
	for _, group := range []string{"runway-prepare", "orchestrator-preparesignal", "orchestrator-build"} {
		w.closeGate(group)
		id := w.land(w.add(group).Name)
		w.planned(id)
		w.eventually("its status names the gate", func() bool { return strings.Contains(w.get(id).Reason, group) })
		assert.Regexp(t, `; waiting for build \d+$`, w.get(id).Reason)
		e := w.explanation(id)
		assert.NotContains(t, e.String(), "running")
		assert.Equal(t, "the queue is held", e.NoEstimate)
		w.openGate(group)
		w.allLand(id)
	}
}

func TestARequestWhoseCommitARivalRevertsIsRejectedAsSoonAsThatLands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{holdOn: "hold"})
	w.add("feature")
	w.Write(gittest.Trunk, gittest.Files{"other": "x"})
	landed := w.ends(w.land("feature"), entity.Landed)
	w.Write("feature", gittest.Files{"fix": "x"})
	w.add("hold")
	w.pause()
	revert, err := w.gateway.Revert(w.ctx, &pb.RevertRequest{Commit: landed.Commit})
	require.NoError(t, err)
	w.untilSays(revert.Id, "when the queue is resumed")
	w.land("hold")
	held := w.nextBuild()
	fixed := w.land("feature")
	w.untilSays(fixed, "does not apply on top of "+revert.Id)

	w.resume()
	w.ends(fixed, entity.Rejected, "revert")
	w.finishBuilds(held)
	w.trunkHas("other", "hold")
}
