package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Checkout makes the empty directory dir a repository whose detached HEAD is
// commit. It reads the cache's objects and writes only its own.
func (r *Repo) Checkout(ctx context.Context, commit entity.SHA, dir string) error {
	return r.checkout(ctx, commit, dir, func(context.Context, entity.SHA, string) {})
}

// checkout lets prefill put files in dir, with an index of them, before git writes the rest.
func (r *Repo) checkout(ctx context.Context, commit entity.SHA, dir string, prefill func(context.Context, entity.SHA, string)) error {
	if err := r.Fetch(ctx, commit); err != nil {
		return err
	}
	git := func(args ...string) error {
		_, err := r.run(ctx, command{dir: dir, env: r.localEnv, args: args})
		return err
	}
	if err := git("init", "--quiet", "--template=", "--object-format=sha1"); err != nil {
		return err
	}
	if err := errors.Join(
		r.markInUse(commit),
		os.WriteFile(filepath.Join(dir, ".git/objects/info/alternates"), []byte(filepath.Join(r.dir, "objects")+"\n"), 0o644),
		os.WriteFile(filepath.Join(dir, ".git/HEAD"), []byte(commit+"\n"), 0o644),
		r.copyShallowFile(filepath.Join(dir, ".git")),
	); err != nil {
		return err
	}
	prefill(ctx, commit, dir)
	err := git("read-tree", "--reset", "-u", "HEAD")
	if err != nil {
		r.suspectDamage(ctx, err)
	}
	return err
}
