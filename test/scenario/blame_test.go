package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestOfTwoChangesThatFailOnlyTogetherOneLands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, command: `. ./lib.sh; for f in use*.sh; do . "./$f" || exit 1; done`})
	w.Write(gittest.Trunk, gittest.Files{"lib.sh": "greet() { :; }\n", "use.sh": "greet\n"})
	w.Write("rename", gittest.Files{"lib.sh": "hello() { :; }\n", "use.sh": "hello\n", "rename": ""})
	w.Write("caller", gittest.Files{"use2.sh": "greet\n"})
	w.add("c")
	ids := w.landEach("rename", "caller", "c")
	builds := w.buildsOf("rename", "use2.sh", "c")

	ofC := builds[slices.IndexFunc(builds, func(b build) bool { return b.has("c") })]
	ofC.proceed()
	ofC.awaitEnd()
	w.finishBuilds(builds...)

	w.ends(ids[2], entity.Landed)
	assert.ElementsMatch(t, []string{"landed", "rejected"}, []string{w.ended(ids[0]).Status, w.ended(ids[1]).Status})
	if w.ended(ids[0]).Status == "landed" {
		w.trunkHas("lib.sh", "use.sh", "c", "rename")
	} else {
		w.trunkHas("lib.sh", "use.sh", "c", "use2.sh")
	}
}

func TestOnlyTheBadChangeOfFiveIsRejected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.addBroken("bad")
	for _, branch := range []string{"a", "b", "c", "d"} {
		w.add(branch)
	}
	ids := w.landEach("a", "bad", "b", "c", "d")

	w.ends(ids[1], entity.Rejected, "failed", "exit status 1")
	w.allLand(slices.Delete(slices.Clone(ids), 1, 2)...)
	assert.LessOrEqual(t, len(w.listBuilds()), 20)
	log, _ := w.sq("logs", ids[1])
	assert.Contains(t, log, "bad:BROKEN")
	w.trunkHas("a", "b", "c", "d")
}

func TestAFlakeIsRetriedAndCounted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.add("a")
	id := w.land("a")
	w.nextBuild().order("exit 1")
	w.finishBuilds()

	w.ends(id, entity.Landed)
	assert.True(t, w.listBuilds()[0].Flaky)
	queues, err := w.gateway.ListQueues(w.ctx, &pb.ListQueuesRequest{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, queues.Queues[0].Flakes)
	w.trunkHas("a")
}

func TestARedTrunkBlamesNobodyAndItsFixLands(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"any", "fifo"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{queue: []string{"order: " + order}})
			w.addBroken(gittest.Trunk)
			w.add("a")
			w.add("b")
			ids := w.landEach("a", "b")
			for _, id := range ids {
				w.untilSays(id, "trunk is red")
				explained, _ := w.sq("explain", id)
				assert.NotContains(t, explained, "built without it")
			}

			w.Write("fix", gittest.Files{gittest.Trunk: gittest.Deleted})
			w.allLand(append(ids, w.land("fix"))...)
			w.trunkHas("a", "b")
		})
	}
}

func TestATrunkThatIsRedForAnOutsideCauseRecovers(t *testing.T) {
	t.Parallel()
	mended := filepath.Join(t.TempDir(), "mended")
	w := newWorld(t, setup{command: "test -e '" + mended + "'", queue: []string{"poll: 50ms", "recheck: 100ms"}})
	w.add("a")
	id := w.land("a")
	w.untilSays(id, "trunk is red")

	require.NoError(t, os.WriteFile(mended, nil, 0o600))
	w.ends(id, entity.Landed)
	w.trunkHas("a")
}

func TestChangesThatOnlyPassTogetherLandTogetherAcrossACrash(t *testing.T) {
	t.Parallel()
	for _, hook := range []string{"pre-receive", "post-receive"} {
		t.Run(hook, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{manual: true, command: "test ! -e a || test -e b"})
			pushes := w.holdPushes(hook)
			w.Git("config", "core.logAllRefUpdates", "true")
			w.add("a")
			w.add("b")
			ids := w.landEach("a", "b")
			for _, b := range w.buildsOf("a", "b") {
				if b.has("b") {
					b.proceed() // the build of A alone never gets to say that it fails
				}
			}

			push := pushes.next()
			w.crash()
			push.order("exit 1")
			pushes.letAllThrough()
			w.finishBuilds()
			w.restart()
			w.allLand(ids...)
			assert.Len(t, strings.Fields(w.Git("rev-list", "--walk-reflogs", gittest.Trunk)), 1, "moves of trunk")
			w.trunkHas("a", "b")
		})
	}
}

func TestABuildWhoseWorkerDiesIsRunAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, build: []string{"retries: 0"}})
	w.add("a")
	id := w.land("a")
	first := w.nextBuild()
	require.NoError(t, syscall.Kill(first.pid, syscall.SIGKILL))

	second := w.nextBuild()
	assert.Equal(t, first.words, second.words)
	second.proceed()
	w.ends(id, entity.Landed)
	w.trunkHas("a")
}

func TestABuildThatCanNeverRunEndsItsRequestAndItsReplayChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	// With a file in its place, no build can be given a HOME.
	obstacle := filepath.Join(w.processes[0].dataDir, "builds", "home")
	require.NoError(t, os.MkdirAll(filepath.Dir(obstacle), 0o755))
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	w.add("a")
	id := w.land("a")
	w.ends(id, entity.Errored, "could not run build", "not a directory")

	require.NoError(t, os.Remove(obstacle))
	w.eventually("the build is a dead letter", func() bool { return len(w.deadLetters()) > 0 })
	for _, letter := range w.deadLetters() {
		assert.Equal(t, "build", letter.Topic)
		out, code := w.sq("dlq", "replay", fmt.Sprint(letter.Id))
		assert.Zero(t, code, out)
	}
	w.add("b")
	w.ends(w.land("b"), entity.Landed)
	w.ends(id, entity.Errored)
	w.trunkHas("b")
	assert.Empty(t, w.deadLetters())
}

func TestABuildThatNeverEndsTimesOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, build: []string{"timeout: 1h", "retries: 0"}})
	// Only the endless build runs under the short timeout, which a slow machine could miss.
	setTimeout := func(from, to string) {
		w.processes[0].stop()
		w.editConfig("timeout: "+from, "timeout: "+to)
		w.restart()
	}
	w.add("green")
	first := w.land("green")
	w.nextBuild().proceed()
	w.ends(first, entity.Landed)

	setTimeout("1h", "3s")
	w.builds.orderAll("trap '' TERM; sleep 1000 & sleep 1000")
	w.add("endless")
	w.ends(w.land("endless"), entity.Rejected, "timed out after 3s")
	w.builds.awaitAllEnded()

	setTimeout("3s", "1h")
	w.finishBuilds()
	w.add("next")
	w.ends(w.land("next"), entity.Landed)
	w.trunkHas("green", "next")
}

func TestMootBuildsEndAtOnce(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T) (*world, []string, []build) {
		t.Parallel()
		w := newWorld(t, setup{manual: true, queue: []string{"poll: 500ms"}, build: []string{"parallel: 2"}})
		w.add("a")
		w.add("b")
		ids := w.landEach("a", "b")
		return w, ids, w.buildsOf("a", "b")
	}
	t.Run("A is cancelled", func(t *testing.T) {
		w, ids, builds := start(t)
		w.cancel(ids[0])
		for _, b := range builds {
			b.awaitEnd()
		}
		w.finishBuilds()
		w.ends(ids[0], entity.Cancelled)
		w.ends(ids[1], entity.Landed)
		w.trunkHas("b")
	})
	t.Run("trunk is pushed to", func(t *testing.T) {
		w, ids, builds := start(t)
		w.Write(gittest.Trunk, gittest.Files{"outside": "x"})
		for _, b := range builds {
			b.awaitEnd()
		}
		w.finishBuilds()
		w.allLand(ids...)
		w.trunkHas("a", "b", "outside")
	})
}

func TestTheSameHeadIsBuiltAfreshOnceTheCauseIsGone(t *testing.T) {
	t.Parallel()
	mended := filepath.Join(t.TempDir(), "mended")
	w := newWorld(t, setup{command: "test ! -e a || test -e '" + mended + "'"})
	w.add("a")
	rejected := w.ends(w.land("a"), entity.Rejected)

	require.NoError(t, os.WriteFile(mended, nil, 0o600))
	landed := w.ends(w.land("a"), entity.Landed)
	assert.Greater(t, landed.Build, rejected.Build)
	w.trunkHas("a")
}

func TestAnOutageAfterAGreenLandingRejectsNobody(t *testing.T) {
	t.Parallel()
	down := filepath.Join(t.TempDir(), "down")
	w := newWorld(t, setup{command: "test ! -e '" + down + "'", queue: []string{"poll: 50ms", "recheck: 100ms"}})
	w.add("a")
	w.allLand(w.land("a"))

	require.NoError(t, os.WriteFile(down, nil, 0o600))
	var ids []string
	for _, branch := range []string{"b", "c"} {
		w.add(branch)
		ids = append(ids, w.land(branch))
		w.untilSays(ids[len(ids)-1], "trunk is red")
	}
	require.NoError(t, os.Remove(down))
	w.allLand(ids...)
	w.trunkHas("a", "b", "c")
}

func TestTheAuthorIsToldAtTheFirstFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, build: []string{"retries: 1"}})
	w.addBroken("bad")
	id := w.land("bad")
	w.nextBuild().proceed()
	w.untilSays(id, "build 1 failed (exit status 1); making sure")

	w.finishBuilds()
	w.ends(id, entity.Rejected, "build 3 failed", "it failed 2 times, and build 2 passed without it in between")
}

func TestAnEmptyCommitDoesNotTurnARedTrunkGreen(t *testing.T) {
	t.Parallel()
	outage := filepath.Join(t.TempDir(), "outage")
	w := newWorld(t, setup{command: "test ! -e '" + outage + "'", queue: []string{"recheck: 1h"}})
	w.add("first")
	w.ends(w.land("first"), entity.Landed)
	require.NoError(t, os.WriteFile(outage, nil, 0o600))
	w.add("held")
	w.untilSays(w.land("held"), "trunk is red")

	w.Commit("kick", gittest.Commit{})
	w.untilSays(w.land("kick"), "trunk is red")
}
