package phabricator

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// MakeTree is the [gitrepo.TreeMaker] of revisions. The tree is known by its id,
// so it may come from the staging area or from the patch, whichever has it.
func (s *Site) MakeTree(ctx context.Context, repo *gitrepo.Repo, change entity.Change, c gitrepo.Commit) error {
	pinned, _ := pinOf(change)
	if staged, err := s.staged(ctx, repo, pinned.diff); err == nil && staged == c.Tree {
		return nil
	}
	tree, err := s.tree(ctx, repo, pinned.diff, c.Parents[0])
	if err == nil && tree != c.Tree {
		return entity.Errorf(entity.ErrInvalid, "diff %d no longer has the content that was submitted", pinned.diff)
	}
	return err
}

// staged fetches the tree that arc pushed for a diff.
func (s *Site) staged(ctx context.Context, repo *gitrepo.Repo, diff int64) (entity.SHA, error) {
	if s.config.Staging == "" {
		return "", entity.Errorf(entity.ErrNotFound, "the queue has no staging area")
	}
	commit, err := repo.Borrow(ctx, s.config.Staging, fmt.Sprint("refs/tags/phabricator/diff/", diff))
	return commit.Tree, err
}

// tree returns what a diff makes of parent. The patch is what reviewers saw, and
// an author may push anything to staging. So a staged tree is believed only for
// the binary files that the patch names and has no content for.
func (s *Site) tree(ctx context.Context, repo *gitrepo.Repo, diff int64, parent entity.SHA) (entity.SHA, error) {
	var patch string
	if err := s.call(ctx, "differential.getrawdiff", url.Values{"diffID": {fmt.Sprint(diff)}}, &patch); err != nil {
		return "", err
	}
	if !strings.HasPrefix(patch, fileHeader) {
		return "", entity.Errorf(entity.ErrInvalid, "diff %d changes no file", diff)
	}
	patch, missing, err := withoutMissingBinaries(patch)
	if err != nil {
		return "", err
	}
	tree, err := repo.Apply(ctx, parent, patch)
	if errors.Is(err, entity.ErrInvalid) {
		return "", fmt.Errorf("%w; if it rests on another revision, name that first, or else rebase it and run arc diff", err)
	} else if err != nil || len(missing) == 0 {
		return tree, err
	}

	lacking := fmt.Sprintf("diff %d lacks the content of a binary file (%.200q)", diff, missing[0])
	staged, err := s.staged(ctx, repo, diff)
	if errors.Is(err, entity.ErrNotFound) {
		return "", entity.Errorf(entity.ErrInvalid, "%s, and %v", lacking, err)
	} else if err != nil {
		return "", err
	}
	out, err := repo.Git(ctx, "", "diff-tree", "-r", "-z", "--no-renames", "--name-status", string(tree), string(staged))
	if err != nil {
		return "", err
	}
	var paths []string
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[2:] {
		deleted, path := fields[0] == "D", fields[1]
		if !slices.ContainsFunc(missing, func(f missingBinary) bool { return f.allows(path, deleted) }) {
			return "", entity.Errorf(entity.ErrInvalid, "%s, and the staged commit differs from it in %.200q; rebase it and run arc diff", lacking, path)
		}
		paths = append(paths, path)
	}
	for _, f := range missing {
		if !slices.Contains(paths, f.String()) {
			return "", entity.Errorf(entity.ErrInvalid, "%s, and the staged commit does not change %.200q; run arc diff", lacking, f)
		}
	}
	return staged, nil
}
