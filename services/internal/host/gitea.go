package host

import (
	"strings"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/giteachecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitea"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

func (a assembler) gitea(q config.Queue, p *Parts) error {
	site, err := a.giteaForge(q.Gitea)
	if err != nil {
		return err
	}
	p.useForge(site, q.Gitea.PullRequests)
	p.Probes = append(p.Probes, site.Probes(p.queue.Settings)...)
	if isOnSite(q.Repo, q.Gitea.URL) {
		p.Git.Token = site.Remote().Token
		p.TokenAdvice = "git uses the token in the queue's gitea block; give it the scope write:repository, and its account Write access"
	}
	return nil
}

func (a assembler) giteaForge(g *config.Gitea) (*gitea.Forge, error) {
	credential := gitea.AccountConfig{URL: g.URL, Token: g.Token}
	account, err := sharedClient(a, credential, func() (*gitea.Account, error) { return gitea.NewAccount(credential) })
	owner, name, _ := strings.Cut(g.Repository, "/")
	return gitea.New(gitea.Config{Account: account, Owner: owner, Name: name, Label: g.Label, WebhookSecret: g.WebhookSecret}), err
}

func (a assembler) giteaChecks(q config.Queue, b config.Build) (buildrunner.BuildRunner, probe.Probe, error) {
	site, err := a.giteaForge(q.Gitea)
	runner := giteachecks.New(giteachecks.Config{Forge: site, Required: b.GiteaChecks.Required, Grace: b.GiteaChecks.Grace, Poll: b.GiteaChecks.Poll})
	return runner, runner.Probe(), err
}
