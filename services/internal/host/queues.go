package host

import (
	"fmt"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/constant"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/heuristic"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// A describer turns the queues of the config file into the values that package wiring takes.
type describer struct {
	assembler
	running Running
	repos   *wiring.Repositories
}

// describe opens the repositories of cfg's queues, and makes their other parts and the hooks.
func (q *Queues) describe(cfg *config.Config) (all description, err error) {
	all = description{origins: map[string]origin{}, clients: map[any]any{}}
	base := BaseSandbox(cfg, q.dbs.Storage)
	base.HideMore, base.SkipCheck = q.hidden.list, !q.running.Orchestrator && !q.running.Stovepipe
	d := describer{
		assembler: assembler{config: cfg, dir: q.dir, sandbox: base, clients: all.clients, earlierClients: q.last.clients, slots: q.slots},
		running:   q.running, repos: &q.repos,
	}
	for i, settings := range cfg.Settings() {
		c := cfg.Queues[i]
		if q.running.OnlyStovepipe && c.Stovepipe == nil {
			continue // its secrets have not been read
		}
		described, err := d.describe(c, settings)
		if err == nil {
			all.origins[c.Name], err = originOf(cfg, c)
		}
		if err != nil {
			return all, fmt.Errorf("queue %s: %w", c.Name, err)
		}
		all.Queues = append(all.Queues, described)
	}
	all.Hooks, err = newReceivers(cfg)
	return all, err
}

// describe opens a queue's repository, and adds to its parts all that needs the repository.
func (d describer) describe(c config.Queue, settings queueconfig.Queue) (q wiring.Queue, err error) {
	var p Parts
	if err := d.assemble(c, settings, &p); err != nil {
		return q, err
	}
	q, git := p.queue, p.Git
	if d.running.OnlyStovepipe && !buildrunner.CapabilitiesOf(q.Stovepipe.Runner).NeedsStandIn {
		c.Committer.SigningKey = "" // stovepipe makes no other commit
	}
	if git.Committer, err = LoadCommitter(c.Committer); err != nil {
		return q, err
	}
	if q.Repo, q.Analyzer, err = d.open(c, git); err != nil {
		return q, err
	}
	if q.Scorer = newScorer(c); p.changes != nil {
		q.Changes = p.changes(q.Repo)
	}
	// Stovepipe needs only recent history, so it has a shallow cache of its own.
	if s := c.Stovepipe; s != nil && s.Depth > 0 && d.running.Stovepipe {
		git.Depth = s.Depth
		q.Stovepipe.Repo, q.Stovepipe.Analyzer, err = d.open(c, git)
	}
	if c.Analyzer.FileOverlap != nil || c.Analyzer.Noop != nil {
		q.Stovepipe.Analyzer = all.New() // the targets of those two are nothing that can be built
	}
	return q, err
}

// open returns a repository, and the queue's analyzer on it.
func (d describer) open(c config.Queue, git gitrepo.Config) (*gitrepo.Repo, conflict.Analyzer, error) {
	repo, err := d.repos.Open(git)
	if err != nil {
		return nil, nil, err
	}
	analyzer, err := d.analyzer(c, repo)
	return repo, analyzer, err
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
