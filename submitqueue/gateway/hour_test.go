package gateway

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// A hundred pull requests are labelled at once. Every two minutes one lands and
// another joins, while each runner keeps twenty builds of fifteen minutes going.
// Each runner has a user of its own, so that one hour measures all three.
func TestABusyHourStaysWithinTheLimits(t *testing.T) {
	const queued, parallel, buildTime, landEvery = 100, 20, 15 * time.Minute, 2 * time.Minute
	withForge(t, func(t *testing.T, w *forgeWorld) {
		head, trunk := w.Write("shared", nil).Head, w.Head("main")
		w.open()
		var pulls []*githubtest.Pull
		join := func() {
			pulls = append(pulls, w.propose(head))
			pulls[len(pulls)-1].Label(writer, "land")
		}
		for range queued {
			join()
		}

		clientOf := func(login string) *github.Client {
			account, err := github.NewAccount(github.Config{URL: w.hub.URL, Token: w.hub.Token(login), Transport: w.hub})
			require.NoError(t, err)
			return account.Client(w.Owner, w.Name)
		}
		kite := buildkitetest.New()
		kite.Limit(50)
		kiteClient, err := buildkite.NewClient(buildkite.ClientConfig{Token: buildkitetest.Token, Transport: kite})
		require.NoError(t, err)
		kite.Agent(func(api.Build) string { time.Sleep(buildTime); return "passed" })
		w.CI.AddWorkflow("queue.yml")
		w.CI.Automate(func(entity.SHA) string { time.Sleep(buildTime); return "success" })
		var branches strings.Builder
		for n := range int64(parallel * time.Hour / buildTime) {
			fmt.Fprintf(&branches, "create refs/heads/%s %s\n", entity.BuildID{Queue: "actions", Number: n + 1}.Branch(), head)
		}
		w.Pipe(branches.String(), "update-ref", "--stdin")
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
							w.CI.Push(id.Branch(), spec.Commit, "test")
						} else {
							spec.Commit = head
						}
						result, err := runner.Run(w.ctx, spec, io.Discard)
						assert.True(t, result.Passed, "%s: %v", id.Branch(), err)
					}
				})
			}
		}

		v := pullrequest.New(w.target, pullrequest.Usual(1)...)
		validate := func(glance bool, requests ...entity.Request) {
			submissions := wire.Map(requests, func(r entity.Request) entity.Submission { return r.Submission })
			for {
				objections, err := v.Validate(w.ctx, validator.Check{Requests: submissions, Glance: glance})
				if require.Empty(t, objections); !errs.IsOutage(err) {
					require.NoError(t, err)
					return
				}
				time.Sleep(5 * time.Second)
			}
		}
		var entered, landed int64
		for start := time.Now(); time.Since(start) < time.Hour; {
			w.pass(pollInterval)
			active := w.list(false)
			for _, r := range active {
				if r.ID.Number > entered {
					validate(false, r)
					entered++
				}
			}
			validate(true, active...)
			if time.Since(start) > time.Duration(landed+1)*landEvery {
				validate(false, active[0])
				w.move(active[0], entity.Progress{Status: entity.Landed, Commit: trunk})
				landed++
				join()
			}
		}
		builds.Wait()

		own, edits := w.hub.Usage(githubtest.Bot), countCalls(w.hub.Calls(), "PATCH /repos/{owner}/{repo}/issues/comments")
		t.Logf("pull requests: %+v; %d edits for %d changes of position", own, edits, landed*(queued-1))
		assert.Less(t, edits, 650)
		for _, login := range []string{"actions", "checks"} {
			ci := w.hub.Usage(login)
			t.Logf("%s: %+v", login, ci)
			assert.Zero(t, own.Limited+ci.Limited)
			assert.Less(t, own.Counted+ci.Counted, githubtest.CallsPerHour/2, login)
			assert.Less(t, own.CreationsPerHour+ci.CreationsPerHour, githubtest.CreationsPerHour, login)
		}
		t.Logf("buildkite: %d calls", len(kite.Calls()))
		for _, call := range kite.Calls() {
			require.NotEqual(t, http.StatusTooManyRequests, call.Status)
		}
		for i, pull := range pulls[:entered] {
			assert.Contains(t, w.reply(pull), map[bool]string{true: "**Landed**", false: "In the queue"}[int64(i) < landed])
			assert.Equal(t, int64(i) < landed, pull.State().Closed)
		}
		assert.NotContains(t, w.reply(pulls[queued-1]), "position 100")
	})
}
