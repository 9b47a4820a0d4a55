package scenario

import (
	"fmt"
	"os"
	"strings"
	"testing"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// editConfig replaces text in sq.yaml, given in pairs of old and new.
func (w *world) editConfig(pairs ...string) {
	w.t.Helper()
	text, err := os.ReadFile(w.config)
	require.NoError(w.t, err)
	edited := strings.NewReplacer(pairs...).Replace(string(text))
	require.NotEqual(w.t, string(text), edited)
	require.NoError(w.t, os.WriteFile(w.config, []byte(edited), 0o600))
}

func TestOnlyAChangeOfWhatTheBuildDoesVoidsAPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{command: `test ! -e "$FORBIDDEN"`, queue: []string{"keep: 10h"}, build: []string{"parallel: 2", "env: {FORBIDDEN: nothing}"}})
	w.add("lint")
	w.pause()
	id := w.land("lint")
	w.untilSays(id, "when the queue is resumed")

	w.crash()
	w.env = append(w.env, "INVOCATION_ID=2")
	w.editConfig("parallel: 2", "parallel: 3", "keep: 10h", "keep: 20h")
	w.restart()
	assert.Contains(t, w.get(id).Reason, "when the queue is resumed")
	assert.Len(t, w.listBuilds(), 1)

	w.crash()
	w.editConfig("FORBIDDEN: nothing", "FORBIDDEN: lint")
	w.restart()
	w.resume()
	w.ends(id, entity.Rejected)
	w.trunkHas()
}

func TestABuildOnAnOutsideCIIsNotResumedUnderOtherSettings(t *testing.T) {
	t.Parallel()
	kite := buildkitetest.New()
	w := newRemoteWorld(t, func(*world) string {
		return fmt.Sprintf("build: {env: {LINT: lax}, buildkite: {url: %q, organization: acme, pipeline: app, token: %s, poll: 50ms}}", kite.Listen(t), buildkitetest.Token)
	})
	w.add("a")
	id := w.land("a")
	kite.Await(w.ctx, func(b []api.Build) bool { return len(b) == 1 })
	w.processes[0].stop()
	kite.SetState(1, "passed")
	w.editConfig("lax", "strict")
	w.restart()
	builds := kite.Await(w.ctx, func(b []api.Build) bool { return len(b) == 2 })
	require.Len(t, builds, 2)
	assert.Equal(t, "strict", builds[1].Env["LINT"])
	assert.False(t, entity.Status(w.get(id).Status).Terminal())
	kite.SetState(2, "passed")
	w.allLand(id)
}

func TestStovepipeNeitherPromotesNorBlamesByAnOldCommand(t *testing.T) {
	t.Parallel()
	w := idleWorld(t)
	w.configure()
	p := w.watch("main", w.Remote, pipeSetup{stovepipe: "retries: 0,", command: "test ! -e nothing || exit 1; "})
	w.addProcess()
	p.dial(t, w.processes[0])
	tip := p.push(gittest.Trunk, 1, map[int]gittest.Files{0: {"lint": "x"}})[0]
	require.EqualValues(t, tip, p.settled().Promoted)

	w.processes[0].stop()
	w.editConfig("-e nothing", "-e lint", "promote: verified", "promote: stable")
	innocent := w.Write(gittest.Trunk, gittest.Files{"innocent": "x"}).Head
	w.restart()
	p.dial(t, w.processes[0])
	trunk := p.await("the tip has failed", func(t *pb.TrunkResponse) bool {
		return len(t.Commits) > 0 && t.Commits[0].Commit == string(innocent) && t.Commits[0].Verdict == "red"
	})
	assert.Empty(t, trunk.Green)
	assert.Empty(t, culprits(trunk), "its parent passed only the old command")
	assert.Empty(t, w.Git("branch", "--list", "stable"))
}
