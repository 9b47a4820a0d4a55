package gitrepo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A TreeMaker puts c.Tree in the cache of r, which has c's parents. It returns an
// [entity.ErrInvalid] or [entity.ErrNotFound] if that can no longer be done.
type TreeMaker func(ctx context.Context, r *Repo, change entity.Change, c Commit) error

// Remake brings into the cache the heads that no remote was ever given: those of
// the changes that have a Recipe. A change may rest on an earlier one.
func (r *Repo) Remake(ctx context.Context, changes []entity.Change) error {
	for _, change := range changes {
		if change.Recipe == "" {
			continue
		}
		if err := r.awaitRepair(ctx); err != nil {
			return err
		}
		m, err := r.cache()
		if err != nil {
			return err
		}
		if m.complete.Contains(change.Head) {
			continue
		}
		if err := CheckSHA(change.Head); err != nil {
			return err
		}
		whole, err := r.connected(ctx, string(change.Head), "--not", "--all")
		if err == nil && !whole {
			err = r.remake(ctx, change)
		}
		if err != nil {
			return err
		}
		m.complete.Add(change.Head, struct{}{})
	}
	return nil
}

func (r *Repo) remake(ctx context.Context, change entity.Change) error {
	// A revert has the tree of an ancestor, which comes with its parent.
	if r.makeTree == nil && !change.IsRevert() {
		return fmt.Errorf("this process cannot make %s; give every service the same configuration of the queue", change.Name)
	}
	id, raw := object{"commit", change.Recipe}.encode()
	if id != change.Head {
		return fmt.Errorf("the recipe of %s is not that of commit %s", change.Name, change.Head.Short())
	}
	c := parseCommit(change.Head, change.Recipe)
	err := r.Fetch(ctx, c.Parents...)
	if err == nil && !change.IsRevert() {
		err = r.makeTree(ctx, r, change, c)
	}
	if err == nil {
		return r.writeLoose(id, raw)
	}
	if !errors.Is(err, entity.ErrInvalid) && !errors.Is(err, entity.ErrNotFound) {
		return err
	}
	// It may have reached the remote since, in a candidate or on trunk.
	if missing := r.Fetch(ctx, c.ID); missing != nil {
		return fmt.Errorf("%w, and cannot be made again: %s", missing, err.Error())
	}
	return nil
}

// Apply returns the tree that a patch in git's format makes of a commit in the
// cache. A patch that does not apply is an [entity.ErrInvalid].
func (r *Repo) Apply(ctx context.Context, onto entity.SHA, patch string) (entity.SHA, error) {
	began := r.generation()
	tree, err := r.apply(ctx, onto, patch)
	if r.generation() != began {
		// The index went with it, and git takes a missing index for an empty one.
		return "", uncachedError(onto)
	}
	if err != nil && !errors.Is(err, entity.ErrInvalid) {
		r.suspectDamage(ctx, err)
	}
	return tree, err
}

func (r *Repo) apply(ctx context.Context, onto entity.SHA, patch string) (entity.SHA, error) {
	index := filepath.Join(r.dir, "tmp_index_"+rand.Text())
	defer os.Remove(index)
	git := func(stdin string, args ...string) (string, error) {
		env := slices.Concat(r.localEnv, []string{"GIT_DIR=" + r.dir, "GIT_INDEX_FILE=" + index})
		return r.run(ctx, command{dir: r.dir, env: env, args: args, stdin: stdin})
	}
	if _, err := git("", "read-tree", "--end-of-options", string(onto)); err != nil {
		return "", err
	}
	if patch != "" {
		if _, err := git(patch, "apply", "--cached", "--whitespace=nowarn"); err != nil {
			return "", r.blamePatch(ctx, onto, err)
		}
	}
	tree, err := git("", "write-tree")
	return entity.SHA(strings.TrimSpace(tree)), err
}

// blamePatch makes git's failure to apply a patch an [entity.ErrInvalid], if nothing
// else can have caused it.
func (r *Repo) blamePatch(ctx context.Context, onto entity.SHA, err error) error {
	// A git that was killed has no status, and says nothing about the patch.
	f, ok := errors.AsType[*failure](err)
	if !ok || f.status <= 0 || errors.Is(err, disk.ErrFull) {
		return err
	}
	if whole, checkErr := r.connected(ctx, string(onto)+"^{tree}"); !whole {
		return errors.Join(err, cmp.Or(checkErr, error(uncachedError(onto))))
	}
	return entity.Errorf(entity.ErrInvalid, "its patch does not apply to %s: %s", onto.Short(), truncate(f.message))
}

// Borrow fetches the commit that ref holds in the repository at another URL. If
// there is none, that is an [entity.ErrNotFound].
func (r *Repo) Borrow(ctx context.Context, url, ref string) (Commit, error) {
	a, err := parseAddress(url)
	if err != nil {
		return Commit{}, err
	}
	if err := r.awaitRepair(ctx); err != nil {
		return Commit{}, err
	}
	m, err := r.cache()
	if err != nil {
		return Commit{}, err
	}
	other := &Repo{address: a, patience: r.patience, git: r.git, networkEnv: networkEnv(r.env, a), dir: r.dir, memo: m, damage: r.damage}
	refs, err := other.lsRemote(ctx, []string{ref})
	if err != nil {
		return Commit{}, err
	}
	id := refs[ref]
	if id == "" {
		return Commit{}, entity.Errorf(entity.ErrNotFound, "%s has no %s", a.url, ref)
	}
	done, err := r.awaitFetching(ctx)
	if err != nil {
		return Commit{}, err
	}
	defer done()
	if ok, err := r.fetchIDs(ctx, m, other, id); err != nil {
		return Commit{}, err
	} else if !ok {
		return Commit{}, &MissingError{id}
	}
	return r.Read(ctx, id)
}
