package doctor_test

import (
	"strings"
	"testing"
	"time"

	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
)

func TestGitLab(t *testing.T) {
	t.Parallel()
	site := gitlabtest.FreeSite.Serve(t).(*gitlabtest.Driver)
	finds := func(keys string, change func(*gitlabtest.Settings), want report) {
		t.Helper()
		site.Configure(change)
		examine(t, "queues: [{name: main, %s, %s}]", site.Config(), keys).is(t, want)
	}
	const (
		byPush  = "build: {gitlab_ci: {}}"
		byForge = "landing: forge, strategy: squash, build: {gitlab_ci: {variables: true}}"
	)
	hook := map[string]any{"url": "https://sq.example.com/webhooks/gitlab", "merge_requests_events": true, "note_events": false}

	// This is how a new project is set up.
	finds(byPush, func(c *gitlabtest.Settings) {
		c.Protections = []gitlabtest.Protection{{Name: "main", Push: gitlabtest.Maintainer, Merge: gitlabtest.Maintainer}}
	}, report{
		"merge requests": "ok: only Maintainers may ask", "branch protection": "ok: landing: push fits",
		"webhook": "warn: .*no webhook", "gitlab_ci": "fail: .*Missing CI config file",
	})
	finds("landing: forge, "+byPush, func(c *gitlabtest.Settings) {
		c.Members[gitlabtest.Reviewer], c.Webhooks, c.TokenExpires = gitlabtest.Maintainer, []map[string]any{hook}, time.Now().AddDate(0, 0, 3)
		c.CIConfig = "test: {script: make, rules: [if: $CI_PIPELINE_SOURCE == 'merge_request_event']}"
	}, report{
		"gitlab credentials": "warn: the token expires", "webhook": "fail: .*lacks a trigger", "gitlab_ci": `fail: .*would leave out .*the job "test"`,
		"branch protection": "fail: .*cannot land by the strategy rebase; other Maintainers may move main.*or set landing: push",
	})
	finds(byForge, func(c *gitlabtest.Settings) {
		c.Members[gitlabtest.Reviewer], c.TokenExpires, c.MergeMethod = gitlabtest.Developer, time.Now().AddDate(1, 0, 0), "ff"
		hook["note_events"], hook["alert_status"] = true, "temporarily_disabled"
	}, report{"webhook": "fail: .*disabled", "gitlab_ci": "fail: .*may not set a pipeline's variables", "branch protection": "fail: .*behind trunk"})
	finds(byForge, func(c *gitlabtest.Settings) {
		c.Paid, c.AutomaticRebase, c.VariablesRole, hook["alert_status"] = true, true, "maintainer", "executable"
		c.Protections, c.CIConfig = []gitlabtest.Protection{{Name: "main", BotMayMerge: true}}, "test: {script: make, only: [merge_requests, /^sq.main/]}"
	}, report{"branch protection": "ok: landing: forge fits"})
	finds(byPush, func(c *gitlabtest.Settings) { c.Members[gitlabtest.Bot] = gitlabtest.Developer },
		report{"webhook": "warn: only a Maintainer", "branch protection": "fail: .*may not push to main.*or set landing: forge"})

	finds(byPush, func(c *gitlabtest.Settings) { c.Scopes = []string{"read_api"} }, report{"gitlab credentials": "fail: .*scope api"})
	examine(t, "queues: [{name: main, %s, %s}]", strings.Replace(site.Config(), gitlabtest.Token, "revoked", 1), byPush).
		is(t, report{"gitlab credentials": "fail: .*401", "git read": "fail: .*gitlab block"})
}
