package gateway

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/gitlabci"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

const queued, parallel, buildTime, landEvery = 100, 20, 15 * time.Minute, 2 * time.Minute

// passBusyHour labels a hundred pull requests at once, half of which wait all hour for a code
// owner. Trunk has every rule that costs a call. Every two minutes one lands and another joins.
func (w *forgeWorld) passBusyHour(head entity.SHA) {
	t, trunk := w.t, w.trunk()
	w.site.Protect(forgetest.Protection{Approvals: 1, CodeOwners: true, Threads: true, Checks: []string{"lint"}})
	w.site.SetCheck(head, "lint", forge.Passed)
	w.open()
	var pulls, unready []forgetest.Pull
	join := func(list *[]forgetest.Pull) forgetest.Pull {
		pull := w.propose(head)
		pull.Label(writer)
		*list = append(*list, pull)
		return pull
	}
	for range queued / 2 {
		join(&pulls).Approve(forgetest.Owner)
		join(&unready)
	}

	v := pullrequest.New(w.target, pullrequest.Usual(1)...)
	validate := func(check validator.Check, requests ...entity.Request) []validator.Objection {
		check.Requests = wire.Map(requests, func(r entity.Request) entity.Submission { return r.Submission })
		for ; ; time.Sleep(5 * time.Second) {
			objections, err := v.Validate(w.ctx, check)
			unreadable := len(objections) > 0 && strings.Contains(objections[0].Reason, "rate limits")
			if !unreadable && !errs.IsOutage(err) {
				require.NoError(t, err)
				return objections
			}
		}
	}
	var (
		entered, landed int64
		waiting         []entity.RequestID
	)
	for start := time.Now(); time.Since(start) < time.Hour; {
		w.pass(pollInterval)
		for _, r := range w.list(false) {
			if r.ID.Number <= entered {
				continue
			}
			entered++
			if objections := validate(validator.Check{}, r); len(objections) > 0 {
				waiting = append(waiting, r.ID)
				w.move(r, entity.Progress{Status: entity.Waiting, Reason: objections[0].Reason})
			}
		}
		active := slices.DeleteFunc(w.list(false), func(r entity.Request) bool { return r.ID.Number > entered })
		require.Len(t, validate(validator.Check{Glance: true, Waiting: waiting}, active...), len(waiting))
		if time.Since(start) > time.Duration(landed+1)*landEvery {
			next := active[slices.IndexFunc(active, func(r entity.Request) bool { return r.Status != entity.Waiting })]
			require.Empty(t, validate(validator.Check{Landing: true}, next))
			w.move(next, entity.Progress{Status: entity.Landed, Commit: trunk})
			landed++
			join(&pulls).Approve(forgetest.Owner)
		}
	}
	w.pass(pollInterval)

	edits := w.site.Tap().Count(forgetest.EditComment)
	t.Logf("%d edits for %d changes of position", edits, landed*(queued/2-1))
	assert.Less(t, edits, 650)
	for _, pull := range unready {
		assert.Contains(t, w.reply(pull), "waits for a code owner's approval")
	}
	for i, pull := range pulls[:int(entered)-len(unready)] {
		assert.Contains(t, w.reply(pull), map[bool]string{true: "**Landed**", false: "In the queue"}[int64(i) < landed])
		assert.Equal(t, int64(i) < landed, pull.State().Closed)
	}
	assert.NotContains(t, w.reply(pulls[queued/2-1]), "position 50")
}

// Each runner keeps twenty builds of fifteen minutes going. Each has a user of its own, so that
// one hour measures all three.
func TestABusyHourStaysWithinTheLimits(t *testing.T) {
	withGitHub(t, func(t *testing.T, w *forgeWorld, repo *githubtest.Repo) {
		head, trunk := w.commit("shared"), w.trunk()
		hub := repo.Server()

		clientOf := func(login string) *github.Client {
			account, err := github.NewAccount(github.Config{URL: hub.URL, Token: hub.Token(login), Transport: hub})
			require.NoError(t, err)
			return account.Client(repo.Owner, repo.Name)
		}
		kite := buildkitetest.New()
		kite.Limit(50)
		kiteClient, err := buildkite.NewClient(buildkite.ClientConfig{Token: buildkitetest.Token, Transport: kite})
		require.NoError(t, err)
		kite.Agent(func(api.Build) string { time.Sleep(buildTime); return "passed" })
		repo.CI.AddWorkflow("queue.yml")
		repo.CI.Automate(func(entity.SHA) string { time.Sleep(buildTime); return "success" })
		var branches strings.Builder
		for n := range int64(parallel * time.Hour / buildTime) {
			fmt.Fprintf(&branches, "create refs/heads/%s %s\n", entity.BuildID{Queue: "actions", Number: n + 1}.Branch(), head)
		}
		repo.Pipe(branches.String(), "update-ref", "--stdin")
		var builds sync.WaitGroup
		for name, runner := range map[string]buildrunner.BuildRunner{
			"buildkite": buildkite.New(buildkite.Config{Client: kiteClient, Organization: buildkitetest.Organization, Pipeline: buildkitetest.Pipeline}),
			"actions":   githubactions.New(githubactions.Config{Client: clientOf("actions"), Workflow: "queue.yml"}),
			"checks":    githubchecks.New(githubchecks.Config{Client: clientOf("checks"), Required: []string{"test"}}),
		} {
			for slot := range int64(parallel) {
				builds.Go(func() {
					for round := range int64(time.Hour / buildTime) {
						id := entity.BuildID{Queue: name, Number: 1 + round*parallel + slot}
						spec := buildrunner.Spec{ID: id, Commit: entity.SHA(fmt.Sprintf("%.20x", sha256.Sum256([]byte(id.Branch())))), Base: trunk}
						if name == "checks" {
							repo.CI.Push(id.Branch(), spec.Commit, "test")
						} else {
							spec.Commit = head
						}
						result, err := runner.Run(w.ctx, spec, io.Discard)
						assert.True(t, result.Passed, "%s: %v", id.Branch(), err)
					}
				})
			}
		}

		w.passBusyHour(head)
		builds.Wait()

		own := hub.Usage(githubtest.Bot)
		t.Logf("pull requests: %+v", own)
		assert.Less(t, own.QueryPoints, githubtest.QueryPointsPerHour/4)
		for _, login := range []string{"actions", "checks"} {
			ci := hub.Usage(login)
			t.Logf("%s: %+v", login, ci)
			assert.Zero(t, own.Limited+ci.Limited)
			assert.Less(t, own.Counted+ci.Counted, githubtest.CallsPerHour/2, login)
			assert.Less(t, own.CreationsPerHour+ci.CreationsPerHour, githubtest.CreationsPerHour, login)
		}
		t.Logf("buildkite: %d calls", len(kite.Calls()))
		for _, call := range kite.Calls() {
			require.NotEqual(t, http.StatusTooManyRequests, call.Status)
		}
	})
}

// The same user runs the pipelines, twenty at a time.
func TestABusyHourStaysWithinGitLabsLimits(t *testing.T) {
	withSite(t, gitlabtest.Site, func(t *testing.T, w *forgeWorld) {
		lab, head := w.site.(*gitlabtest.Driver), w.commit("shared")
		lab.Configure(func(c *gitlabtest.Settings) { c.CIConfig = "test: {script: make}" })
		lab.Runners(func(gitlabtest.Pipeline) gitlabtest.Job {
			time.Sleep(buildTime)
			return gitlabtest.Job{Status: "success"}
		})
		runner := gitlabci.New(gitlabci.Config{Client: lab.Client()})
		var builds sync.WaitGroup
		for slot := range int64(parallel) {
			builds.Go(func() {
				for round := range int64(time.Hour / buildTime) {
					id := entity.BuildID{Queue: "main", Number: 1 + round*parallel + slot}
					lab.WriteRef("refs/heads/"+id.Branch(), head)
					result, err := runner.Run(w.ctx, buildrunner.Spec{ID: id, Commit: head}, io.Discard)
					assert.True(t, result.Passed, "%s: %v", id.Branch(), err)
				}
			})
		}
		w.passBusyHour(head)
		builds.Wait()

		usage := lab.Usage()
		t.Logf("%+v", usage)
		assert.Zero(t, usage.Limited)
		assert.Less(t, usage.CallsPerMinute, gitlabtest.CallsPerMinute)
		assert.Less(t, usage.Calls, 7500)
	})
}
