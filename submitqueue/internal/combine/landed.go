package combine

import (
	"context"
	"maps"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A landedPart is the part of a change that has reached trunk before. If trunk has since
// reverted any of it, the change is rejected: see [revertCheck].
type landedPart struct {
	// commits lists it, parents first.
	commits     []gitrepo.Commit
	revertibles []revertible
	// own is set if it was submitted from the same ref as the change is now.
	own bool
}

// A revertible is a diff that a single revert could have undone. It is one commit of the
// change, the squash or merge commit that put several on trunk, or all of them together.
type revertible struct {
	diff gitrepo.Diff
	// ids are the names that a revert's message might give it.
	ids []entity.SHA
	// commit is the commit of the change that a rejection names.
	commit entity.SHA
}

// landedPartOf finds the commits of a change that trunk has as they are, as copies
// or as equivalents.
func (c *combination) landedPartOf(ctx context.Context, s submitted) (landedPart, error) {
	var part landedPart
	for _, fork := range c.forksOf(s.Head) {
		if err := c.addAncestors(ctx, &part, s, fork); err != nil {
			return part, err
		}
	}
	for _, commit := range s.commits {
		if carrier := c.landedAs[commit.ID]; carrier.Landed != "" {
			part.commits, part.own = append(part.commits, commit), part.own || carrier.Ref == s.Ref
		}
	}
	part.commits = append(part.commits, s.pending[:s.equivalentPrefix]...)

	if err := c.addCopies(ctx, &part); err != nil {
		return part, err
	}
	if err := c.addEarlierLandings(ctx, &part, s); err != nil {
		return part, err
	}
	if err := c.addOtherVersions(ctx, &part, s); err != nil {
		return part, err
	}
	for _, t := range s.equivalents {
		merges, err := c.history.mergesOf(ctx, t.ID)
		if err != nil {
			return part, err
		}
		ids := []entity.SHA{t.ID, t.diff.To}
		for _, merge := range merges {
			ids = append(ids, merge.ID)
		}
		part.revertibles = append(part.revertibles, revertible{diff: t.diff, ids: ids, commit: t.diff.To})
	}
	if forks := forkPoints(part.commits); len(part.commits) > 1 && len(forks) == 1 {
		last := part.commits[len(part.commits)-1].ID
		part.revertibles = append(part.revertibles, revertible{diff: gitrepo.Diff{From: forks[0], To: last}, commit: last})
	}
	return part, nil
}

// addCopies adds a revertible for each of the part's commits, and for each commit of
// trunk that the ledger says was made from them.
func (c *combination) addCopies(ctx context.Context, part *landedPart) error {
	carried := map[entity.SHA]entity.SHA{}
	for _, commit := range slices.Backward(part.commits) {
		ids := []entity.SHA{commit.ID}
		for _, cp := range append(slices.Clip(c.ledger[commit.ID]), c.landedAs[commit.ID]) {
			if cp.Source == commit.ID && cp.Landed != commit.ID && mayBeAdded(cp) {
				ids, carried[cp.Landed] = append(ids, cp.Landed), commit.ID
			}
		}
		if len(commit.Parents) == 1 {
			part.revertibles = append(part.revertibles, revertible{diff: commit.Diff(), ids: ids, commit: commit.ID})
		}
	}
	// The ledger also has the copies of pushes that failed.
	carriers, err := c.history.find(ctx, func(x *index) ([]entity.SHA, error) {
		return x.only(slices.Collect(maps.Keys(carried))...), nil
	})
	for _, carrier := range carriers {
		part.addRevertible(carrier, carried[carrier.ID])
	}
	return err
}

// addEarlierLandings adds the commits that landed from the same ref, and were reverted after
// the branch last merged trunk. If a branch pulls trunk after it has landed, its earlier work
// looks like any other part of trunk, and only the ledger shows that it came from this branch.
func (c *combination) addEarlierLandings(ctx context.Context, part *landedPart, s submitted) error {
	landings, err := c.history.find(ctx, func(x *index) (ids []entity.SHA, _ error) {
		copies, err := x.revertedFrom(ctx, c.recipe.Ledger, s.Ref)
		if err != nil {
			return nil, err
		}
		for _, cp := range copies {
			held, err := c.repo.Contains(ctx, s.Head, cp.Landed)
			if err == nil && !held {
				held, err = c.repo.Contains(ctx, s.Head, cp.Source)
			}
			if err != nil {
				return nil, err
			}
			if held && cp.Added {
				ids = append(ids, cp.Landed)
			}
		}
		return ids, nil
	})
	if err != nil {
		return err
	}
	for _, landed := range landings {
		reverts, err := c.history.revertsOf(ctx, landed.Diff(), landed.ID)
		if err == nil {
			reverts, err = c.history.notIn(ctx, s.Head, reverts)
		}
		if err != nil {
			return err
		}
		if len(reverts) > 0 {
			part.addRevertible(landed, landed.ID)
		}
	}
	return nil
}

// addOtherVersions adds the reverted commits that are amended versions of the change's
// own, as when its parent branch was amended before it landed. A version that landed from
// the change's own ref is left out: the change is then a new attempt, and lands whole.
func (c *combination) addOtherVersions(ctx context.Context, part *landedPart, s submitted) error {
	reverted, err := c.history.mentioned(ctx)
	if err != nil {
		return err
	}
	for _, landed := range reverted {
		original := landed
		if len(landed.Parents) > 1 {
			if original, err = c.repo.Read(ctx, landed.Parents[1]); err != nil {
				return err
			}
		}
		// An amend keeps the author, and usually the author's date or the subject.
		for _, commit := range s.rest() {
			alike := identity(commit.Author) == identity(original.Author) && subject(commit) == subject(original)
			if len(commit.Parents) == 1 && (alike || commit.Author == original.Author) {
				if err := c.addVersion(ctx, part, s.Ref, commit, landed, alike); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addVersion adds landed as a version of commit, if it came later, from another ref, and
// has all of commit's changes. If the two are alike, it need only edit the same lines.
func (c *combination) addVersion(ctx context.Context, part *landedPart, ref string, commit, landed gitrepo.Commit, alike bool) error {
	later, err := c.history.notIn(ctx, commit.ID, []gitrepo.Commit{landed})
	if err == nil && len(later) > 0 {
		later, err = c.history.find(ctx, func(x *index) ([]entity.SHA, error) { return x.only(landed.ID), nil })
	}
	if err != nil || len(later) == 0 {
		return err
	}
	if c.recipe.Ledger != nil {
		copies, err := c.recipe.Ledger.CopiesIn(ctx, []entity.SHA{landed.ID})
		if err != nil || slices.ContainsFunc(copies, func(cp entity.Copy) bool { return cp.Added && cp.Ref == ref }) {
			return err
		}
	}
	effect, err := c.effectOn(ctx, landed, commit.ID, commit.Parents[0])
	if err == nil && (effect.whole() || alike && len(effect.missing) == 0) {
		part.addRevertible(landed, commit.ID)
	}
	return err
}

// addRevertible adds the commit of trunk that contains a commit of the change.
func (p *landedPart) addRevertible(carrier gitrepo.Commit, commit entity.SHA) {
	if len(carrier.Parents) > 0 {
		p.revertibles = append(p.revertibles, revertible{diff: carrier.Diff(), ids: []entity.SHA{carrier.ID}, commit: commit})
	}
}

// mayBeAdded is [entity.Copy.Added], or true for a copy of format version 1.
func mayBeAdded(cp entity.Copy) bool { return cp.Added || cp.Ref == "" }
