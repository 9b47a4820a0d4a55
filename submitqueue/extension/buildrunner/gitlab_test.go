package buildrunner_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/gitlabci"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

type lab struct {
	server *gitlabtest.Server
	candidates
}

func newLab(t *testing.T, remote candidates) lab {
	server := gitlabtest.NewOn(t, remote.Remote)
	server.Configure(func(c *gitlabtest.Settings) { c.CIConfig = "test: {script: make}" })
	return lab{server, remote}
}

var labStates = map[string]string{"queued": "pending", "in_progress": "running", "success": "success", "failure": "failed", "cancelled": "canceled"}

func (l lab) newRunner() buildrunner.BuildRunner {
	return gitlabci.New(gitlabci.Config{Client: l.server.Client()})
}

func (l lab) states(number int64) (states []string) {
	for _, p := range l.server.Pipelines() {
		for ours, theirs := range labStates {
			if p.Ref == branch(number) && p.Status() == theirs {
				states = append(states, ours)
			}
		}
	}
	return states
}

func (l lab) set(number int64, state string) {
	l.setJobs(number, gitlabtest.Job{Name: "test", Status: labStates[state]})
}

func (l lab) setJobs(number int64, jobs ...gitlabtest.Job) {
	var latest int64
	for _, p := range l.server.Pipelines() {
		if p.Ref == branch(number) {
			latest = p.ID
		}
	}
	l.server.SetJobs(latest, jobs...)
}

func (l lab) fail(status int, length time.Duration) func() int {
	if status == http.StatusTooManyRequests {
		l.server.Throttle(length)
		return func() int { return l.server.Usage().Limited }
	}
	var refused int
	time.AfterFunc(length, l.server.Tap().Fail(forgetest.Fault{Status: status, Match: func(forgetest.Call) bool { refused++; return true }}))
	return func() int { return refused }
}

func (l lab) loseAnswerToStart() {
	starts := func(c forgetest.Call) bool { return strings.HasSuffix(c.Path, "/pipeline") }
	l.server.Tap().Fail(forgetest.Fault{Match: starts, Status: http.StatusBadGateway, After: true, Times: 1})
}

func onGitLab(t *testing.T, story func(*testing.T, lab)) {
	onEach(t, func(t *testing.T, c ci) { story(t, c.(lab)) }, "gitlab")
}

func TestOnlyAPipelineThatTheQueueAskedForCounts(t *testing.T) {
	onGitLab(t, func(t *testing.T, l lab) {
		passed := gitlabtest.Pipeline{Ref: branch(1), Commit: l.commit, Jobs: []gitlabtest.Job{{Name: "test", Status: "success"}}}
		for source, user := range map[string]string{"api": gitlabtest.Author, "push": gitlabtest.Bot, "external": gitlabtest.Bot} {
			passed.Source, passed.User = source, user
			l.server.AddPipeline(passed)
		}
		r := start(t, l.newRunner(), l.spec(1))
		for _, status := range []string{"pending", "manual"} {
			l.setJobs(1, gitlabtest.Job{Name: "test", Status: status})
			assert.False(t, r.endsWithin(time.Minute), status)
		}
		l.setJobs(1, gitlabtest.Job{Name: "test", Status: "skipped"})
		assert.Equal(t, buildrunner.Result{Summary: "the pipeline ran no job", URL: r.linked()}, r.verdict(t))
	})
}

func TestAPipelineThatGitLabDoesNotMakeFailsTheBuildOnlyIfTheCandidateIsAtFault(t *testing.T) {
	onGitLab(t, func(t *testing.T, l lab) {
		elsewhere := l.spec(1)
		elsewhere.Commit = entity.SHA(strings.Repeat("1", 40))
		for want, r := range map[string]*run{
			"Reference not found":       start(t, l.newRunner(), l.spec(99)),
			"not at the build's commit": start(t, l.newRunner(), elsewhere),
			"to set pipeline variables": start(t, gitlabci.New(gitlabci.Config{Client: l.server.Client(), Variables: true}), l.spec(2)),
		} {
			require.True(t, r.endsWithin(time.Second), want)
			assert.ErrorContains(t, r.err, want)
			assert.False(t, errs.IsOutage(r.err), want)
		}
		assert.Equal(t, []string{"cancelled"}, l.states(1))

		l.server.Configure(func(c *gitlabtest.Settings) { c.CIConfig = "stages: []" })
		want := buildrunner.Result{Summary: "GitLab made no pipeline: jobs config should contain at least one visible job"}
		assert.Equal(t, want, start(t, l.newRunner(), l.spec(2)).verdict(t))
	})
}

func TestABuildThatWouldLeaveOutJobsOfMergeRequestsFails(t *testing.T) {
	onGitLab(t, func(t *testing.T, l lab) {
		const (
			forMergeRequests = "if: $CI_MERGE_REQUEST_ID"
			forQueue         = `if: $CI_COMMIT_BRANCH =~ /^sq(-trunk)?\//`
		)
		l.server.Configure(func(c *gitlabtest.Settings) { c.CIConfig = "" })
		build := func(rules ...string) *run {
			spec, template := l.spec(1), ".rules: &r\n- "+strings.Join(rules, "\n- ")+"\n"
			spec.Commit = l.Commit(branch(1), gittest.Commit{Message: "Change the rules", Files: gittest.Files{
				".gitlab-ci.yml": template + "include: [{local: more.yml, rules: *r}]\ntest: {script: make, rules: *r}\nparent: {trigger: {include: child.yml}}",
				"child.yml":      template + "slow: {script: make, rules: *r}",
			}}).Head
			return start(t, l.newRunner(), spec)
		}
		result := build(forMergeRequests).verdict(t)
		assert.False(t, result.Passed)
		assert.Contains(t, result.Summary, `the include of "more.yml", the job "slow", the job "test"`)
		assert.Contains(t, result.Summary, forQueue)
		assert.Empty(t, l.states(1), "no pipeline is started")

		mended := build(forQueue, forMergeRequests)
		l.set(1, "success")
		assert.True(t, mended.verdict(t).Passed)
	})
}

func TestConfigurationOutsideTheRepositoryIsReadOrNeedsARuleForTheQueue(t *testing.T) {
	onGitLab(t, func(t *testing.T, l lab) {
		build := func(rules string) *run {
			l.server.Configure(func(c *gitlabtest.Settings) {
				c.SharedCI = map[string]string{"ci/base.yml": "include: [{local: tests.yml, rules: " + rules + "}]"}
				c.CIConfig = "make: {script: make}\ngenerated: {rules: " + rules + ", trigger: {strategy: depend, include: {artifact: made.yml, job: make}}}"
			})
			return start(t, l.newRunner(), l.spec(1))
		}
		result := build("[if: $CI_MERGE_REQUEST_ID]").verdict(t)
		assert.False(t, result.Passed)
		assert.Contains(t, result.Summary, `the include of "tests.yml"`)
		assert.Contains(t, result.Summary, `cannot read the rules inside the pipeline of the job "generated"`)
		assert.Contains(t, build("[when: always]").verdict(t).Summary, `the pipeline of the job "generated"`)
		assert.Empty(t, l.states(1), "no pipeline is started")

		mended := build(`[if: '$CI_COMMIT_BRANCH =~ /^sq(-trunk)?\//', if: $CI_MERGE_REQUEST_ID]`)
		l.set(1, "success")
		assert.True(t, mended.verdict(t).Passed)
	})
}

func TestGitLabIsToldWhatToBuildAndExpandsNothing(t *testing.T) {
	onGitLab(t, func(t *testing.T, l lab) {
		l.server.Configure(func(c *gitlabtest.Settings) { c.VariablesRole = "maintainer" })
		spec := l.spec(1)
		spec.Targets = planner.NewTargets("app", "$CI_JOB_TOKEN")
		start(t, gitlabci.New(gitlabci.Config{Client: l.server.Client(), Env: map[string]string{"SUITE": "fast"}}), spec)
		assert.Equal(t, map[string]string{
			"SUITE": "fast", "SQ_QUEUE": "main", "SQ_BUILD_ID": "1", "SQ_COMMIT": string(l.commit), "SQ_BASE": "ba5e", "SQ_TARGETS": "$CI_JOB_TOKEN\napp",
		}, l.server.Pipelines()[0].Variables)
	})
}

func TestFailedTestsComeFromThePipelinesReport(t *testing.T) {
	onGitLab(t, func(t *testing.T, l lab) {
		test := func(name, status, output string) gitlabtest.Test {
			return gitlabtest.Test{Class: "app", Name: name, Status: status, Output: output}
		}
		runner := gitlabci.New(gitlabci.Config{Client: l.server.Client(), Secrets: []string{"the-deploy-password"}})
		quarantined := l.spec(2)
		quarantined.Quarantined = []entity.TestName{"app.flaky"}
		bad, good := start(t, runner, l.spec(1)), start(t, runner, quarantined)
		l.setJobs(1,
			gitlabtest.Job{Name: "test", Status: "failed", Tests: []gitlabtest.Test{
				test("fine", "success", ""), test("left out", "skipped", ""), test("wrong", "failed", "got the-deploy-password"), test("broken", "error", "panic"),
			}},
			gitlabtest.Job{Name: "nightly 1/2", Status: "failed", AllowFailure: true, Tests: []gitlabtest.Test{test("tolerated", "failed", "")}},
			gitlabtest.Job{Name: "lint", Status: "success", ReportError: "JUnit XML parsing failed"},
			gitlabtest.Job{Name: "child", Status: "failed", Bridge: true})
		result := bad.verdict(t)
		assert.Equal(t, `jobs "test", "child" failed`, result.Summary)
		assert.Equal(t, &entity.TestResults{
			Ran: 3, Blocking: 2, Failed: []entity.FailedTest{{Name: "app.wrong", Message: "got [redacted]"}, {Name: "app.broken", Message: "panic"}},
			Problem: `GitLab could not read those of the job "lint": JUnit XML parsing failed`, QuarantinedPassed: map[entity.TestName]bool{},
		}, result.Tests)

		l.setJobs(2, gitlabtest.Job{Name: "test", Status: "success", Tests: []gitlabtest.Test{test("flaky", "success", "")}})
		assert.Equal(t, map[entity.TestName]bool{"app.flaky": true}, good.verdict(t).Tests.QuarantinedPassed)
	})
}
