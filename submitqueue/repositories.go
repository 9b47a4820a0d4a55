package submitqueue

import (
	"errors"
	"fmt"
	"os"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// repositories is an App's git repositories.
type repositories struct {
	repos []*gitrepo.Repo
	// owned has those that the App opened.
	owned []*gitrepo.Repo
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
	repo, err := gitrepo.Open(c)
	if err != nil {
		return nil, err
	}
	r.owned = append(r.owned, repo)
	return repo, r.adopt(repo)
}

// adopt adds a repository, and refuses it if another queue lands on its branch.
func (r *repositories) adopt(repo *gitrepo.Repo) error {
	earlier := r.repos
	r.repos = append(r.repos, repo)
	ours, _ := repo.Destination()
	for _, other := range earlier {
		if theirs, _ := other.Destination(); theirs == ours && other.Queue() != repo.Queue() {
			return fmt.Errorf("queue %q lands on the same branch of the same repository; give one of them another Branch", other.Queue())
		}
	}
	return nil
}

func (r *repositories) close() error {
	var failures []error
	for _, repo := range r.owned {
		failures = append(failures, repo.Close())
	}
	if r.scratch != "" {
		failures = append(failures, os.RemoveAll(r.scratch))
	}
	*r = repositories{}
	return errors.Join(failures...)
}
