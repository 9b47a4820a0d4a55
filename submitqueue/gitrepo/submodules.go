package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// addSubmodules fills each submodule's directory with a checkout of its own.
func (c *checkout) addSubmodules(ctx context.Context) error {
	if fileSize(filepath.Join(c.dir, ".gitmodules")) == 0 {
		return nil
	}
	modules, err := c.repo.submodulesOf(ctx, c.commit)
	if err != nil {
		return err
	}
	named, err := c.trustedSubmodules(ctx, modules)
	if err != nil {
		return err
	}
	for _, s := range modules {
		if s.commit == "" || s.skipped || slices.Contains(c.submodules, s.path) {
			continue
		}
		if err := c.addSubmodule(ctx, s, named); err != nil {
			return inSubmodule(s.path, err)
		}
		c.submodules = append(c.submodules, s.path)
	}
	return nil
}

func inSubmodule(path string, err error) error {
	if isBadContent(err) {
		return badContent("submodule %q: %v", path, err)
	}
	return fmt.Errorf("submodule %q: %w", path, err)
}

// trustedSubmodules returns the submodules that trunk names.
func (c *checkout) trustedSubmodules(ctx context.Context, own []submodule) ([]submodule, error) {
	trusted, err := c.trustedCommit(ctx)
	switch {
	case err != nil || trusted == "":
		return nil, err
	case trusted == c.commit:
		return own, nil
	}
	named, err := c.repo.submodulesOf(ctx, trusted)
	if isBadContent(err) {
		return nil, nil // the change may be the one that mends it
	}
	return named, err
}

// trustedCommit returns the commit, now in the cache, whose files may say where the server
// goes with its credentials. That is trunk's version of this repository, if trunk has one.
func (c *checkout) trustedCommit(ctx context.Context) (entity.SHA, error) {
	if c.onTrunk == "" || c.onTrunk == c.commit {
		return c.onTrunk, nil
	}
	if c.isSubmodule() {
		err := c.repo.fetchFromAnyBranch(ctx, c.onTrunk)
		if errors.Is(err, entity.ErrNotFound) {
			return "", nil
		}
		return c.onTrunk, err
	}
	// An older commit of trunk may have a submodule that has since been removed.
	if landed, err := c.repo.Contains(ctx, c.onTrunk, c.commit); landed || err != nil {
		return c.commit, err
	}
	return c.onTrunk, nil
}

func (c *checkout) isSubmodule() bool { return c.gitDir != filepath.Join(c.dir, ".git") }

func (c *checkout) addSubmodule(ctx context.Context, s submodule, named []submodule) error {
	inner, err := c.placeSubmodule(s)
	if err != nil {
		return err
	}
	trusted := false
	for _, other := range named {
		if other.url == s.url && (!trusted || other.path == s.path) {
			trusted, inner.onTrunk = true, other.commit
		}
	}
	write := func(ctx context.Context, repo *Repo) error {
		inner.repo = repo
		if err := inner.writeSubmodule(ctx); err != nil {
			return err
		}
		return c.configure(configSection("submodule", s.name, "active", "true", "url", repo.address.url))
	}
	if trusted {
		return c.repo.withTrustedRemote(ctx, s.url, write)
	}
	return c.repo.withAnonymousRemote(ctx, s.url, write)
}

// placeSubmodule says where a submodule's checkout goes. A change chooses both the name and
// the path, so neither may lead out of this checkout, or into another git directory.
func (c *checkout) placeSubmodule(s submodule) (*checkout, error) {
	modules := filepath.Join(c.gitDir, "modules")
	inner := newCheckout(nil, s.commit, filepath.Join(c.dir, s.path), filepath.Join(modules, s.name))
	usable := filepath.IsLocal(s.name) && filepath.Clean(s.name) == s.name && s.name != "." &&
		!strings.ContainsAny(s.name, "\r\n") && len(s.name) <= entity.MaxNameBytes
	if _, err := os.Lstat(inner.gitDir); err == nil {
		usable = false
	}
	for dir := filepath.Dir(inner.gitDir); usable && dir != modules; dir = filepath.Dir(dir) {
		usable = fileSize(filepath.Join(dir, "HEAD")) == 0
	}
	if !usable {
		return nil, badContent("its name %.100q cannot be that of a directory of its own; rename it in .gitmodules", s.name)
	}
	// Git has made an empty directory there, unless another name in the tree collides with it.
	for dir := inner.dir; dir != c.dir; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			return nil, badContent("another file of the commit is in its place")
		}
	}
	return inner, os.MkdirAll(filepath.Dir(inner.gitDir), 0o755)
}

func (c *checkout) writeSubmodule(ctx context.Context) error {
	err := c.repo.fetchFromAnyBranch(ctx, c.commit)
	if errors.Is(err, entity.ErrNotFound) {
		return badContent("commit %s is not on %s; push it there", c.commit.Short(), c.repo.address.url)
	}
	if err == nil {
		err = c.write(ctx)
	}
	if errors.Is(err, entity.ErrLimit) {
		return badContent("%v", err)
	}
	return err
}

// moveGitDir moves a submodule's new git directory into its parent's, and links the two
// by relative paths, as git does.
func (c *checkout) moveGitDir() error {
	link := filepath.Join(c.dir, ".git")
	toGitDir, err1 := filepath.Rel(c.dir, c.gitDir)
	toFiles, err2 := filepath.Rel(c.gitDir, c.dir)
	if err := errors.Join(err1, err2, os.Rename(link, c.gitDir)); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(link, []byte("gitdir: "+toGitDir+"\n"), 0o644), c.configure(configSection("core", "", "worktree", toFiles)))
}

// fetchFromAnyBranch is [Repo.Fetch] for a submodule's commit, which need not be on the
// default branch. It also has the tags listed afresh if the commit is new.
func (r *Repo) fetchFromAnyBranch(ctx context.Context, commit entity.SHA) error {
	if !r.Has(commit) {
		refs, err := r.Refs(ctx, append(r.originPatterns(), Heads+"*"))
		if err != nil {
			return err
		}
		var branches []entity.SHA
		for ref, id := range refs {
			if strings.HasPrefix(ref, Heads) {
				branches = append(branches, id)
			}
		}
		if err := r.fetchByWayOf(ctx, commit, branches); err != nil {
			return err
		}
	}
	_, err := r.Read(ctx, commit) // it may be another kind of object
	return err
}

// fetchByWayOf fetches a commit by its id. If the remote does not allow that, it looks in branches.
func (r *Repo) fetchByWayOf(ctx context.Context, commit entity.SHA, branches []entity.SHA) error {
	return r.fetchMissing(ctx, []entity.SHA{commit}, func(m *memo, _ []entity.SHA) error {
		if ok, err := r.fetchIDs(ctx, m, r, commit); ok || err != nil {
			return err
		}
		if ok, err := r.fetchIDs(ctx, m, r, branches...); err != nil {
			return err
		} else if !ok {
			return errors.New("a branch moved on the remote while it was being fetched")
		}
		if ok, err := r.fetchIDs(ctx, m, r, commit); ok || err != nil {
			return err
		}
		return &MissingError{commit}
	})
}
