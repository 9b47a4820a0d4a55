// Package git reads a queue's repository through a local cache.
package git

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// SourceControl reads one git repository.
type SourceControl struct {
	repo *gitrepo.Repo
}

var _ sourcecontrol.SourceControl = (*SourceControl)(nil)

// New returns a reader of repo.
func New(repo *gitrepo.Repo) *SourceControl { return &SourceControl{repo: repo} }

// Trunk implements [sourcecontrol.SourceControl].
func (s *SourceControl) Trunk(ctx context.Context) (entity.SHA, error) {
	trunk, _, err := s.repo.Trunk(ctx)
	return trunk, err
}

// Prefetch implements [extension.Prefetcher].
func (s *SourceControl) Prefetch(ctx context.Context, heads []entity.SHA) error {
	return s.repo.Fetch(ctx, heads...)
}

// Contains implements [sourcecontrol.SourceControl].
func (s *SourceControl) Contains(ctx context.Context, tip, commit entity.SHA) (bool, error) {
	return s.repo.Contains(ctx, tip, commit)
}

// Remake implements [sourcecontrol.SourceControl].
func (s *SourceControl) Remake(ctx context.Context, changes []entity.Change) error {
	return s.repo.Remake(ctx, changes)
}

// Checkout implements [sourcecontrol.SourceControl].
func (s *SourceControl) Checkout(ctx context.Context, commit entity.SHA, dir string) error {
	return s.repo.Checkout(ctx, commit, dir)
}

// CheckoutToRecycle implements [sourcecontrol.Recycler].
func (s *SourceControl) CheckoutToRecycle(ctx context.Context, commit entity.SHA, dir string) (recycle func(), err error) {
	return s.repo.CheckoutToRecycle(ctx, commit, dir)
}

// History implements [sourcecontrol.SourceControl]. An empty since contains nothing.
func (s *SourceControl) History(ctx context.Context, tip, since entity.SHA) ([]sourcecontrol.Commit, error) {
	ends, revisions := []entity.SHA{tip}, string(tip)
	if since != "" {
		ends, revisions = append(ends, since), string(since+".."+tip)
	}
	return gitrepo.WithEnoughHistory(ctx, s.repo, func() ([]sourcecontrol.Commit, bool, error) {
		commits, err := s.firstParents(ctx, ends, revisions, -1)
		return commits, false, err
	})
}

// Line implements [sourcecontrol.SourceControl].
func (s *SourceControl) Line(ctx context.Context, tip entity.SHA, limit int) ([]sourcecontrol.Commit, error) {
	return gitrepo.WithEnoughHistory(ctx, s.repo, func() ([]sourcecontrol.Commit, bool, error) {
		commits, err := s.firstParents(ctx, []entity.SHA{tip}, string(tip), limit)
		// Where history was cut, a commit seems to have no parent.
		return commits, len(commits) > 0 && commits[len(commits)-1].Parent != "", err
	})
}

// firstParents takes -1 for no limit.
func (s *SourceControl) firstParents(ctx context.Context, ends []entity.SHA, revisions string, limit int) ([]sourcecontrol.Commit, error) {
	if err := s.repo.Fetch(ctx, ends...); err != nil {
		return nil, err
	}
	out, err := s.repo.Git(ctx, "", "rev-list", "--first-parent", "--no-commit-header", "--encoding=UTF-8", fmt.Sprint("--max-count=", limit),
		"--format=%H%x00%T%x00%an <%ae>%x00%cn <%ce>%x00%s%x00%P", "--end-of-options", revisions)
	if err != nil {
		return nil, err
	}
	var commits []sourcecontrol.Commit
	for line := range strings.Lines(strings.ToValidUTF8(out, "\uFFFD")) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\x00")
		parent, others, _ := strings.Cut(f[5], " ")
		var merged []entity.SHA
		for id := range strings.FieldsSeq(others) {
			merged = append(merged, entity.SHA(id))
		}
		commits = append(commits, sourcecontrol.Commit{
			ID: entity.SHA(f[0]), Tree: entity.SHA(f[1]), Parent: entity.SHA(parent), Merged: merged,
			Author: f[2], ByQueue: f[3] == s.repo.Committer() || f[3] == gitrepo.QueueIdentity, Subject: f[4],
		})
	}
	return commits, nil
}

// Files implements [sourcecontrol.SourceControl]. The paths are sorted.
func (s *SourceControl) Files(ctx context.Context, base entity.SHA, heads []entity.SHA) ([]string, error) {
	if err := s.repo.Fetch(ctx, append([]entity.SHA{base}, heads...)...); err != nil {
		return nil, err
	}
	var ids strings.Builder
	for _, head := range heads {
		commits, err := s.repo.Range(ctx, base, head)
		if err != nil {
			return nil, fmt.Errorf("commit %s: %w", head.Short(), err)
		}
		// Only the merge shows an edit that follows one of trunk's renames, or a
		// merge commit that undoes trunk's work.
		merged, err := s.repo.Merge(ctx, base, head)
		if err != nil {
			return nil, err
		}
		outcome, err := s.repo.Scratch(merged.Tree, base)
		if err != nil {
			return nil, err
		}
		for _, c := range append(commits, outcome) {
			ids.WriteString(string(c.ID) + "\n")
		}
	}
	out, err := s.repo.Git(ctx, ids.String(), "diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--no-renames", "--no-commit-id", "--name-only")
	if err != nil {
		return nil, err
	}
	paths := gitrepo.Paths(out)
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Preview implements [sourcecontrol.SourceControl]. The commit exists only in
// this cache. A conflict is an error.
func (s *SourceControl) Preview(ctx context.Context, base entity.SHA, heads []entity.SHA) (entity.SHA, error) {
	if err := s.repo.Fetch(ctx, append([]entity.SHA{base}, heads...)...); err != nil {
		return "", err
	}
	tip := base
	for _, head := range heads {
		merged, err := s.repo.Merge(ctx, tip, head)
		if err != nil {
			return "", err
		}
		if !merged.Clean {
			return "", fmt.Errorf("commit %s does not merge cleanly into %s", head.Short(), base.Short())
		}
		commit, err := s.repo.Scratch(merged.Tree, tip, head)
		if err != nil {
			return "", err
		}
		tip = commit.ID
	}
	return tip, nil
}
