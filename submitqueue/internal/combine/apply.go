package combine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// submitted is a change, with its commits classified by whether the tip already has them.
// Each of the first three lists has parents first, and is part of the one before.
type submitted struct {
	entity.Change
	// commits are those that are not ancestors of the recipe's base.
	commits []gitrepo.Commit
	// pending are those that the tip has neither as copies nor from an earlier request.
	pending []gitrepo.Commit
	// toApply leaves out the first few of pending, if trunk has their equivalents.
	toApply []gitrepo.Commit

	equivalents []equivalent
	// equivalentPrefix counts the first commits of pending that all have equivalents, exact or not.
	equivalentPrefix int
	// skip has every pending commit that is not to be applied again because of an equivalent.
	skip map[entity.SHA]bool
	// recordsHistory is set if the change merges another branch and changes no file, as
	// git merge -s ours does.
	recordsHistory bool
}

// rest returns the pending commits from the first that has no equivalent.
func (s submitted) rest() []gitrepo.Commit { return s.pending[s.equivalentPrefix:] }

// apply puts one request on the tip.
func (c *combination) apply(ctx context.Context, request entity.Submission) (merger.Applied, error) {
	var applied merger.Applied
	start, addedBefore := c.tip, len(c.history.added)
	var all []gitrepo.Commit
	for _, change := range request.Changes {
		b, err := c.applyChange(ctx, request, change)
		if err != nil {
			return applied, err
		}
		if len(b.copies) == 0 {
			if applied.Last = change.Head; c.copied[change.Head] {
				applied.Last = c.landedAs[change.Head].Landed
			}
			continue
		}
		for i := range b.copies {
			b.copies[i].Ref = change.Ref
		}
		c.advance(b)
		all, applied.Copies = append(all, b.applied...), append(applied.Copies, b.copies...)
	}
	if request.Strategy == entity.Squash && request.Message != "" && c.tip.ID != start.ID {
		b, err := writer{repo: c.repo, request: request}.squashInto(ctx, start, c.tip.Tree, all, request.Message)
		if err != nil {
			return applied, err
		}
		for i := range applied.Copies {
			applied.Copies[i].Landed = b.tip.ID
		}
		c.tip, b.copies = start, applied.Copies
		c.history.truncate(addedBefore)
		c.advance(b)
	}
	applied.Tip, applied.Tree = c.tip.ID, c.tip.Tree
	if len(applied.Copies) > 0 || applied.Last == "" {
		applied.Last = c.tip.ID
	}
	return applied, nil
}

// applyChange returns the tip with one change on it, or the obstacle to that.
func (c *combination) applyChange(ctx context.Context, request entity.Submission, change entity.Change) (branch, error) {
	s, err := c.classify(ctx, change, request.AcceptedAt)
	if err != nil {
		return branch{}, err
	}
	// A revert gets a new author, so it cannot land as it is.
	w := writer{repo: c.repo, request: request, skip: s.skip, alwaysCopy: change.IsRevert()}
	b, err := c.applyStrategy(ctx, w, s)
	if err == nil && change.IsRevert() {
		err = c.checkRevertTookEffect(ctx, b.tip, s.commits[0])
	}
	found, conflicts := errors.AsType[*conflict](err)
	if err != nil && !conflicts {
		return b, err
	}
	// A revert explains more than the conflict that it may have caused.
	if !change.IsRevert() && c.hasMovedSince(change.Head) {
		if err := c.checkNotReverted(ctx, w, s, !conflicts && b.tip.ID == c.tip.ID); err != nil {
			return b, err
		}
	}
	if conflicts {
		return b, c.explain(ctx, w, change, s.toApply, found)
	}
	b.applied = s.toApply
	return b, nil
}

// checkRevertTookEffect gives a conflict if a revert was merged without removing what it
// should, as happens in a file with merge=union.
func (c *combination) checkRevertTookEffect(ctx context.Context, tip, revert gitrepo.Commit) error {
	effect, err := c.effectOn(ctx, tip, revert.ID, revert.Parents[0])
	if err == nil && len(effect.missing) > 0 {
		return &conflict{commit: revert.ID, paths: effect.missing}
	}
	return err
}

// hasMovedSince reports whether the tip has any commit that head lacks or merged in.
func (c *combination) hasMovedSince(head entity.SHA) bool {
	return !slices.Equal(c.forksOf(head), []entity.SHA{c.tip.ID})
}

var autosquash = regexp.MustCompile(`^(fixup|squash|amend)! `)

// applyStrategy applies a change by the request's strategy.
func (c *combination) applyStrategy(ctx context.Context, w writer, s submitted) (branch, error) {
	strategy := w.request.Strategy
	switch {
	case len(s.toApply) == 0:
		return w.moveTo(branch{tip: c.tip}, c.tip, s.pending...), nil
	case s.recordsHistory && strategy != entity.Merge:
		return branch{}, obstacle(w.request, entity.Rejected, fmt.Sprintf(
			"%q changes no file and only records a merge, which %s would drop; land it with the merge strategy", s.Name, strategy))
	case strategy == entity.Rebase:
		for _, commit := range s.toApply {
			if autosquash.MatchString(subject(commit)) && !s.skip[commit.ID] {
				return branch{}, obstacle(w.request, entity.Rejected, fmt.Sprintf(
					"%q has the commit %.100q, which is meant to be folded into another; run git rebase -i --autosquash, or land it with the squash strategy",
					s.Name, subject(commit)))
			}
		}
		return w.rebase(ctx, c.tip, s.toApply)
	case strategy == entity.Squash:
		return w.squash(ctx, c.tip, s.toApply, s.Message)
	case strategy == entity.Merge:
		restsOnCopy := slices.ContainsFunc(forkPoints(s.pending), func(id entity.SHA) bool { return c.copied[id] })
		return w.merge(ctx, c.tip, s, restsOnCopy)
	default:
		return branch{}, errs.Permanent(fmt.Errorf("request %s has the unknown strategy %q", w.request.ID, strategy))
	}
}

// advance moves the tip to where a strategy left it.
func (c *combination) advance(b branch) {
	for i := range b.copies {
		cp := &b.copies[i]
		if cp.Added = cp.Landed != c.tip.ID; cp.Added {
			c.addedBy[cp.Landed] = cp.Request
		}
		c.landedAs[cp.Source] = *cp
		c.copied[cp.Source] = cp.Source != cp.Landed && !b.merged
	}
	c.tip, c.history.added = b.tip, append(c.history.added, b.added...)
}

// classify finds out how much of a change the tip has.
func (c *combination) classify(ctx context.Context, change entity.Change, accepted time.Time) (s submitted, err error) {
	s = submitted{Change: change, commits: c.ranges[change.Head]}
	if change.IsRevert() {
		// A revert is always applied, even if trunk once had the same revert.
		revert, err := c.reauthor(ctx, change.Head, accepted)
		s.commits = []gitrepo.Commit{revert}
		s.pending, s.toApply = s.commits, s.commits
		return s, err
	}
	if s.pending, err = c.pending(ctx, change.Head); err != nil {
		return s, err
	}
	if c.hasMovedSince(change.Head) {
		if s.equivalents, s.equivalentPrefix, err = c.findEquivalents(ctx, s.pending); err != nil {
			return s, err
		}
		if s.skip, err = c.alreadyApplied(ctx, s); err != nil {
			return s, err
		}
	}
	for s.toApply = s.pending; len(s.toApply) > 0 && s.skip[s.toApply[0].ID]; {
		s.toApply = s.toApply[1:]
	}
	s.recordsHistory, err = c.recordsHistory(ctx, s)
	return s, err
}

// recordsHistory reports whether a change has a merge that takes nothing from another
// branch, and would as a whole change no file of the tip.
func (c *combination) recordsHistory(ctx context.Context, s submitted) (bool, error) {
	for _, commit := range s.pending {
		if len(commit.Parents) < 2 || !hasCommit(s.commits, commit.Parents[1]) {
			continue
		}
		ours, err := c.repo.Read(ctx, commit.Parents[0])
		if err != nil {
			return false, err
		}
		if ours.Tree == commit.Tree {
			tree, err := writer{repo: c.repo}.mergeInto(ctx, c.tip.Tree, s.commits...)
			if isConflict(err) {
				return false, nil
			}
			return tree == c.tip.Tree, err
		}
	}
	return false, nil
}

// pending returns the commits of head that the tip does not hold, themselves or as a
// recorded copy, parents first.
func (c *combination) pending(ctx context.Context, head entity.SHA) ([]gitrepo.Commit, error) {
	var commits []gitrepo.Commit
	// A commit never lands without its ancestors, even if the ledger has since
	// forgotten them.
	implied := map[entity.SHA]entity.Copy{}
	for _, commit := range slices.Backward(c.ranges[head]) {
		if err := c.findCopy(ctx, commit.ID, implied[commit.ID]); err != nil {
			return nil, err
		}
		if c.landedAs[commit.ID].Landed == "" {
			commits = append(commits, commit)
			continue
		}
		for _, parent := range commit.Parents {
			implied[parent] = c.landedAs[commit.ID]
		}
	}
	slices.Reverse(commits)
	return commits, nil
}

// findCopy sets landedAs for a commit. It prefers a recorded copy that the base contains.
// Otherwise it takes inherited, which is the record of one of the commit's children or empty.
func (c *combination) findCopy(ctx context.Context, id entity.SHA, inherited entity.Copy) error {
	if c.landedAs[id].Landed != "" {
		return nil
	}
	c.landedAs[id] = inherited
	// Each lookup may start git. An inherited record will do, except for a head, whose own
	// copy is what the request reports as its commit.
	if _, isHead := c.ranges[id]; inherited.Landed == "" || isHead {
		for _, cp := range c.ledger[id] {
			if ok, err := c.repo.Contains(ctx, c.recipe.Base, cp.Landed); err != nil {
				return err
			} else if ok {
				c.landedAs[id] = cp
				break
			}
		}
	}
	c.copied[id] = c.landedAs[id].Landed != ""
	return nil
}
