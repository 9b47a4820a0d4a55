package scenario

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// newRemoteWorld starts a server whose queue has the keys that connect returns.
func newRemoteWorld(t *testing.T, connect func(*world) string) *world {
	w := newWorld(t, setup{services: [][]string{}, fileGates: true})
	config := fmt.Sprintf("listen: 127.0.0.1:0\nqueues:\n  - {name: main, repo: %q, %s}\n", w.host.url, connect(w))
	require.NoError(t, os.WriteFile(w.config, []byte(config), 0o600))
	w.addProcess()
	return w
}

// onGitHub puts the world's remote on a GitHub, and returns the queue's key for it.
func (w *world) onGitHub() (*githubtest.Repo, string) {
	server := githubtest.New(w.t).Listen()
	return server.AddRepo("acme", "app", w.Remote),
		fmt.Sprintf("github: {url: %q, repository: acme/app, token: %s}", server.URL, server.Token(githubtest.Bot))
}

func (w *world) addSkippingCI(branch string) {
	w.Commit(branch, gittest.Commit{Files: gittest.Files{branch: branch + "\n"}, Message: "Add " + branch + " [skip ci]"})
}

func TestBuildkiteBuildsSurviveRestartsAndMootOnesAreCancelled(t *testing.T) {
	t.Parallel()
	kite := buildkitetest.New()
	w := newRemoteWorld(t, func(*world) string {
		return fmt.Sprintf("build: {buildkite: {url: %q, organization: acme, pipeline: app, token: %s, poll: 50ms}}", kite.Listen(t), buildkitetest.Token)
	})
	reaches := func(number int, state string) api.Build {
		builds := kite.Await(w.ctx, func(b []api.Build) bool { return len(b) >= number && b[number-1].State == state })
		require.Len(t, builds, number)
		return builds[number-1]
	}

	w.addSkippingCI("a")
	id := w.land("a")
	first := reaches(1, "scheduled")
	assert.NotContains(t, first.Message, "skip ci")
	w.eventually("the running build is linked", func() bool { return w.listBuilds()[0].Url == first.WebURL })
	w.processes[0].stop()
	w.restart()
	kite.SetState(1, "passed")
	w.ends(id, entity.Landed)

	w.add("b")
	id = w.land("b")
	reaches(2, "scheduled")
	kite.SetState(2, "canceled")
	reaches(3, "scheduled")
	w.cancel(id)
	reaches(3, "canceled")

	// This one is stopped while no process follows it.
	w.add("c")
	id = w.land("c")
	reaches(4, "scheduled")
	w.closeGate("orchestrator-build")
	w.processes[0].stop()
	w.restart()
	w.cancel(id)
	w.eventually("the build is stopped", func() bool {
		return !slices.ContainsFunc(w.listBuilds(), func(b *pb.Build) bool { return entity.BuildStatus(b.Status).Live() })
	})
	reaches(4, "scheduled")
	w.openGate("orchestrator-build")
	reaches(4, "canceled")
	assert.NotContains(t, w.processes[0].output(), buildkitetest.Token)
}

func TestAWorkflowIsDispatchedOnceThroughKill9(t *testing.T) {
	t.Parallel()
	var repo *githubtest.Repo
	w := newRemoteWorld(t, func(w *world) (keys string) {
		repo, keys = w.onGitHub()
		repo.CI.AddWorkflow("queue.yml")
		return keys + ", build: {github_actions: {workflow: queue.yml, poll: 100ms}}"
	})
	w.addSkippingCI("a")
	id := w.land("a")
	w.eventually("the workflow is dispatched", func() bool { return len(repo.CI.Runs()) > 0 })
	w.crash()
	w.restart()
	run := repo.CI.Runs()[0]
	repo.CI.SetRun(run.ID, "success")
	w.ends(id, entity.Landed)
	assert.Len(t, repo.CI.Runs(), 1)
	assert.Equal(t, w.Head(gittest.Trunk), run.Commit)
}

func TestChecksJudgeOnlyTheCandidate(t *testing.T) {
	t.Parallel()
	var repo *githubtest.Repo
	var flaked, cancelled atomic.Bool
	w := newRemoteWorld(t, func(w *world) (keys string) {
		repo, keys = w.onGitHub()
		repo.CI.Automate(func(commit entity.SHA) string {
			switch files := w.Paths(string(commit)); {
			case slices.Contains(files, "broken"), slices.Contains(files, "a") && !flaked.Swap(true):
				return "failure"
			case slices.Contains(files, "hangs"), slices.Contains(files, "a") && !cancelled.Swap(true):
				return "cancelled"
			}
			return "success"
		}, "test")
		return keys + ", build: {parallel: 1, github_checks: {required: [test], poll: 100ms}}"
	})

	// Neither its marker, nor a failure or a cancellation of the same content, holds it up.
	w.addSkippingCI("a")
	w.ends(w.land("a"), entity.Landed)
	w.onceEach("Add a [skip ci]")
	assert.True(t, slices.ContainsFunc(w.listBuilds(), func(b *pb.Build) bool { return b.Summary == `check "test" was cancelled from the CI side` }))

	repo.CI.AddCheck(w.add("broken").Head, 1, "test", "success")
	w.ends(w.land("broken"), entity.Rejected, `check "test" ended as failure`)

	w.add("hangs")
	w.ends(w.land("hangs"), entity.Rejected, "cancelled from the CI side")
	w.trunkHas("a")
}

func TestTimeInTheCIsQueueIsExplainedAndRaisesAnAlarmButIsNotCounted(t *testing.T) {
	t.Parallel()
	kite := buildkitetest.New()
	w := newRemoteWorld(t, func(*world) string {
		return fmt.Sprintf("build: {timeout: 2s, buildkite: {url: %q, organization: acme, pipeline: app, token: %s, poll: 50ms}}", kite.Listen(t), buildkitetest.Token)
	})
	w.add("a")
	id := w.land("a")
	// The alarm comes when the build has waited for longer than its timeout.
	w.eventually("health raises an alarm", func() bool {
		said, _ := w.sq("health")
		return strings.Contains(said, "build 1 of main has waited")
	})
	assert.Contains(t, w.explanation(id).Lines, "build 1 is waiting for an agent on Buildkite")

	kite.SetState(1, "passed")
	w.ends(id, entity.Landed)
	builds := w.listBuilds()
	require.Len(t, builds, 1)
	assert.True(t, builds[0].StartedAt.AsTime().After(w.get(id).AcceptedAt.AsTime().Add(2*time.Second)), "its start leaves out the wait")
	w.awaitWell()
}
