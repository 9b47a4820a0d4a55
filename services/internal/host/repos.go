package host

import (
	"fmt"
	"maps"
	"os"

	"go.uber.org/fx"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Repos has each queue's repository, by the queue's name. The services of a
// process share them, so that what one fetched the others need not.
type Repos map[string]*gitrepo.Repo

// A RepoOpener opens repositories, and has their caches collected while the process runs.
type RepoOpener struct {
	fx.In

	Config    *config.Config
	DataDir   DataDir
	GitHub    GitHub
	Held      *Resources
	Logger    *zap.SugaredLogger
	Lifecycle fx.Lifecycle
}

func openRepos(o RepoOpener) (_ Repos, err error) {
	repos := Repos{}
	for _, q := range o.Config.Queues {
		if repos[q.Name], err = o.open(q, 0); err != nil {
			return nil, err
		}
	}
	return repos, nil
}

// ForStovepipe replaces the shared caches with ones that start shallow, where it may.
func (o RepoOpener) ForStovepipe(shared Repos) (_ Repos, err error) {
	repos := maps.Clone(shared)
	for _, q := range o.Config.Queues {
		if q.Stovepipe == nil || q.Stovepipe.Depth == 0 {
			continue
		}
		if repos[q.Name], err = o.open(q, q.Stovepipe.Depth); err != nil {
			return nil, err
		}
	}
	return repos, nil
}

func (o RepoOpener) open(q config.Queue, depth int) (*gitrepo.Repo, error) {
	committer, err := q.Committer.Load()
	if err != nil {
		return nil, fmt.Errorf("queue %s: %w", q.Name, err)
	}
	c := gitrepo.Config{
		URL: q.Repo, Token: o.GitHub.GitToken(q), Branch: q.Branch, Queue: q.Name, CacheDir: o.DataDir.Cache(), Env: os.Environ(), Depth: depth,
		Committer: committer,
	}
	if q.Phabricator != nil {
		c.MakeTree = q.Phabricator.Site.MakeTree
	}
	repo, err := gitrepo.Open(c)
	if err != nil {
		return nil, fmt.Errorf("queue %s: %w", q.Name, err)
	}
	o.Held.add(repo.Close)
	longestBuild := q.Build.Timeout
	if q.Stovepipe != nil {
		longestBuild = max(longestBuild, q.Stovepipe.Timeout)
	}
	collector := repo.Collector(longestBuild, o.Logger)
	o.Lifecycle.Append(fx.Hook{OnStart: collector.Start, OnStop: collector.Stop})
	return repo, nil
}

// Profiles makes each queue's implementation of the seam T.
func Profiles[T any](h Host, pick func(config.Queue, *gitrepo.Repo) T) extension.ByQueue[T] {
	profiles := extension.ByQueue[T]{}
	for _, q := range h.Config.Queues {
		profiles[q.Name] = pick(q, h.Repos[q.Name])
	}
	return profiles
}

// SourceControl reads each queue's repository.
func (h Host) SourceControl() sourcecontrol.Factory {
	return Profiles(h, func(_ config.Queue, repo *gitrepo.Repo) sourcecontrol.SourceControl { return gitsource.New(repo) })
}
