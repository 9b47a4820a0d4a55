package combine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A change usually consists of the commits that trunk lacks. But if a branch has landed once
// by a fast-forward or a merge, its earlier commits are now trunk's own, and look like the
// point where it forked. This file tells the two cases apart, because a branch whose earlier
// commits were reverted must be rejected, and one that merely started from them may land.

// maxOwnCommits is how far back a branch's own commits are followed once they are on trunk.
const maxOwnCommits = 1000

// addAncestors adds the commits up to fork, which are on trunk themselves, if they
// belong to the change. Usually they do not: the branch just started from trunk there.
func (c *combination) addAncestors(ctx context.Context, part *landedPart, s submitted, fork entity.SHA) error {
	submittedFrom := func(ref string) bool {
		return slices.ContainsFunc(c.ledger[fork], func(cp entity.Copy) bool { return cp.Ref == ref })
	}
	own := fork == s.Head || submittedFrom(s.Ref)
	part.own = part.own || own

	commits, err := c.mergedBranch(ctx, part, fork)
	if err != nil {
		return err
	}
	// Format version 1 did not record the ref, so assume that it was this change's.
	belongs := own || submittedFrom("")
	if !belongs && len(commits) == 0 {
		if belongs, err = c.continuesReverted(ctx, s, fork); err != nil {
			return err
		}
	}
	if belongs {
		together, err := c.submittedTogether(ctx, fork)
		if err != nil {
			return err
		}
		if len(together) > len(commits) {
			commits = together
		}
	}
	part.commits = append(part.commits, commits...)
	return nil
}

// mergedBranch returns the branch that ends at head, if a merge commit joined it to trunk.
// It adds that merge to part.
func (c *combination) mergedBranch(ctx context.Context, part *landedPart, head entity.SHA) ([]gitrepo.Commit, error) {
	merges, err := c.history.mergesOf(ctx, head)
	if err != nil || len(merges) == 0 {
		return nil, err
	}
	// Trunk's own commits get merged too, into branches that later land.
	line, err := c.firstParentsSince(ctx, head)
	i := slices.IndexFunc(merges, func(merge gitrepo.Commit) bool { return slices.Contains(line, merge.ID) })
	if err != nil || i < 0 {
		return nil, err
	}
	part.addRevertible(merges[i], head)
	commits, err := c.repo.Range(ctx, merges[i].Parents[0], head)
	if errors.Is(err, gitrepo.ErrUnrelated) || errors.Is(err, entity.ErrLimit) {
		return nil, nil // the merge commit is checked in their place
	}
	return commits, err
}

// submittedTogether returns last and those of its ancestors that were submitted from the
// same ref, parents first.
func (c *combination) submittedTogether(ctx context.Context, last entity.SHA) ([]gitrepo.Commit, error) {
	ids := []entity.SHA{last}
	if len(c.ledger[last]) > 0 {
		out, err := c.repo.Git(ctx, "", "rev-list", "--first-parent", fmt.Sprint("--max-count=", maxOwnCommits), "--end-of-options", string(last))
		if err != nil {
			return nil, err
		}
		ids = gitrepo.IDs(out)
		if err := c.loadFromLedger(ctx, ids); err != nil {
			return nil, err
		}
		sameSource := func(a entity.Copy) bool {
			return slices.ContainsFunc(c.ledger[last], func(b entity.Copy) bool {
				return a.Ref == b.Ref && (a.Ref != "" || a.Request == b.Request)
			})
		}
		if end := slices.IndexFunc(ids, func(id entity.SHA) bool { return !slices.ContainsFunc(c.ledger[id], sameSource) }); end >= 0 {
			ids = ids[:end]
		}
	}
	slices.Reverse(ids)
	commits, err := c.repo.ReadAll(ctx, ids)
	return slices.DeleteFunc(commits, func(commit gitrepo.Commit) bool { return len(commit.Parents) == 0 }), err
}

// continuesReverted reports whether the change builds on reverted work that landed from
// another ref. For that, the commit at which it forked must have been reverted. In addition,
// either that commit landed in one request with the next, so that nobody could have started
// from it on trunk, or the change shares an author and a file with the reverted work.
func (c *combination) continuesReverted(ctx context.Context, s submitted, fork entity.SHA) (bool, error) {
	start, err := c.repo.Read(ctx, fork)
	if err != nil || len(start.Parents) != 1 || revertsOne.MatchString(start.Message) {
		return false, err
	}
	if reverts, err := c.history.revertsOf(ctx, start.Diff(), fork); err != nil || len(reverts) == 0 {
		return false, err
	}
	if within, err := c.landedWithChild(ctx, fork); err != nil || within {
		return within, err
	}
	sameAuthor := func(commit gitrepo.Commit) bool {
		return emailKey(identity(commit.Author)) == emailKey(identity(start.Author))
	}
	if !slices.ContainsFunc(s.commits, sameAuthor) {
		return false, nil
	}
	work, err := c.submittedTogether(ctx, fork)
	if err != nil {
		return false, err
	}
	before, err := c.repo.Files(ctx, gitrepo.Diff{From: work[0].Parents[0], To: fork})
	if err != nil {
		return false, err
	}
	after, err := c.repo.Files(ctx, gitrepo.Diff{From: fork, To: s.Head})
	edited := map[string]bool{}
	for _, f := range before {
		edited[f.Path] = true
	}
	return slices.ContainsFunc(after, func(f gitrepo.File) bool { return edited[f.Path] }), err
}

// landedWithChild reports whether one request landed both a commit and the next on trunk.
func (c *combination) landedWithChild(ctx context.Context, id entity.SHA) (bool, error) {
	later, err := c.firstParentsSince(ctx, id)
	if err != nil || len(later) == 0 {
		return false, err
	}
	request, err := c.requestOf(ctx, later[len(later)-1])
	return slices.ContainsFunc(c.ledger[id], func(cp entity.Copy) bool { return cp.Request == request }), err
}

// firstParentsSince returns the tip's first-parent commits that id lacks, newest first.
func (c *combination) firstParentsSince(ctx context.Context, id entity.SHA) ([]entity.SHA, error) {
	out, err := c.repo.Git(ctx, "", "rev-list", "--first-parent", "--end-of-options", string(c.tip.ID), "^"+string(id))
	return gitrepo.IDs(out), err
}
