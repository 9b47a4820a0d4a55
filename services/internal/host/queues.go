package host

import (
	"fmt"
	"os"

	"go.uber.org/fx"

	"github.com/submitqueue/submitqueue/services/config"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/constant"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/heuristic"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// A describer turns the queues of the config file into the values that package wiring takes.
type describer struct {
	fx.In

	Config    *config.Config
	Running   Running
	DataDir   DataDir
	GitHub    GitHub
	Buildkite Buildkite
	Held      *Resources
}

func newQueues(d describer, shared wiring.Shared) (_ *wiring.Set, err error) {
	queues := make([]wiring.Queue, len(d.Config.Queues))
	for i, settings := range d.Config.Settings() {
		if queues[i], err = d.describe(d.Config.Queues[i], settings); err != nil {
			return nil, fmt.Errorf("queue %s: %w", settings.Name, err)
		}
	}
	return wiring.New(shared, queues...)
}

func (d describer) describe(c config.Queue, settings queueconfig.Queue) (q wiring.Queue, err error) {
	repo, err := d.openRepo(c, 0)
	if err != nil {
		return q, err
	}
	q = wiring.Queue{Settings: settings, Repo: repo, Analyzer: d.analyzer(c, repo), Scorer: newScorer(c)}
	if c.Lands() {
		q.Runner = d.runner(c, c.Build)
	}
	d.addForges(&q, c)
	if c.Stovepipe == nil {
		return q, nil
	}
	if c.Stovepipe.Depth > 0 && d.Running.Stovepipe {
		if repo, err = d.openRepo(c, c.Stovepipe.Depth); err != nil {
			return q, err
		}
	}
	q.Stovepipe = wiring.Stovepipe{Repo: repo, Runner: d.runner(c, c.Stovepipe.Build), Analyzer: d.analyzer(c, repo)}
	if c.Analyzer.FileOverlap != nil || c.Analyzer.Noop != nil {
		q.Stovepipe.Analyzer = all.New() // the targets of those two are nothing that can be built
	}
	return q, nil
}

// addForges is where each site that has changes under review is registered.
func (d describer) addForges(q *wiring.Queue, c config.Queue) {
	if g := c.GitHub; g != nil {
		q.Forge = github.New(github.Config{Client: d.GitHub[c.Name], Label: g.Label, WebhookSecret: g.WebhookSecret})
		q.Rules = pullrequest.Usual(g.Approvals)
	}
	if p := c.Phabricator; p != nil {
		q.Changes = p.Site.Provider(q.Repo, gitchanges.New(q.Repo))
	}
}

// newScorer returns nil for the default.
func newScorer(c config.Queue) scorer.Scorer {
	switch s := c.Scorer; {
	case s.Constant != nil:
		return constant.New(*s.Constant)
	case s.Heuristic != nil:
		return heuristic.New()
	default:
		return nil
	}
}

// openRepo opens a cache that starts with depth commits of history, or with all if that is 0.
func (d describer) openRepo(q config.Queue, depth int) (*gitrepo.Repo, error) {
	committer, err := q.Committer.Load()
	if err != nil {
		return nil, err
	}
	c := gitrepo.Config{
		URL: q.Repo, Token: d.GitHub.GitToken(q), Branch: q.Branch, Queue: q.Name, CacheDir: d.DataDir.Cache(), Env: os.Environ(), Depth: depth,
		Committer: committer,
	}
	if q.Phabricator != nil {
		c.MakeTree = q.Phabricator.Site.MakeTree
	}
	repo, err := gitrepo.Open(c)
	if err == nil {
		d.Held.add(repo.Close)
	}
	return repo, err
}
