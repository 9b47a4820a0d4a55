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
	"time"

	buildkite "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestPullRequestsLandUnderEveryStrategyWithEveryRunner(t *testing.T) {
	t.Parallel()
	w := newHubWorld(t)
	type queue struct {
		*githubtest.Repo
		strategy entity.Strategy
		pulls    []*githubtest.Pull
		// builds counts those that its CI ran.
		builds func() int
	}
	var queues []queue
	for _, strategy := range strategies() {
		for _, runner := range []string{"buildkite", "github_checks", "github_actions"} {
			repo := w.hub.NewRepo("acme", runner+"-"+string(strategy))
			q := queue{Repo: repo, strategy: strategy, builds: func() int { return len(repo.CI.Runs()) }}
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
				fmt.Sprintf("branch: main, strategy: %s, poll: 5s, build: {parallel: 1, %s: {%s, poll: 300ms}}", strategy, runner, keys))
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
			if isFork := i == 2; !isFork || q.strategy == entity.Merge {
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

// One server and one App tell all of these stories, in turn.
func TestLifeOnGitHub(t *testing.T) {
	t.Parallel()
	w := newHubWorld(t)
	repo, app := w.hub.NewRepo("acme", "main"), w.hub.App()
	w.Remote = repo.Remote
	w.callWitness(repo.Name, false)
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
	pulls := map[string]*githubtest.Pull{}
	for _, name := range []string{"cancelled", "closed", "draft", "retargeted", "dismissed", "pushed", "revoked", "patient", "low", "by-url"} {
		pulls[name] = propose(repo, name, "main")
	}
	pulls["high"] = propose(repo, "high", "low")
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
	pull := pulls["cancelled"]
	pull.Label(githubtest.Writer, "land")
	w.says(pull, "at position 1")
	pull.Comment(githubtest.Outsider, "/cancel")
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
	w.crash()
	w.restart()
	w.looks(2)
	assert.Equal(t, 1, requests())

	t.Log("With every delivery lost, a new label is a new request, and taking it off cancels that.")
	repo.Webhook("", "")
	pull.Label(githubtest.Writer, "land")
	w.says(pull, "`main/2`")
	pull.Unlabel(githubtest.Writer, "land")
	w.says(pull, "cancelled by github:"+githubtest.Writer)

	t.Log("What changes during the build is noticed before landing.")
	mishaps := []struct {
		name, reason string
		happen       func(*githubtest.Pull)
	}{
		{"closed", "is closed", func(p *githubtest.Pull) { p.Edit(func(s *githubtest.PullState) { s.Closed = true }) }},
		{"draft", "is a draft", func(p *githubtest.Pull) { p.Edit(func(s *githubtest.PullState) { s.Draft = true }) }},
		{"retargeted", `targets "release"`, func(p *githubtest.Pull) { p.Edit(func(s *githubtest.PullState) { s.Base = "release" }) }},
		{"pushed", "has a new head", func(p *githubtest.Pull) { p.Push(gittest.Files{"more": "1"}) }},
		{"dismissed", "is not approved", func(p *githubtest.Pull) { p.Review(githubtest.Reviewer, "CHANGES_REQUESTED") }},
		{"revoked", "may not write", func(*githubtest.Pull) { repo.Revoke(githubtest.Writer) }},
	}
	for _, m := range mishaps {
		asker := map[bool]string{true: githubtest.Writer, false: githubtest.Reviewer}[m.name == "revoked"]
		pulls[m.name].Comment(asker, "/land")
	}
	w.eventually("all are accepted", func() bool { return requests() == 2+len(mishaps) })
	for i := range mishaps {
		w.untilSays(fmt.Sprint(3+i), "when the queue is resumed")
	}
	for _, m := range mishaps {
		m.happen(pulls[m.name])
	}
	w.resume()
	for _, m := range mishaps {
		assert.Contains(t, w.says(pulls[m.name], "**Cancelled.**"), m.reason)
	}

	t.Log("An outage blames nobody.")
	w.pause()
	id := w.land(fmt.Sprint(pulls["patient"].Number))
	w.untilSays(id, "when the queue is resumed")
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		w.hub.Fail(githubtest.Fault{Match: "/graphql", Status: status, Message: "not now", RetryAfter: time.Second, Times: 1})
	}
	w.resume()
	w.landed(repo, pulls["patient"])

	t.Log("The parts of a stack may be asked for one by one, and a branch still lands.")
	w.pause()
	w.add("branch")
	ids := []string{w.land(fmt.Sprint("#", pulls["low"].Number)), w.land(fmt.Sprint(pulls["high"].Number)), w.land("branch")}
	url := fmt.Sprintf("%s/acme/main/pull/%d/files", w.hub.URL, pulls["by-url"].Number)
	ids = append(ids, w.land(url))
	assert.Equal(t, ids[3], w.land(w.get(ids[3]).Changes[0].Uri))
	w.resume()
	w.allLand(ids...)
	for _, name := range []string{"low", "high", "by-url"} {
		w.landed(repo, pulls[name])
	}

	t.Log("A failure is told, and no secret is.")
	broken.Label(githubtest.Reviewer, "land")
	comment := w.says(broken, "**Rejected.**")
	w.shows(repo, broken, "failure")
	w.trunkHas("patient", "low", "high", "branch", "by-url")
	w.onceEach("Change low", "Change high")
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
