package fake

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

var (
	_ sourcecontrol.SourceControl = (*Repo)(nil)
	_ sourcecontrol.Promoter      = (*Repo)(nil)
)

// Trunk implements [sourcecontrol.SourceControl].
func (r *Repo) Trunk(context.Context) (entity.SHA, error) { return r.Head(Trunk), nil }

// Contains implements [sourcecontrol.SourceControl].
func (r *Repo) Contains(_ context.Context, tip, commit entity.SHA) (bool, error) {
	c, err := r.find(tip)
	return c.contains(commit), err
}

// History implements [sourcecontrol.SourceControl].
func (r *Repo) History(_ context.Context, tip, since entity.SHA) (history []sourcecontrol.Commit, _ error) {
	commits, err := r.added(since, tip)
	for _, c := range commits {
		history = append(history, sourcecontrol.Commit{
			ID: c.id, Tree: c.tree, Parent: c.base().id, Author: "Test Author <author@example.com>", Subject: c.subject, ByQueue: c.byQueue,
		})
	}
	return history, err
}

// added returns the commits of heads that base lacks. With an empty base it returns them all.
func (r *Repo) added(base entity.SHA, heads ...entity.SHA) (commits []*commit, err error) {
	var from *commit
	if base != "" {
		if from, err = r.find(base); err != nil {
			return nil, err
		}
	}
	for _, head := range heads {
		to, err := r.find(head)
		if err != nil {
			return nil, err
		}
		commits = append(commits, to.since(from)...)
	}
	return commits, nil
}

// Line implements [sourcecontrol.SourceControl].
func (r *Repo) Line(ctx context.Context, tip entity.SHA, limit int) ([]sourcecontrol.Commit, error) {
	line, err := r.History(ctx, tip, "")
	return line[:min(limit, len(line))], err
}

// Remake implements [sourcecontrol.SourceControl]. A Repo forgets no commit.
func (*Repo) Remake(context.Context, []entity.Change) error { return nil }

// Files implements [sourcecontrol.SourceControl].
func (r *Repo) Files(_ context.Context, base entity.SHA, heads []entity.SHA) (paths []string, _ error) {
	commits, err := r.added(base, heads...)
	for _, c := range commits {
		paths = append(paths, c.changed()...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// Edits implements [sourcecontrol.SourceControl]. An edit replaces the whole file.
func (r *Repo) Edits(_ context.Context, base entity.SHA, heads []entity.SHA) (edits []sourcecontrol.Edit, _ error) {
	commits, err := r.added(base, heads...)
	for _, c := range commits {
		for _, path := range c.changed() {
			edits = append(edits, sourcecontrol.Edit{Path: path, Lines: strings.Count(c.base().files[path]+c.files[path], "\n")})
		}
	}
	return edits, err
}

// Revert implements [sourcecontrol.SourceControl].
func (r *Repo) Revert(_ context.Context, commits []sourcecontrol.Commit) (entity.Change, error) {
	last, lastErr := r.find(commits[0].ID)
	before, beforeErr := r.find(commits[len(commits)-1].Parent)
	if errors.Join(lastErr, beforeErr) != nil || before.tree == last.tree {
		return entity.Change{}, entity.Errorf(entity.ErrInvalid, "%s has nothing to go back to", commits[0].ID.Short())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	name := "revert " + last.id.Short()
	head := r.keep(newCommit(last, before.files, name, true))
	return entity.Change{URI: entity.RevertScheme + string(before.id+".."+last.id), Name: name, Ref: name, Head: head.id, Recipe: name}, nil
}

// Preview implements [sourcecontrol.SourceControl].
func (r *Repo) Preview(_ context.Context, base entity.SHA, heads []entity.SHA) (entity.SHA, error) {
	for _, head := range heads {
		commits, err := r.added(base, head)
		if err != nil {
			return "", err
		}
		for _, c := range slices.Backward(commits) {
			if base, err = r.pick(base, c); err != nil {
				return "", err
			}
		}
	}
	return base, nil
}

// Checkout implements [sourcecontrol.SourceControl]. It writes the files, and no .git.
func (r *Repo) Checkout(_ context.Context, commit entity.SHA, dir string) error {
	c, err := r.find(commit)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for path, content := range c.files {
		err = errors.Join(err, root.MkdirAll(filepath.Dir(path), 0o755), root.WriteFile(path, []byte(content), 0o644))
	}
	return err
}

// Promote implements [sourcecontrol.Promoter].
func (r *Repo) Promote(_ context.Context, branch string, commit entity.SHA) (entity.SHA, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := r.branches[branch]
	if branch == Trunk || !r.commits[r.branches[Trunk]].contains(commit) || at != "" && !r.commits[commit].contains(at) {
		return at, entity.Errorf(entity.ErrInvalid, "%q only moves forward along trunk, and %s is not ahead of it", branch, commit.Short())
	}
	r.branches[branch] = commit
	return commit, nil
}
