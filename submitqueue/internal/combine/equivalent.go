package combine

import (
	"context"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// longestSquash is how many commits in a row are compared with one commit of trunk.
const longestSquash = 100

// An equivalent is a commit of trunk that has the same patch as some of a change's commits,
// though the ledger has no record of that. Those commits were cherry-picked, or were rebased
// or squashed before they landed.
type equivalent struct {
	gitrepo.Commit
	// of lists those commits, parents first, and diff is what they do together.
	of   []gitrepo.Commit
	diff gitrepo.Diff
	// exact is set if the equivalent is known to have made its edits in the same places.
	exact bool
}

// findEquivalents looks for an equivalent of each pending commit. It also looks for one of each run
// of them that starts the change or follows such a run. It returns how many of the first
// pending commits all have equivalents.
func (c *combination) findEquivalents(ctx context.Context, pending []gitrepo.Commit) (equivalents []equivalent, leading int, _ error) {
	// One call for all saves a call for each below.
	if _, err := c.repo.PathSets(ctx, diffsOf(pending)...); err != nil {
		return nil, 0, err
	}
	forks := forkPoints(pending)
	for i, commit := range pending {
		if len(commit.Parents) != 1 {
			continue
		}
		found, err := c.equivalentOf(ctx, pending[i:i+1], forks, equivalents)
		if run := pending[leading : i+1]; err == nil && found == nil && len(run) > 1 && len(run) <= longestSquash && isLinear(run) {
			found, err = c.equivalentOf(ctx, run, forks, equivalents)
		}
		if err != nil {
			return nil, 0, err
		}
		if found == nil {
			continue
		}
		if equivalents = append(equivalents, *found); found.of[0].ID == pending[leading].ID {
			leading = i + 1
		}
	}
	return equivalents, leading, nil
}

// equivalentOf returns the oldest equivalent of a run of commits, or nil. It passes over a
// commit that makes the same edit in another place.
//
// A change may do something, undo it and do it again. So a commit of trunk does not count if
// it is already taken, or if it came no later than the copy of a commit that the change rests on.
func (c *combination) equivalentOf(ctx context.Context, run []gitrepo.Commit, forks []entity.SHA, taken []equivalent) (*equivalent, error) {
	diff := gitrepo.Diff{From: run[0].Parents[0], To: run[len(run)-1].ID}
	candidates, err := c.history.withPatch(ctx, diff)
	candidates = slices.DeleteFunc(candidates, func(commit gitrepo.Commit) bool {
		return len(commit.Parents) > 1 || slices.ContainsFunc(taken, func(t equivalent) bool { return t.ID == commit.ID })
	})
	for _, fork := range forks {
		if copied := c.landedAs[fork]; err == nil && copied.Landed != "" && mayBeAdded(copied) {
			candidates, err = c.history.notIn(ctx, copied.Landed, candidates)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates {
		effect, err := c.effectOn(ctx, candidate, diff.To, diff.From)
		if err != nil {
			return nil, err
		}
		if len(effect.missing) == 0 {
			return &equivalent{Commit: candidate, of: run, diff: diff, exact: effect.whole()}, nil
		}
	}
	return nil, nil
}

// alreadyApplied returns the pending commits that are not to be applied again, since
// trunk has their exact equivalents. Git rebase drops the same ones, and also any that follow
// a commit that edits the same files. That could lose part of the change, so those stay.
func (c *combination) alreadyApplied(ctx context.Context, s submitted) (map[entity.SHA]bool, error) {
	applied := map[entity.SHA]bool{}
	for _, t := range s.equivalents {
		if t.exact {
			for _, commit := range t.of {
				applied[commit.ID] = true
			}
		}
	}
	if len(applied) == 0 {
		return nil, nil
	}
	if !isLinear(s.pending) {
		// What its merges did is known only as a whole, so the whole is merged.
		return nil, nil
	}
	edited := map[string]bool{}
	for _, commit := range s.pending {
		files, err := c.repo.Files(ctx, commit.Diff())
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(files, func(f gitrepo.File) bool { return edited[f.Path] }) {
			delete(applied, commit.ID)
		}
		for _, f := range files {
			edited[f.Path] = edited[f.Path] || !applied[commit.ID]
		}
	}
	return applied, nil
}

// isLinear reports whether each commit has one parent, which is the commit before it.
func isLinear(commits []gitrepo.Commit) bool {
	for i, commit := range commits {
		if len(commit.Parents) != 1 || i > 0 && commit.Parents[0] != commits[i-1].ID {
			return false
		}
	}
	return true
}

// diffsOf returns the diffs of those commits that have a parent.
func diffsOf(commits []gitrepo.Commit) (diffs []gitrepo.Diff) {
	for _, commit := range commits {
		if len(commit.Parents) > 0 {
			diffs = append(diffs, commit.Diff())
		}
	}
	return diffs
}
