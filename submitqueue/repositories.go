package submitqueue

import (
	"errors"
	"fmt"
	"os"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// repositories is an App's git repositories.
type repositories struct {
	// described has those of the queues that have been described so far, by Create or by one Reload.
	described []*gitrepo.Repo
	// owned has those that the App opened.
	owned wiring.Repositories
	// scratch holds the caches that were given no directory.
	scratch string
}

func (r *repositories) open(c gitrepo.Config) (_ *gitrepo.Repo, err error) {
	if c.CacheDir == "" {
		if r.scratch == "" {
			if r.scratch, err = os.MkdirTemp("", "sq-"); err != nil {
				return nil, fmt.Errorf("make a directory for the git cache: %w", err)
			}
		}
		c.CacheDir = r.scratch
	}
	repo, err := r.owned.Open(c)
	if err != nil {
		return nil, err
	}
	return repo, r.adopt(repo)
}

// adopt adds a repository, and refuses it if another queue lands on its branch.
func (r *repositories) adopt(repo *gitrepo.Repo) error {
	earlier := r.described
	r.described = append(r.described, repo)
	ours, _ := repo.Destination()
	for _, other := range earlier {
		if theirs, _ := other.Destination(); theirs == ours && other.Queue() != repo.Queue() {
			return fmt.Errorf("queue %q lands on the same branch of the same repository; give one of them another Branch", other.Queue())
		}
	}
	return nil
}

func (r *repositories) close() error {
	err := r.owned.Close()
	if r.scratch != "" {
		err = errors.Join(err, os.RemoveAll(r.scratch))
	}
	return err
}
