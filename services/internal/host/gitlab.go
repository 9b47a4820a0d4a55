package host

import (
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/gitlabci"
	gitlabforge "github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

func (a assembler) gitLab(q config.Queue, p *Parts) error {
	client, err := a.gitLabClient(q.GitLab)
	if err != nil {
		return err
	}
	site := gitlabforge.New(gitlabforge.Config{
		Client: client, Label: q.GitLab.Label, WebhookSecret: q.GitLab.WebhookSecret, Branch: q.Branch, DevelopersMayLand: q.GitLab.DevelopersMayLand,
	})
	p.useForge(site, q.GitLab.PullRequests)
	p.Probes = append(p.Probes, site.Probes(p.queue.Settings)...)
	p.Git.CandidatePushOption = site.Remote().CandidatePushOption
	if isOnSite(q.Repo, q.GitLab.URL) {
		p.Git.Token = client.Account.Token
		p.TokenAdvice = "git uses the token in the queue's gitlab block; give it a valid one, with the scope write_repository"
	}
	return nil
}

func (a assembler) gitLabClient(g *config.GitLab) (*gitlab.Client, error) {
	access := gitlab.Config{URL: g.URL, Token: g.Token}
	account, err := sharedClient(a, access, func() (*gitlab.Account, error) { return gitlab.NewAccount(access) })
	if err != nil {
		return nil, err
	}
	return account.Client(g.Repository), nil
}

func (a assembler) gitLabCI(q config.Queue, b config.Build) (buildrunner.BuildRunner, probe.Probe, error) {
	client, err := a.gitLabClient(q.GitLab)
	c := gitlabci.Config{Client: client, Variables: b.GitLabCI.Variables, Env: b.Env, Secrets: a.config.SecretsOf(b), Poll: b.GitLabCI.Poll}
	return gitlabci.New(c), c.Probe(q.Name), err
}
