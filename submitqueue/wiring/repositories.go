package wiring

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Repositories opens the git repositories of a [Set], and keeps them open for as long as it uses them.
// Its zero value is ready to use.
//
// Call Open for each repository of the queues that you give to [New] or [Set.Replace]. Then call
// Commit if the set took them, and Abort if it did not.
type Repositories struct {
	mu   sync.Mutex
	open []*repository
}

type repository struct {
	repo *gitrepo.Repo
	// config is the one in force. Of it, only the functions can change.
	config atomic.Pointer[gitrepo.Config]
	// proposed is what Open was given since the last Commit or Abort, if anything.
	proposed *gitrepo.Config
	// current is set while the set has it. leaving counts the replacements whose earlier work has yet to end.
	current bool
	leaving int
}

// Open is [gitrepo.Open], except that it returns a repository that is already open if the config is
// the same. Token and MakeTree may differ, so that a new credential does not cost the cache.
func (r *Repositories) Open(c gitrepo.Config) (_ *gitrepo.Repo, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.open {
		if sameRepository(*known.config.Load(), c) {
			known.proposed = &c
			return known.repo, nil
		}
	}
	added, indirect := &repository{proposed: &c}, c
	added.config.Store(&c)
	if c.Token != nil {
		indirect.Token = func(ctx context.Context) (string, error) { return added.config.Load().Token(ctx) }
	}
	if c.MakeTree != nil {
		indirect.MakeTree = func(ctx context.Context, repo *gitrepo.Repo, change entity.Change, commit gitrepo.Commit) error {
			return added.config.Load().MakeTree(ctx, repo, change, commit)
		}
	}
	if added.repo, err = gitrepo.Open(indirect); err != nil {
		return nil, err
	}
	r.open = append(r.open, added)
	return added.repo, nil
}

func sameRepository(a, b gitrepo.Config) bool {
	sameFunctions := (a.Token == nil) == (b.Token == nil) && (a.MakeTree == nil) == (b.MakeTree == nil)
	a.Token, a.MakeTree, b.Token, b.MakeTree = nil, nil, nil, nil
	return sameFunctions && reflect.DeepEqual(a, b)
}

// Commit keeps what has been opened since the last Commit or Abort. Each other repository is
// closed once the work that s has in progress for its queue has ended.
func (r *Repositories) Commit(s *Set) {
	var left []*repository
	r.mu.Lock()
	for _, known := range r.open {
		if known.proposed != nil {
			known.config.Store(known.proposed)
		} else if known.current {
			known.leaving++
			left = append(left, known)
		}
		known.current, known.proposed = known.proposed != nil, nil
	}
	r.mu.Unlock()
	for _, known := range left {
		s.uses.after(known.repo.Queue(), func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			known.leaving--
			r.closeUnused()
		})
	}
}

// Abort closes the repositories that were first opened since the last Commit or Abort.
func (r *Repositories) Abort() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.open {
		known.proposed = nil
	}
	r.closeUnused()
}

func (r *Repositories) closeUnused() {
	r.open = slices.DeleteFunc(r.open, func(known *repository) bool {
		unused := !known.current && known.proposed == nil && known.leaving == 0
		if unused {
			_ = known.repo.Close() // at worst its cache stays locked, and the next Open takes another
		}
		return unused
	})
}

// Close closes every repository. Stop the services first.
func (r *Repositories) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.open {
		err = errors.Join(err, known.repo.Close())
	}
	r.open = nil
	return err
}
