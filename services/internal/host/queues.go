package host

import (
	"fmt"

	"go.uber.org/fx"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/constant"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/heuristic"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// A describer turns the queues of the config file into the values that package wiring takes.
type describer struct {
	fx.In

	Config  *config.Config
	Running Running
	DataDir DataDir
	Held    *Resources
	Sandbox sandbox.Policy
}

func newQueues(d describer, shared wiring.Shared) (*wiring.Set, error) {
	parts, err := Assemble(d.Config, d.DataDir, d.Sandbox)
	if err != nil {
		return nil, err
	}
	queues := make([]wiring.Queue, len(parts))
	for i, c := range d.Config.Queues {
		if queues[i], err = d.describe(c, parts[i]); err != nil {
			return nil, fmt.Errorf("queue %s: %w", c.Name, err)
		}
	}
	return wiring.New(shared, queues...)
}

// describe opens a queue's repository, and adds to its parts all that needs the repository.
func (d describer) describe(c config.Queue, p Parts) (q wiring.Queue, err error) {
	q, git := p.queue, p.Git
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
	if s := c.Stovepipe; s != nil && s.Depth > 0 && d.Running.Stovepipe {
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
	repo, err := gitrepo.Open(git)
	if err != nil {
		return nil, nil, err
	}
	d.Held.add(repo.Close)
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
