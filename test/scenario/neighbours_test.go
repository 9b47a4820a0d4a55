package scenario

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestAChangeLandsPastAHungOneThatHasTheOnlyWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{holdOn: "hung", build: []string{"parallel: 1"}})
	for _, branch := range []string{"first", "hung", "good"} {
		w.add(branch)
	}
	w.allLand(w.land("first")) // which shows how long a build usually takes
	hung := w.land("hung")
	w.nextBuild()
	w.untilSays(hung, "far longer than usual")

	w.allLand(w.land("good"))
	w.finishBuilds()
	w.allLand(hung)
	w.trunkHas("first", "good", "hung")
}

func TestAChangeWhoseBuildsAreKilledIsRejected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{command: "test ! -e fatal || kill -9 $$"})
	w.add("fatal")
	w.add("b")
	ids := w.landEach("fatal", "b")
	w.ends(ids[0], entity.Rejected, "killed", "passed without it")
	w.ends(ids[1], entity.Landed)
	w.trunkHas("b")
}

func TestKilledBuildsOfTrunkBlameNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{command: "test ! -e fatal || exit 137", queue: []string{"poll: 50ms", "recheck: 100ms"}})
	w.Write(gittest.Trunk, gittest.Files{"fatal": "x"})
	w.add("a")
	id := w.land("a")
	w.untilSays(id, "trunk is red")
	w.eventually("it has had as many trials as would reject it, and trunk has been built since", func() bool {
		var ofRequest, ofTrunkSince int
		for _, b := range w.listBuilds() {
			if b.Status == "failed" && len(b.Requests) > 0 {
				ofRequest, ofTrunkSince = ofRequest+1, 0
			} else if b.Status == "failed" {
				ofTrunkSince++
			}
		}
		return ofRequest >= 3 && ofTrunkSince > 0
	})

	w.Write("fix", gittest.Files{"fatal": gittest.Deleted})
	w.allLand(w.land("fix"), id)
	w.trunkHas("a")
}

func TestAChangeThatTakesTheServerDownIsRejected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{holdOn: "fatal"})
	w.add("fatal")
	id := w.land("fatal")
	// The first build is run twice, and two trials follow.
	for range 4 {
		w.nextBuild()
		w.crash()
		w.restart()
	}
	w.ends(id, entity.Rejected, "the server went down", "passed without it")
	w.trunkHas()
}

// Two orchestrators are frozen in turn, so that each loses the build to the other.
func TestAStallIsNoCrashUnlessItKeepsHappening(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, services: apart(), top: []string{"database: " + dbtest.MySQLURL(t)}})
	w.add("a")
	id := w.land("a")
	running := w.nextBuild()
	w.addProcess("orchestrator")
	holder, other := w.processes[1], w.processes[3]
	stall := func() {
		takeovers := strings.Count(other.output(), tookOver)
		holder.signal(syscall.SIGSTOP)
		w.eventually("the other orchestrator has the build", func() bool { return strings.Count(other.output(), tookOver) > takeovers })
		holder.signal(syscall.SIGCONT)
		running.awaitEnd()
		holder, other = other, holder
	}

	holder.signal(syscall.SIGSTOP)
	again := w.nextBuild()
	holder.signal(syscall.SIGCONT)
	holder, other, running = other, holder, again
	for range 3 {
		stall()
		running = w.nextBuild()
		require.Equal(t, again.branch, running.branch, "the same build is run again")
	}
	stall()
	w.untilSays(id, "the server kept stalling")

	w.finishBuilds()
	w.allLand(id)
	w.trunkHas("a")
}

const tookOver = "another process has lost this build"

func TestCleanRestartsAreNotHeldAgainstAChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.add("a")
	id := w.land("a")
	for range 3 {
		w.nextBuild()
		w.processes[0].stop()
		w.restart()
	}
	w.finishBuilds()
	w.ends(id, entity.Landed)
	assert.Len(t, w.listBuilds(), 1)
	w.trunkHas("a")
}

func TestAnOutsidePushRestartsOnlyWhatItAffects(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		push   func(*world)
		builds int
	}{
		"another target":  {func(w *world) { w.Write(gittest.Trunk, gittest.Files{"docs/version": "2"}) }, 1},
		"the same target": {func(w *world) { w.Write(gittest.Trunk, gittest.Files{"src/b": "2"}) }, 2},
		"a force-push that adds to another target, and drops a commit of the same": {func(w *world) { w.ForcePush(gittest.Trunk, "rewritten") }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{manual: true, queue: []string{`analyzer: {paths: {src: {files: ["src/**"]}, docs: {files: ["docs/**"]}}}`}})
			w.Write("rewritten", gittest.Files{"docs/version": "1"})
			w.Write("a", gittest.Files{"src/a": "a"})
			w.Write(gittest.Trunk, gittest.Files{"src/b": "1"})
			id := w.land("a")
			running := w.nextBuild()
			c.push(w)
			w.finishBuilds(running)

			w.allLand(id)
			assert.Len(t, w.listBuilds(), c.builds)
			out, code := w.sq("audit")
			assert.Zero(t, code, out)
		})
	}
}

func TestStarvationByOutsidePushesIsExplained(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.add("a")
	id := w.land("a")
	running := w.nextBuild()
	for n := range 3 {
		w.Write(gittest.Trunk, gittest.Files{"version": fmt.Sprint(n)})
		running.proceed()
		running = w.nextBuild()
	}
	words := "pushes to trunk by " + w.Git("log", "-1", "--format=%an <%ae>", gittest.Trunk) + " have made " + id + " start again 3 times"
	why, err := w.gateway.Explain(w.ctx, &pb.ExplainRequest{Id: id})
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(why.Lines), words)
	w.awaitHealth(func(c *assert.CollectT, health *pb.HealthResponse) {
		check := health.Checks[slices.IndexFunc(health.Checks, func(c *pb.Check) bool { return c.Name == "outside_pushes" })]
		assert.Equal(c, "watch", check.Verdict)
		assert.Contains(c, check.Reason, words)
	})

	w.finishBuilds(running)
	w.allLand(id)
	w.awaitWell()
	w.trunkHas("a", "version")
}
