package doctor_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/internal/models/phabtest"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/doctor"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A report has each finding as "status: detail; mend", by the name of its check.
type report map[string]string

// examine also checks that nothing is left in the config's directory.
func examine(t *testing.T, format string, args ...any) report {
	t.Helper()
	dir, found := t.TempDir(), report{}
	load := func() (*config.Config, error) { return config.Parse(fmt.Appendf(nil, format, args...), dir) }
	require.NoError(t, doctor.Examine(t.Context(), load, nil, func(f probe.Finding) {
		assert.Equal(t, f.Status == probe.StatusOK, f.Mend == "", "%+v", f)
		found[f.Check] = fmt.Sprintf("%s: %s; %s", f.Status, f.Detail, f.Mend)
	}))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
	return found
}

// is checks these findings against patterns, and that every other one is ok.
func (r report) is(t *testing.T, want report) {
	t.Helper()
	for check, pattern := range want {
		assert.Regexp(t, "^"+pattern, r[check], check)
	}
	for check, finding := range r {
		if want[check] == "" {
			assert.Regexp(t, "^ok", finding, check)
		}
	}
}

const local = "queues: [{name: main, repo: %q, build: {command: make}}]\n"

func TestTheServerAndGit(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	refs := remote.Git("for-each-ref")
	receiver := httptest.NewServer(nil)
	const hooks = "hooks: [{name: chat, url: %q, secret: 0123456789abcdef}]\n"
	examine(t, local+hooks, remote.Dir, receiver.URL).is(t, report{"database": "ok", "trunk's rules": "ok", "git push": "ok", "hook chat": "ok"})
	assert.Equal(t, refs, remote.Git("for-each-ref"))

	examine(t, "queus: []").is(t, report{"config": `fail: line 1: unknown key "queus"`})

	receiver.Close()
	remote.Hook("pre-receive", "echo not today; exit 1")
	found := examine(t, local+hooks+"database: mysql://sq:hunter22@%s/sq\ndata_dir: %s/HEAD/sq\ntls: {cert: a.pem, key: b.pem}",
		remote.Dir, receiver.URL, receiver.Listener.Addr(), remote.Dir)
	found.is(t, report{
		"config": "fail: .*a.pem", "data directory": "fail: cannot write", "database": "fail: .*the server runs",
		"hook chat": "warn", "git push": "fail: .*not today.*write access",
	})
	assert.NotContains(t, fmt.Sprint(found), "hunter22")

	examine(t, local+"listen: 0.0.0.0:7070", remote.Dir+".gone").is(t, report{"config": "fail: .*no tokens", "git read": "fail: .*ls-remote"})
}

func TestARuleOnCommitsIsToldFromALackOfAccess(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("main", gittest.Files{"a": "a"})
	remote.CheckCommits(`test "$(git log -1 --format=%ce $commit)" = queue@example.com`)
	examine(t, local, remote.Dir).is(t, report{"git push": "warn: pushes work.*set the queue's committer", "trunk's rules": "warn"})

	const config = "queues: [{name: main, repo: %q, build: {command: make}, committer: {email: queue@example.com, signing_key: %q}}]"
	key := gittest.NewSigningKey(t, "ed25519")
	examine(t, config, remote.Dir, key.Path).is(t, report{"trunk's rules": "warn: .*cannot be tried"})
	examine(t, config, remote.Dir, key.Path+".pub").is(t, report{"git read": "fail: .*not an SSH private key"})
	assert.Equal(t, "refs/heads/main", remote.Git("for-each-ref", "--format=%(refname)"))
}

func TestATrunkThatIsCheckedOut(t *testing.T) {
	t.Parallel()
	remote, clone := gittest.NewRemote(t), filepath.Join(t.TempDir(), "clone")
	remote.Git("clone", "--quiet", remote.Dir, clone)
	examine(t, local, clone).is(t, report{"git push": "fail: main is checked out"})
}

func TestBuildkite(t *testing.T) {
	t.Parallel()
	kite, remote := buildkitetest.New(), gittest.NewRemote(t)
	url := kite.Listen(t)
	finds := func(pipeline, token, want string) {
		t.Helper()
		examine(t, "queues: [{name: main, repo: %q, build: {buildkite: {url: %q, organization: acme, pipeline: %s, token: %s}}}]",
			remote.Dir, url, pipeline, token).is(t, report{"buildkite": want})
	}
	finds("app", buildkitetest.Token, "ok")
	finds("app", "expired", "fail: .*401.*API access token")
	finds("typo", buildkitetest.Token, "fail: cannot list the builds of acme/typo")
	examine(t, "queues: [{name: main, repo: %q, build: {reports: [r.xml], buildkite: {url: %q, organization: acme, pipeline: app, token: %s}}}]",
		remote.Dir, url, buildkitetest.Token).is(t, report{"buildkite": "fail: .*read_artifacts"})
	kite.SetScopes("read_builds")
	finds("app", buildkitetest.Token, "fail: .*write_builds")
	kite.SetScopes("read_builds", "write_builds", "read_pipelines")
	kite.EditPipeline(func(p *api.Pipeline) {
		p.Provider.Settings = &api.GitHubSettings{TriggerMode: "code", BuildBranches: true}
	})
	finds("app", buildkitetest.Token, `warn: .*built twice.*!sq/\*`)
	kite.EditPipeline(func(p *api.Pipeline) { p.ArchivedAt = api.NewTimestamp(time.Now()) })
	finds("app", buildkitetest.Token, "fail: .*archived")
	examine(t, "queues: [{name: main, repo: %q, stovepipe: {buildkite: {url: %q, organization: acme, pipeline: app, token: expired}}}]",
		remote.Dir, url).is(t, report{"stovepipe buildkite": "fail: .*401"})
	assert.Empty(t, kite.Builds())
}

func TestPhabricatorAndTango(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	site, tango := phabtest.New(t, remote).Config(), httptest.NewServer(nil)
	finds := func(token, staging string, want report) {
		t.Helper()
		examine(t, "queues: [{name: main, repo: %q, build: {command: make}, analyzer: {tango: {address: %q, remote: app}},"+
			" phabricator: {url: %q, token: %s, repository: %s, staging: %q}}]",
			remote.Dir, tango.Listener.Addr(), site.URL, token, site.Repository, staging).is(t, want)
	}
	finds(site.Token, site.Staging, report{"phabricator": "ok", "tango": "ok"})
	finds(site.Token, site.Staging+".gone", report{"phabricator": "fail: .*check staging"})
	tango.Close()
	finds("api-revoked", site.Staging, report{"phabricator": "fail: .*ERR-INVALID-AUTH", "tango": "fail: .*start Tango"})
}

// sampleWorkflow is the one that the docs tell users to copy.
func sampleWorkflow(t *testing.T) string {
	page, err := os.ReadFile("../../../docs/github-actions.md")
	require.NoError(t, err)
	return regexp.MustCompile("(?s)```yaml\n(name: queue.*?)```").FindStringSubmatch(string(page))[1]
}

func TestGitHub(t *testing.T) {
	t.Parallel()
	server := githubtest.New(t).Listen()
	repo, token := server.NewRepo("acme", "app"), server.Token(githubtest.Bot)
	const actions, checks = "github_actions: {workflow: queue.yml}", "github_checks: {required: [test]}"
	finds := func(token, runner string, want report) {
		t.Helper()
		examine(t, "queues: [{name: main, repo: %q, github: {url: %q, repository: acme/app, token: %s, webhook_secret: 0123456789abcdef}, build: {%s}}]",
			repo.CloneURL(), server.URL, token, runner).is(t, want)
	}
	hook := func(secret string, answer int) []*gh.Hook {
		return []*gh.Hook{{
			Active: new(true), Events: []string{"pull_request", "issue_comment"}, LastResponse: map[string]any{"code": answer},
			Config: &gh.HookConfig{URL: new("https://queue.example/webhooks/github"), ContentType: new("json"), Secret: &secret},
		}}
	}
	workflow := func(text string) { repo.Write(gittest.Trunk, gittest.Files{".github/workflows/queue.yml": text}) }

	finds("expired", actions, report{"git read": "fail", "github credentials": "fail: .*401"})
	finds(server.FineGrainedToken(githubtest.Bot, githubtest.Bot), actions, report{"github credentials": "fail: .*only a collaborator.*sq setup github"})
	finds(server.FineGrainedToken(githubtest.Bot, "acme"), checks, report{"webhook": "warn", "github_checks": "fail: .*fine-grained token cannot call the Checks API"})
	finds(token, actions, report{"webhook": "warn: .*no webhook", "github_actions": "fail: .*sees no workflow"})

	repo.CI.AddWorkflow("queue.yml")
	workflow(strings.Replace(sampleWorkflow(t), "      base:", "      other:", 1))
	repo.Configure(githubtest.Settings{Hooks: hook("", 204), Rulesets: []githubtest.Ruleset{{Name: "trunk", Rule: "pull_request", Bypass: "pull_requests_only"}}})
	finds(token, actions, report{
		"webhook": "fail: .*no secret", "branch protection": `fail: .*ruleset "trunk".*bypass list.*"Exempt"`, "github_actions": `fail: .*input "base"`,
	})

	repo.Configure(githubtest.Settings{Hooks: hook("********", 401), Protection: &gh.Protection{
		RequiredPullRequestReviews: &gh.PullRequestReviewsEnforcement{},
		RequiredStatusChecks:       &gh.RequiredStatusChecks{Contexts: &[]string{"test"}},
	}})
	repo.CI.AddCheck(repo.Head(gittest.Trunk), 1, "tests", "success")
	finds(token, checks, report{
		"webhook": "fail: .*signature", "branch protection": "fail: .*requires a pull request.*requires status checks",
		"github_checks": `warn: .*\["test"\].*\["tests"\]`,
	})

	workflow(sampleWorkflow(t))
	repo.CI.SetStatus(repo.Head(gittest.Trunk), "test", "success")
	repo.Configure(githubtest.Settings{
		Hooks:    hook("********", 204),
		Rulesets: []githubtest.Ruleset{{Rule: "non_fast_forward", Bypass: "never"}, {Rule: "pull_request", Bypass: "always"}},
		Protection: &gh.Protection{RequiredPullRequestReviews: &gh.PullRequestReviewsEnforcement{
			BypassPullRequestAllowances: &gh.BypassPullRequestAllowances{Users: []*gh.User{{Login: new(githubtest.Bot)}}},
		}},
	})
	finds(token, actions, report{"github permissions": "ok", "webhook": "ok", "branch protection": "ok", "github_actions": "ok"})
	finds(token, checks, report{"github_checks": "ok"})
	assert.Empty(t, repo.CI.Runs())

	repo.Configure(githubtest.Settings{Protection: &gh.Protection{}, NoAdministration: true})
	for _, route := range []string{"POST /repos", "/hooks"} {
		server.Fail(githubtest.Fault{Match: route, Status: 403, Message: "Resource not accessible by personal access token"})
	}
	finds(token, actions, report{
		"github permissions": "fail: .*Pull requests: write and Commit statuses: write", "github_actions": "fail: .*Actions: write",
		"webhook": "warn: .*Webhooks: read", "branch protection": "fail: .*nothing will land.*an administrator",
	})
}
