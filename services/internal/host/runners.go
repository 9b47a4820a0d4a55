package host

import (
	api "github.com/buildkite/go-buildkite/v4"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
)

// runner returns the runner that b, one of q's builds, asks for. Each kind is registered here.
func (d describer) runner(q config.Queue, b config.Build) buildrunner.BuildRunner {
	if c := b.Buildkite; c != nil {
		return buildkite.New(buildkite.Config{
			Client: d.Buildkite.Client(c), Organization: c.Organization, Pipeline: c.Pipeline, Env: b.Env, Poll: c.Poll,
		})
	}
	if c := b.GitHubChecks; c != nil {
		return githubchecks.New(githubchecks.Config{Client: d.GitHub[q.Name], Required: c.Required, Grace: c.Grace, Poll: c.Poll})
	}
	if c := b.GitHubActions; c != nil {
		return githubactions.New(githubactions.Config{Client: d.GitHub[q.Name], Workflow: c.Workflow, Poll: c.Poll})
	}
	return local.New(local.Command(b.Command), local.Dir(d.DataDir.Builds()), local.Parallel(b.Parallel),
		local.Inherit(d.Config.BuildEnv(b)), local.Env(b.Variables()), local.CandidateBranch(b.CandidateBranch))
}

// Buildkite has a client for each token, since the builds that use one share its
// rate limit.
type Buildkite map[buildkite.ClientConfig]*api.Client

// OpenBuildkite makes the clients without calling Buildkite.
func OpenBuildkite(cfg *config.Config) (Buildkite, error) {
	clients := Buildkite{}
	for _, b := range cfg.Builds() {
		if b.Buildkite == nil {
			continue
		}
		client, err := buildkite.NewClient(buildkiteAccess(b.Buildkite))
		if err != nil {
			return nil, err
		}
		clients[buildkiteAccess(b.Buildkite)] = client
	}
	return clients, nil
}

// Client returns the client for a part of the config.
func (b Buildkite) Client(c *config.Buildkite) *api.Client { return b[buildkiteAccess(c)] }

func buildkiteAccess(c *config.Buildkite) buildkite.ClientConfig {
	return buildkite.ClientConfig{Token: c.Token, URL: c.URL}
}
