package scenario

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestAPushInDoubtIsSettledOnItsOwnBranch(t *testing.T) {
	t.Parallel()
	for hook, status := range map[string]entity.Status{"post-receive": entity.Landed, "pre-receive": entity.Cancelled} {
		t.Run(hook, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{queue: []string{"branch: main"}})
			w.ForcePush("release", gittest.Trunk)
			pushes := w.holdPushes(hook)
			w.add("a")
			id := w.land("a")
			late := pushes.next()
			w.crash()

			w.editConfig("branch: main", "branch: release")
			w.restart()
			w.ends(id, status)
			late.proceed()
			late.awaitEnd()
			w.eventually("the remote has finished with the late push", func() bool { return w.host.pushing.Load() == 0 })
			assert.Equal(t, status == entity.Landed, w.Head(gittest.Trunk) == w.Head("a"))
			assert.NotContains(t, w.Paths("release"), "a")
		})
	}
}

func TestAConfigThatCouldNeverSettleAPushIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	pushes := w.holdPushes("post-receive")
	w.add("a")
	id := w.land("a")
	push := pushes.next()
	w.crash()
	push.proceed()
	pushes.letAllThrough()

	for _, edit := range [][2]string{{"name: main", "name: trunk"}, {w.host.url, newGitHost(gittest.NewRemote(t)).url}} {
		w.editConfig(edit[0], edit[1])
		cmd := sqCommand(w.env, "serve", "--config", w.config, "--data-dir", w.processes[0].dataDir)
		out, err := cmd.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), id+" was being pushed")
		w.editConfig(edit[1], edit[0])
	}
	w.restart()
	w.allLand(id)
	w.trunkHas("a")
}

func TestAQueueThatLosesItsBuildEndsItsRequests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{holdOn: "a", build: []string{"candidate_branch: true"}})
	w.add("a")
	id := w.land("a")
	w.nextBuild()
	w.crash()
	w.finishBuilds()
	w.editConfig("    build:", "    stovepipe:")
	w.restart()
	w.ends(id, entity.Cancelled, "has no build")
	w.eventually("no candidate branch is left", func() bool { return len(w.candidateBranches()) == 0 })
	assert.Empty(t, w.deadLetters())
}

func TestReplicasThatDifferLandUnderTheNewerConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{
		command: "test ! -e nothing", services: [][]string{{"gateway", "runway"}, {"orchestrator"}}, top: []string{"database: " + dbtest.MySQLURL(t)},
	})
	w.add("lint")
	w.add("good")
	w.pause()
	bad := w.land("lint")
	w.untilSays(bad, "when the queue is resumed")
	w.editConfig("-e nothing", "-e lint")
	w.addProcess("orchestrator")

	// The newer replica has discarded the pass as it started, so the older cannot land it.
	w.resume()
	good := w.land("good")
	w.ends(bad, entity.Rejected)
	w.allLand(good)
	w.trunkHas("good")
}

func TestStovepipeKeepsItsVerdictsOnlyWhereTrunkCarriesOn(t *testing.T) {
	t.Parallel()
	w := idleWorld(t)
	w.configure()
	p := w.watch("main", w.Remote, pipeSetup{queue: "branch: main,", stovepipe: "retries: 0,"})
	w.addProcess()
	p.dial(t, w.processes[0])
	fork := w.Head(gittest.Trunk)
	p.settled()
	green := p.push(gittest.Trunk, 1, nil)[0]
	builds := len(p.settled().Builds)
	restart := func(pairs ...string) {
		w.editConfig(pairs...)
		w.restart()
		p.dial(t, w.processes[0])
	}

	w.processes[0].stop()
	p.host.down.Store(true)
	restart(p.host.url, newGitHost(w.Remote).url)
	p.push(gittest.Trunk, 1, nil)
	trunk := p.settled()
	assert.Len(t, trunk.Builds, builds+1)
	require.Len(t, trunk.Commits, 3)
	assert.EqualValues(t, green, trunk.Commits[1].Commit)

	w.processes[0].stop()
	broken := w.Commit("release", gittest.Commit{Base: string(fork), Files: gittest.Files{"old": "SLOW"}}).Head
	restart("branch: main", "branch: release")
	trunk = p.await("release has failed", func(t *pb.TrunkResponse) bool {
		return len(t.Commits) > 0 && t.Commits[0].Commit == string(broken) && t.Commits[0].Verdict == "red"
	})
	assert.Empty(t, trunk.Green)
	assert.Empty(t, culprits(trunk))
}
