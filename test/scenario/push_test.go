package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestRequestsWaitOutARemoteThatStallsAndThenIsDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.add("a")
	w.add("b")
	ids := w.landEach("a", "b")
	builds := w.buildsOf("a", "b")

	w.host.stall.Lock()
	w.finishBuilds(builds...)
	<-w.host.stalled
	w.host.down.Store(true)
	w.host.stall.Unlock()
	w.eventually("the outage is given as the reason", func() bool { return strings.Contains(w.get(ids[0]).Reason, "503") })
	w.eventually("it has failed more often than an ordinary error may", func() bool { return w.host.refused.Load() > 15 })

	w.host.down.Store(false)
	w.allLand(ids...)
	w.trunkHas("a", "b")
}

func TestARequestLandsThoughTheRemoteHangsUpAfterThePush(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.host.drops.Store(2)
	for _, branch := range []string{"a", "b", "c"} {
		w.add(branch)
		w.Write(gittest.Trunk, gittest.Files{"README.md": "no fast-forward for " + branch})
		w.ends(w.land(branch), entity.Landed)
	}
	assert.Negative(t, w.host.drops.Load())
	w.onceEach("Change a", "Change b", "Change c")
	w.trunkHas("a", "b", "c")
}

func TestARequestLandsOnceThoughTheProcessDiesAfterThePush(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{queue: []string{"strategy: squash"}})
	pushes := w.holdPushes("post-receive")
	w.add("a")
	id := w.land("a")
	push := pushes.next()
	w.crash()
	push.proceed()
	pushes.letAllThrough()
	pushed := w.Head(gittest.Trunk)
	w.Write(gittest.Trunk, gittest.Files{"outside": "while the queue was down"})

	w.restart()
	assert.EqualValues(t, pushed, w.ends(id, entity.Landed).Commit)
	w.onceEach("Change a")
	w.trunkHas("a", "outside")
}

// The first push outlives its sender, and is still on its way when the queue gives up.
func TestALatePushIsFencedOffBeforeARequestIsCalledFailed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	pushes := w.holdPushes("pre-receive")
	w.add("a")
	id := w.land("a")
	late := pushes.next()
	w.crash()

	w.restart()
	pushes.next().order("echo 'main is frozen'; exit 1")
	w.ends(id, entity.Errored, "main is frozen")
	late.proceed()
	late.awaitEnd()
	w.eventually("the remote has finished with the late push", func() bool { return w.host.pushing.Load() == 0 })
	w.trunkHas()
}

func TestUndeletableCandidateBranchesHoldUpNoLanding(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{build: []string{"candidate_branch: true"}})
	w.Git("config", "receive.denyDeletes", "true")
	for _, branch := range []string{"a", "b"} {
		w.add(branch)
		w.ends(w.land(branch), entity.Landed)
	}
	assert.NotEmpty(t, w.candidateBranches())

	w.Git("config", "receive.denyDeletes", "false")
	w.eventually("the branches are cleaned up", func() bool { return len(w.candidateBranches()) == 0 })
	w.trunkHas("a", "b")
}

func TestAProtectedTrunkEndsTheRequestWithTheRemotesWords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.Hook("pre-receive", "! grep -q ' refs/heads/main$' || { echo 'main is protected: ask an owner'; exit 1; }")
	w.add("a")
	id := w.land("a")
	w.ends(id, entity.Errored, "main is protected: ask an owner")
	assert.Len(t, w.listBuilds(), 1)

	w.Hook("pre-receive", "cat >/dev/null")
	_, code := w.sq("retry", id, "--wait")
	assert.Zero(t, code)
	w.trunkHas("a")
}

func TestARefusalOfOneRequestSparesItsNeighbours(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.Hook("update", `[ "$1" != refs/heads/main ] || ! git cat-file -e "$3:secret" 2>/dev/null || { echo 'no secrets on main'; exit 1; }`)
	for _, branch := range []string{"a", "secret", "c"} {
		w.add(branch)
	}
	// Only a build of all three ends, so they are pushed on shared evidence.
	ids := w.landEach("a", "secret", "c")
	builds := w.buildsOf("a", "secret", "c")
	builds[slices.IndexFunc(builds, func(b build) bool { return b.has("c") })].proceed()
	w.until(ids[2], func(r *pb.Request) bool { return entity.Status(r.Status) == entity.Landing })
	w.finishBuilds(builds...)

	w.ends(ids[1], entity.Errored, "no secrets on main")
	w.allLand(ids[0], ids[2])
	w.trunkHas("a", "c")
}

func TestEveryRequestEndsWhenTheRemoteRefusesEveryPush(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.Hook("pre-receive", "cat >/dev/null; echo 'this repository is archived'; exit 1")
	w.add("a")
	w.add("b")
	for _, id := range w.landEach("a", "b") {
		w.ends(id, entity.Errored, "this repository is archived")
	}
	w.trunkHas()
}

func TestAuditObjectsWhenALandingIsRewrittenAway(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.add("a")
	id := w.land("a")
	w.ends(id, entity.Landed)
	w.Commit(gittest.Trunk, gittest.Commit{Message: "Pushed by hand", Files: gittest.Files{"outside": "x"}})
	out, code := w.sq("audit")
	assert.Zero(t, code, out)
	assert.Contains(t, out, "Pushed by hand")

	w.Commit(gittest.Trunk, gittest.Commit{Author: "SubmitQueue <submitqueue@localhost>", Message: "Never built"})
	out, code = w.sq("audit")
	assert.Equal(t, 1, code, out)
	assert.Contains(t, out, "Never built")

	w.ForcePush(gittest.Trunk, "a^")
	out, code = w.sq("audit")
	assert.Equal(t, 1, code, out)
	assert.Contains(t, out, id)
}

func TestAChangeThatCannotBeFetchedHoldsUpNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	blob := w.Git("rev-parse", string(w.add("corrupt").Head)+":corrupt")
	w.add("b")
	object := filepath.Join(w.Dir, "objects", blob[:2], blob[2:])
	require.NoError(t, os.Remove(object))

	ids := w.landEach("corrupt", "b")
	w.ends(ids[0], entity.Errored, "corruption")
	w.ends(ids[1], entity.Landed)
}
