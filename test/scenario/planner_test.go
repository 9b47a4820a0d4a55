package scenario

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestFortyChangesOnTwoWorkersTakeFewerThanFortyBuilds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{command: "sleep 1; ! git grep BROKEN", build: []string{"parallel: 2"}, top: []string{"gates: db"}})
	var branches, good []string
	for i := range 40 {
		branch := fmt.Sprint("change-", i)
		if branches = append(branches, branch); i%10 == 6 {
			w.addBroken(branch)
		} else {
			good = append(good, w.add(branch).Name)
		}
	}
	// However slow this machine is at taking them in, they reach the plan as a burst.
	// Requests are checked in order, and the last is on trunk so it needs no plan.
	w.closeGate("orchestrator-speculate")
	ids := w.landEach(branches...)
	w.ForcePush("last", gittest.Trunk)
	w.ends(w.land("last"), entity.Landed)
	w.openGate("orchestrator-speculate")

	for i, id := range ids {
		if slices.Contains(good, branches[i]) {
			w.ends(id, entity.Landed)
		} else {
			w.ends(id, entity.Rejected, "failed")
		}
	}
	builds := len(w.listBuilds())
	t.Logf("%d builds", builds)
	assert.Less(t, builds, 40)
	w.trunkHas(good...)
}

func TestAQuickChangeOvertakesASlowUnrelatedOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{
		manual: true,
		queue:  []string{"analyzer:", "  paths:", `    lib: {files: ["lib/**"]}`, `    docs: {files: ["docs/**"]}`},
	})
	w.Write("slow", gittest.Files{"lib/code": "x"})
	w.Write("quick", gittest.Files{"docs/page": "x"})
	slow := w.land("slow")
	slowBuild := w.nextBuild()
	quick := w.land("quick")
	w.nextBuild().order(`test "$(cat "$SQ_TARGETS_FILE")" = docs || exit 1`)
	w.ends(quick, entity.Landed)
	assert.EqualValues(t, entity.Building, w.get(slow).Status)

	slowBuild.proceed()
	w.ends(slow, entity.Landed)
	assert.Len(t, w.listBuilds(), 2)
	w.trunkHas("lib/code", "docs/page")
}

func TestExplainSaysWhatARequestWaitsForOrWhyItEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	explain := func(id string) *pb.Explanation {
		e, err := w.gateway.Explain(w.ctx, &pb.ExplainRequest{Id: id})
		require.NoError(t, err)
		return e
	}
	w.add("first")
	w.add("second")
	first := w.land("first")
	builds := w.buildsOf("first")
	second := w.land("second")
	w.untilSays(second, "is running")

	waiting := explain(second)
	assert.Equal(t, []string{first}, waiting.Behind)
	assert.Nil(t, waiting.ExpectedAt)
	assert.Equal(t, "no build has passed yet", waiting.NoEstimate)
	assert.Contains(t, waiting.Build.Requests, second)

	w.pause()
	held := explain(second)
	assert.Contains(t, held.Lines[0], "paused by tester")
	assert.Nil(t, held.ExpectedAt)
	w.resume()
	w.finishBuilds(builds...)
	assert.Contains(t, explain(w.ends(second, entity.Landed).Id).Lines[0], "it landed as")

	w.addBroken("bad")
	rejected := explain(w.ends(w.land("bad"), entity.Rejected).Id)
	assert.EqualValues(t, entity.BuildFailed, rejected.Build.Status)
	assert.Contains(t, rejected.Lines[0], fmt.Sprintf("build %d failed", rejected.Build.Number))
}
