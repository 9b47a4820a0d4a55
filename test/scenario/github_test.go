package scenario

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	buildkite "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/promises"
)

func TestPullRequestsLandUnderEveryStrategyWithEveryRunner(t *testing.T) {
	t.Parallel()
	w := newHubWorld(t)
	type queue struct {
		*githubtest.Repo
		strategy entity.Strategy
		landing  entity.LandingMethod
		pulls    []*githubtest.Pull
		// builds counts those that its CI ran.
		builds func() int
	}
	var queues []queue
	for _, strategy := range strategies() {
		for _, runner := range []string{"buildkite", "github_checks", "github_actions"} {
			repo := w.hub.NewRepo("acme", runner+"-"+string(strategy))
			q := queue{Repo: repo, strategy: strategy, landing: entity.ByPush, builds: func() int { return len(repo.CI.Runs()) }}
			if runner == "buildkite" && strategy == entity.Squash {
				q.landing = entity.ByForge
			}
			var keys string
			switch pass := func(entity.SHA) string { return "success" }; runner {
			case "buildkite":
				ci := buildkitetest.New()
				ci.Agent(func(buildkite.Build) string { return "passed" })
				keys = fmt.Sprintf("url: %q, token: %s, organization: acme, pipeline: app", ci.Listen(t), buildkitetest.Token)
				q.builds = func() int { return len(ci.Builds()) }
			case "github_checks":
				repo.CI.Automate(pass, "test")
				keys = "required: [test]"
			case "github_actions":
				repo.CI.AddWorkflow("queue.yml")
				repo.CI.Automate(pass)
				keys = "workflow: queue.yml"
			}
			// Each queue has its own user, or they would soon reach GitHub's limit together.
			w.addQueue(repo, "token: "+w.hub.Token(repo.Name),
				fmt.Sprintf("branch: main, strategy: %s, landing: %s, poll: 5s, build: {parallel: 1, %s: {%s, poll: 300ms}}", strategy, q.landing, runner, keys))
			q.pulls = []*githubtest.Pull{
				propose(repo, "labelled", "main"), propose(repo, "commented", "main"),
				repo.ProposeFromFork("forked", gittest.Files{"forked": "1"}).Approve(),
				propose(repo, "low", "main"), propose(repo, "middle", "low"), propose(repo, "high", "middle"), propose(repo, "unasked", "high"),
			}
			queues = append(queues, q)
		}
	}
	w.start()
	for _, q := range queues {
		q.pulls[0].Label(githubtest.Writer, "land")
		q.pulls[1].Comment(githubtest.Writer, "/land")
		q.pulls[2].Label(githubtest.Writer, "land")
		q.Webhook(w.hookURL(), deliverySecret)
		q.pulls[5].Label(githubtest.Writer, "land")
	}
	for _, q := range queues {
		for i, pull := range q.pulls[:6] {
			w.landed(q.Repo, pull)
			if isFork := i == 2; !isFork || q.strategy == entity.Merge || q.landing == entity.ByForge {
				assert.True(t, pull.State().Merged, "%s #%d", q.Name, pull.Number)
			}
		}
		assert.False(t, q.pulls[6].State().Closed, "a pull request that is stacked on one that landed stays open")
		assert.Empty(t, q.pulls[6].Replies())
		assert.ElementsMatch(t, []string{"README.md", "labelled", "commented", "forked", "low", "middle", "high"}, q.Paths("main"))
		assert.Positive(t, q.builds(), q.Name)
		audit, err := w.gateway.Audit(w.ctx, &pb.AuditRequest{Queue: q.Name})
		require.NoError(t, err)
		assert.Empty(t, audit.Problems, q.Name)
	}
}

func TestAnAppTakesOnlySignedDeliveriesAndTellsNoSecret(t *testing.T) {
	t.Parallel()
	w := newHubWorld(t)
	repo, app := w.hub.NewRepo("acme", "main"), w.hub.App()
	w.Remote = repo.Remote
	w.callWitness(promises.Config{Queue: repo.Name, NoBuildRecords: true})
	key := filepath.Join(w.dir, "app.pem")
	require.NoError(t, os.WriteFile(key, app.Key, 0o600))
	// Each build shows its environment, and each git its arguments.
	arguments := filepath.Join(w.dir, "arguments")
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	gittest.Script(t, filepath.Join(w.dir, "git"), fmt.Sprintf(`echo "$@" >>%q; exec %q "$@"`, arguments, git))
	w.env = []string{"HOOK=" + deliverySecret, "PATH=" + w.dir + ":" + os.Getenv("PATH")}
	w.addQueue(repo, fmt.Sprintf("app: {id: %d, installation: %d, key: %q}", app.ID, app.Installation, key),
		`branch: main, strategy: squash, poll: 1s, build: {command: "env; ! git grep BROKEN", parallel: 1, retries: 0}`)
	w.queues[0] = strings.Replace(w.queues[0], deliverySecret, `"${HOOK}"`, 1)
	pull, good := propose(repo, "cancelled", "main"), propose(repo, "good", "main")
	broken := repo.Propose("broken", "main", gittest.Files{"broken": "BROKEN"}).Approve()
	w.start()
	repo.Webhook(w.hookURL(), deliverySecret)
	requests := func() int {
		list, err := w.gateway.List(w.ctx, &pb.ListRequest{All: true})
		require.NoError(t, err)
		return len(list.Requests)
	}
	post := func(d githubtest.Delivery, secret string) int {
		req := d.Request(w.hookURL(), secret)
		req.Host = "queue.example.com" // as behind a proxy
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		resp.Body.Close()
		return resp.StatusCode
	}

	t.Log("Deliveries that come again, out of order and after a cancel revive nothing.")
	w.pause()
	pull.Label(githubtest.Writer, "land")
	w.says(pull, "at position 1")
	pull.Comment(githubtest.Reviewer, "/cancel")
	w.says(pull, "cancelled by github:"+githubtest.Reviewer)
	w.shows(repo, pull, "error")
	deliveries := repo.Deliveries()
	for _, d := range slices.Backward(deliveries) {
		assert.Equal(t, http.StatusNoContent, post(d, deliverySecret))
	}
	last := deliveries[len(deliveries)-1]
	assert.Equal(t, http.StatusUnauthorized, post(last, ""))
	assert.Equal(t, http.StatusUnauthorized, post(last, "some-other-secret"))
	last.Body = append(last.Body, bytes.Repeat([]byte(" "), 25<<20)...)
	assert.Equal(t, http.StatusRequestEntityTooLarge, post(last, deliverySecret))
	w.looks(2)
	assert.Equal(t, 1, requests())

	w.resume()
	good.Comment(githubtest.Writer, "/land")
	w.landed(repo, good)

	t.Log("A failure is told, and no secret is.")
	broken.Label(githubtest.Reviewer, "land")
	comment := w.says(broken, "**Rejected.**")
	w.shows(repo, broken, "failure")
	w.trunkHas("good")
	log, _ := w.sq("logs", fmt.Sprint(requests()))
	require.Contains(t, log, "SQ_COMMIT=")
	args, err := os.ReadFile(arguments)
	require.NoError(t, err)
	require.Contains(t, string(args), "push --porcelain")
	list, _ := w.sq("list", "--all", "--json")
	for _, secret := range append(w.hub.Tokens(), deliverySecret, strings.Split(string(app.Key), "\n")[1]) {
		assert.NotContains(t, w.processes[0].output()+log+string(args)+comment+list, secret)
	}
}
