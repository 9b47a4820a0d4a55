package combine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A writer makes the commits of one request. Its strategies take a change's
// pending commits, which come parents first and end with the head.
type writer struct {
	repo    *gitrepo.Repo
	request entity.Submission
	// skip has commits that a rebase leaves out, because trunk has their equivalents.
	skip map[entity.SHA]bool
	// alwaysCopy keeps a rebase from taking a commit as it is.
	alwaysCopy bool
}

// A branch is a strategy's result: the new tip, and how each submitted commit reached it.
type branch struct {
	tip    gitrepo.Commit
	copies []entity.Copy
	// applied lists the submitted commits that were applied.
	applied []gitrepo.Commit
	// added lists the commits that tip has gained, parents first.
	added []gitrepo.Commit
	// merged is set if the submitted commits are themselves ancestors of tip.
	merged bool
}

// moveTo moves b to tip, and records tip as the commit that contains the given commits.
func (w writer) moveTo(b branch, tip gitrepo.Commit, commits ...gitrepo.Commit) branch {
	if tip.ID != b.tip.ID {
		b.tip, b.added = tip, append(b.added, tip)
	}
	for _, commit := range commits {
		b.copies = append(b.copies, entity.Copy{Source: commit.ID, Landed: tip.ID, Request: w.request.ID.Number})
	}
	return b
}

// clockSlack is how far after a request's acceptance the date of one of its commits is
// still believed. A date far ahead would be handed on to every later commit of trunk.
const clockSlack = time.Hour

// write makes a commit with the author and message of like. It is dated when the request
// was accepted, so that every process makes the same one, but never before a parent.
func (w writer) write(like gitrepo.Commit, tree entity.SHA, onto gitrepo.Commit, merged ...gitrepo.Commit) (gitrepo.Commit, error) {
	like.Tree, like.Parents = tree, []entity.SHA{onto.ID}
	date := max(w.request.AcceptedAt.Unix(), onto.Date)
	for _, parent := range merged {
		if like.Parents = append(like.Parents, parent.ID); w.hasPlausibleDate(parent) {
			date = max(date, parent.Date)
		}
	}
	return w.repo.Write(like, time.Unix(date, 0))
}

func (w writer) hasPlausibleDate(commit gitrepo.Commit) bool {
	return commit.Date <= w.request.AcceptedAt.Add(clockSlack).Unix()
}

// canKeep reports whether a rebase can put commit on tip as it is, with its own id.
func (w writer) canKeep(commit, tip gitrepo.Commit) bool {
	return commit.Parents[0] == tip.ID && !w.alwaysCopy && (commit.Signed || !w.repo.Signs()) &&
		commit.Date >= tip.Date && (commit.Date == tip.Date || w.hasPlausibleDate(commit))
}

// forkPoints returns the commits that a set of commits starts from: their parents outside the set.
func forkPoints(commits []gitrepo.Commit) []entity.SHA {
	var parents []entity.SHA
	seen := map[entity.SHA]bool{}
	for _, commit := range commits {
		for _, parent := range commit.Parents {
			if !seen[parent] {
				parents, seen[parent] = append(parents, parent), true
			}
		}
		seen[commit.ID] = true
	}
	return parents
}

// mergeInto returns tree with the net effect of commits, or a [*conflict].
//
// It merges the last commit with a scratch commit that has tree, and whose parents are the
// commits' fork points. Git then takes those for the merge base, even if trunk has only
// copies of them. For a single commit, that is a cherry-pick.
func (w writer) mergeInto(ctx context.Context, tree entity.SHA, commits ...gitrepo.Commit) (entity.SHA, error) {
	head, parents := commits[len(commits)-1], forkPoints(commits)
	if len(parents) == 1 {
		base, err := w.repo.Read(ctx, parents[0])
		if err != nil || base.Tree == tree {
			return head.Tree, err
		}
		if merged, err := w.repo.MergeDisjoint(ctx, base.Tree, tree, head.Tree); err != nil || merged != "" {
			return merged, err
		}
	}
	ours, err := w.repo.Scratch(tree, parents...)
	if err != nil {
		return "", err
	}
	merged, err := w.repo.Merge(ctx, ours.ID, head.ID)
	if err == nil && !merged.Clean {
		return "", &conflict{commit: head.ID, paths: merged.Conflicts}
	}
	return merged.Tree, err
}

// empty reports whether commits, taken together, never changed anything.
func (w writer) empty(ctx context.Context, commits ...gitrepo.Commit) (bool, error) {
	base, err := w.repo.Read(ctx, forkPoints(commits)[0])
	return base.Tree == commits[len(commits)-1].Tree, err
}

func (w writer) squash(ctx context.Context, onto gitrepo.Commit, commits []gitrepo.Commit, message string) (branch, error) {
	tree, err := w.mergeInto(ctx, onto.Tree, commits...)
	if err != nil {
		return branch{}, err
	}
	return w.squashInto(ctx, onto, tree, commits, message)
}

// squashInto makes one commit of tree in place of commits. It makes none if onto has that
// tree, unless one of the commits was empty to begin with, and so is there for its message.
func (w writer) squashInto(ctx context.Context, onto gitrepo.Commit, tree entity.SHA, commits []gitrepo.Commit, message string) (branch, error) {
	b := branch{tip: onto}
	if tree == onto.Tree {
		if needed, err := w.hasEmptyCommit(ctx, commits); err != nil || !needed {
			return w.moveTo(b, onto, commits...), err
		}
	}
	like, err := w.describeSquash(ctx, commits, message)
	if err != nil {
		return branch{}, err
	}
	tip, err := w.write(like, tree, onto)
	return w.moveTo(b, tip, commits...), err
}

// hasEmptyCommit reports whether one of commits, other than a merge, changes no file.
func (w writer) hasEmptyCommit(ctx context.Context, commits []gitrepo.Commit) (bool, error) {
	for _, commit := range commits {
		if len(commit.Parents) == 1 {
			if empty, err := w.empty(ctx, commit); err != nil || empty {
				return empty, err
			}
		}
	}
	return false, nil
}

// merge joins a change to onto with a merge commit. If the change rests on commits that
// landed as copies, merging its head would bring in their originals, so a rebased copy of
// it is merged instead.
func (w writer) merge(ctx context.Context, onto gitrepo.Commit, s submitted, restsOnCopy bool) (branch, error) {
	side := branch{tip: s.pending[len(s.pending)-1], added: s.pending, merged: true}
	tree, err := onto.Tree, error(nil)
	switch {
	case s.recordsHistory:
	case restsOnCopy:
		side, err = w.rebase(ctx, onto, s.toApply)
		tree = side.tip.Tree
	default:
		tree, err = w.mergeInto(ctx, onto.Tree, s.toApply...)
	}
	if err != nil {
		return branch{}, err
	}
	if tree == onto.Tree && !s.recordsHistory {
		if needed, err := w.hasEmptyCommit(ctx, s.toApply); err != nil || !needed {
			return w.moveTo(branch{tip: onto}, onto, s.toApply...), err
		}
	}
	like, err := w.describeMerge(ctx, s)
	if err != nil {
		return branch{}, err
	}
	tip, err := w.write(like, tree, onto, side.tip)
	return w.moveTo(branch{added: slices.Clip(side.added), merged: side.merged}, tip, s.toApply...), err
}

func (w writer) rebase(ctx context.Context, onto gitrepo.Commit, commits []gitrepo.Commit) (branch, error) {
	// The commits up to the last merge are put in a line first. The rest are cherry-picked.
	merged := len(commits)
	for merged > 0 && len(commits[merged-1].Parents) == 1 {
		merged--
	}
	b, err := branch{tip: onto}, error(nil)
	if merged > 0 {
		b, err = w.linearize(ctx, onto, commits[:merged])
	}
	if err == nil {
		b, err = w.replay(ctx, b, commits[merged:])
	}
	if len(commits) > 1 && (isConflict(err) || err == nil && b.tip.Tree == onto.Tree) {
		// If trunk already has the whole change, its commits taken one by one may conflict,
		// or may do something and then undo it. So the change is also tried as a whole.
		if redundant, err := w.redundant(ctx, onto, commits); err != nil {
			return b, err
		} else if redundant {
			return w.squashInto(ctx, onto, onto.Tree, commits, "")
		}
	}
	return b, err
}

// redundant reports whether commits have an effect, and onto shows it already.
func (w writer) redundant(ctx context.Context, onto gitrepo.Commit, commits []gitrepo.Commit) (bool, error) {
	if empty, err := w.empty(ctx, commits...); err != nil || empty {
		return false, err
	}
	tree, err := w.mergeInto(ctx, onto.Tree, commits...)
	if isConflict(err) {
		return false, nil
	}
	return tree == onto.Tree, err
}

// replay cherry-picks commits that have one parent each.
func (w writer) replay(ctx context.Context, b branch, commits []gitrepo.Commit) (branch, error) {
	for _, commit := range commits {
		if w.skip[commit.ID] {
			b = w.moveTo(b, b.tip, commit)
			continue
		}
		if w.canKeep(commit, b.tip) {
			b = w.moveTo(b, commit, commit)
			continue
		}
		tree, err := w.mergeInto(ctx, b.tip.Tree, commit)
		if err != nil {
			return b, err
		}
		empty, err := w.empty(ctx, commit)
		if err != nil {
			return b, err
		}
		tip := b.tip
		if empty || tree != tip.Tree {
			if tip, err = w.write(commit, tree, tip); err != nil {
				return b, err
			}
		}
		b = w.moveTo(b, tip, commit)
	}
	return b, nil
}

// linearize puts commits that end in a merge in a line, with the same content as
// merging them would give. What the merges added becomes a commit of its own. If
// the others do not apply without the merges, all become one commit.
func (w writer) linearize(ctx context.Context, onto gitrepo.Commit, commits []gitrepo.Commit) (branch, error) {
	tree, err := w.mergeInto(ctx, onto.Tree, commits...)
	if err != nil {
		return branch{}, err
	}
	var plain, merges []gitrepo.Commit
	for _, commit := range commits {
		if len(commit.Parents) > 1 {
			merges = append(merges, commit)
		} else {
			plain = append(plain, commit)
		}
	}
	if slices.ContainsFunc(plain, func(c gitrepo.Commit) bool { return len(c.Parents) == 0 }) {
		return w.squashInto(ctx, onto, tree, commits, "")
	}
	b, err := w.replay(ctx, branch{tip: onto}, plain)
	if isConflict(err) {
		return w.squashInto(ctx, onto, tree, commits, "")
	} else if err != nil {
		return b, err
	}
	rest, err := w.squashInto(ctx, b.tip, tree, merges, "")
	for i, cp := range b.copies {
		// A commit that is recorded as landed implies that its ancestors have landed. If it
		// were recorded at onto, a merge among them would count even if this push failed.
		if cp.Landed == onto.ID {
			b.copies[i].Landed = rest.tip.ID
		}
	}
	return w.moveTo(b, rest.tip, merges...), err
}

func isConflict(err error) bool {
	_, ok := errors.AsType[*conflict](err)
	return ok
}
