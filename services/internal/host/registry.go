package host

import (
	"os"
	"strings"

	api "github.com/buildkite/go-buildkite/v4"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	githubforge "github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/phabricator"
)

// forges has a row for each key of a queue that is tagged as a forge. The row adds that forge
// to the queue's parts, for both the server and the doctor.
var forges = map[string]func(assembler, config.Queue, *Parts) error{
	"github":      assembler.gitHub,
	"gitlab":      assembler.gitLab,
	"gitea":       assembler.gitea,
	"phabricator": assembler.phabricator,
}

// runners has a row for each key of a build that is tagged as a runner. The row returns the
// runner and its probe, which is zero if it has none.
var runners = map[string]func(assembler, config.Queue, config.Build) (buildrunner.BuildRunner, probe.Probe, error){
	"command":        assembler.command,
	"buildkite":      assembler.buildkite,
	"github_checks":  assembler.gitHubChecks,
	"github_actions": assembler.gitHubActions,
	"gitlab_ci":      assembler.gitLabCI,
	"gitea_checks":   assembler.giteaChecks,
}

// useForge gives the queue a forge, with the settings that every forge has.
func (p *Parts) useForge(site forge.Forge, c config.PullRequests) {
	p.queue.Forge, p.queue.Rules, p.queue.Bots = site, pullrequest.Usual(c.Approvals), c.Bots
	p.queue.Settings.ReuseChecks = c.ReuseChecks
}

// isOnSite reports whether git may be given a forge's token. No other host may be sent it.
func isOnSite(repo, site string) bool {
	return strings.HasPrefix(strings.ToLower(repo), strings.ToLower(site)+"/")
}

func (a assembler) gitHub(q config.Queue, p *Parts) error {
	client, err := a.gitHubClient(q.GitHub)
	if err != nil {
		return err
	}
	site := githubforge.New(githubforge.Config{Client: client, Label: q.GitHub.Label, WebhookSecret: q.GitHub.WebhookSecret})
	p.useForge(site, q.GitHub.PullRequests)
	p.Probes = append(p.Probes, site.Probes(p.queue.Settings)...)
	if isOnSite(q.Repo, q.GitHub.URL) {
		p.Git.Token = client.Account.Token
		p.TokenAdvice = "git uses the credentials in the queue's github block; give it a valid token or App, with Contents: write"
	}
	return nil
}

func (a assembler) gitHubClient(g *config.GitHub) (*github.Client, error) {
	type credential struct {
		url, token, key   string
		app, installation int64
	}
	c, used := github.Config{URL: g.URL, Token: g.Token}, credential{url: g.URL, token: g.Token}
	if g.App != nil {
		key, err := readKey("github.app.key", g.App.KeyFile)
		if err != nil {
			return nil, err
		}
		c.App = &github.App{ID: g.App.ID, Installation: g.App.Installation, Key: key}
		used.key, used.app, used.installation = string(key), g.App.ID, g.App.Installation
	}
	account, err := sharedClient(a, used, func() (*github.Account, error) { return github.NewAccount(c) })
	if err != nil {
		return nil, err
	}
	owner, name, _ := strings.Cut(g.Repository, "/")
	return account.Client(owner, name), nil
}

func (assembler) phabricator(q config.Queue, p *Parts) error {
	site, err := phabricator.New(phabricator.Config(*q.Phabricator))
	if err != nil {
		return err
	}
	p.Git.MakeTree, p.Probes = site.MakeTree, append(p.Probes, site.Probe(p.Git))
	p.changes = func(repo *gitrepo.Repo) changeprovider.Provider { return site.Provider(repo, gitchanges.New(repo)) }
	return nil
}

func (a assembler) command(_ config.Queue, b config.Build) (buildrunner.BuildRunner, probe.Probe, error) {
	opts := []local.Option{
		local.Command(b.Command), local.Dir(a.dir.Builds()), local.Parallel(b.Parallel), local.Share(a.slots),
		local.Inherit(os.Environ()), local.Env(b.Variables()), local.Secrets(a.config.SecretsOf(b)...), local.Sandbox(SandboxOf(a.sandbox, b)),
		local.CandidateBranch(b.CandidateBranch), local.SQ(a.config.SQ),
	}
	if b.Image != "" {
		opts = append(opts, local.InContainer(local.Container{Image: b.Image, Engine: b.Engine, Memory: b.MemoryBytes(), CPUs: b.CPUs}))
	}
	runner := local.New(opts...)
	return runner, runner.Probe(), nil
}

func (a assembler) buildkite(_ config.Queue, b config.Build) (buildrunner.BuildRunner, probe.Probe, error) {
	access := buildkite.ClientConfig{Token: b.Buildkite.Token, URL: b.Buildkite.URL}
	client, err := sharedClient(a, access, func() (*api.Client, error) { return buildkite.NewClient(access) })
	c := buildkite.Config{Client: client, Organization: b.Buildkite.Organization, Pipeline: b.Buildkite.Pipeline, Env: b.Env, Poll: b.Buildkite.Poll}
	c.Secrets = a.config.SecretsOf(b)
	return buildkite.New(c), c.Probe(len(b.Reports) > 0), err
}

func (a assembler) gitHubChecks(q config.Queue, b config.Build) (buildrunner.BuildRunner, probe.Probe, error) {
	client, err := a.gitHubClient(q.GitHub)
	c := githubchecks.Config{Client: client, Required: b.GitHubChecks.Required, Grace: b.GitHubChecks.Grace, Poll: b.GitHubChecks.Poll}
	return githubchecks.New(c), c.Probe(), err
}

func (a assembler) gitHubActions(q config.Queue, b config.Build) (buildrunner.BuildRunner, probe.Probe, error) {
	client, err := a.gitHubClient(q.GitHub)
	c := githubactions.Config{Client: client, Workflow: b.GitHubActions.Workflow, Poll: b.GitHubActions.Poll}
	return githubactions.New(c), c.Probe(), err
}
