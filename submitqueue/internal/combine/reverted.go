package combine

import (
	"context"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A revertCheck rejects a change of which a part landed and was then reverted.
//
// Git would either leave that part out or bring it back, depending on how it landed, and
// would do so silently. Only the author knows which of the two is wanted.
type revertCheck struct {
	*combination
	writer writer
	change submitted
	part   landedPart
	// addsNothing is set if the change would end as landed with no commit of its own.
	addsNothing bool
}

func (c *combination) checkNotReverted(ctx context.Context, w writer, s submitted, addsNothing bool) error {
	part, err := c.landedPartOf(ctx, s)
	if err != nil {
		return err
	}
	check := revertCheck{combination: c, writer: w, change: s, part: part, addsNothing: addsNothing}
	for _, p := range part.revertibles {
		if err := check.checkRevertible(ctx, p); err != nil {
			return err
		}
	}
	// What a change only inherits, trunk is free to edit.
	if len(part.commits) > 0 && (part.own || addsNothing) {
		return check.checkContent(ctx)
	}
	return nil
}

// checkRevertible looks for a commit that reverts p.
func (k revertCheck) checkRevertible(ctx context.Context, p revertible) error {
	reverts, err := k.history.revertsOf(ctx, p.diff, p.ids...)
	if err != nil || len(reverts) == 0 {
		return err
	}
	if effect, err := k.effectOn(ctx, k.tip, p.diff.To, p.diff.From); err != nil || effect.whole() {
		return err // something has put it back
	}
	later := slices.Concat(k.part.commits, k.change.rest())
	later = later[slices.IndexFunc(later, func(commit gitrepo.Commit) bool { return commit.ID == p.commit })+1:]
	if takenBack, err := k.hasPatch(ctx, later, p.diff.Reverse()); err != nil || takenBack {
		return err
	}
	without := slices.DeleteFunc(slices.Clone(k.change.rest()), func(commit gitrepo.Commit) bool { return commit.ID == p.commit })
	for _, revert := range slices.Backward(reverts) {
		if k.cameFrom(revert.ID, later) {
			continue
		}
		if merged, err := k.mergedIn(ctx, revert.ID, without); err != nil {
			return err
		} else if !merged {
			return k.reject(ctx, revert.ID, fmt.Sprintf("commit %s, which landed and was then reverted", p.commit.Short()))
		}
	}
	return nil
}

// checkContent looks for any of the landed part that trunk has undone, in whatever way.
func (k revertCheck) checkContent(ctx context.Context) error {
	commits := k.part.commits
	effect, err := k.effectOn(ctx, k.tip, commits[len(commits)-1].ID, forkPoints(commits)...)
	if err != nil || len(effect.missing) == 0 {
		return err
	}
	args := []string{"rev-list", "--first-parent", "--max-count=1", "--end-of-options", string(k.tip.ID), "--"}
	for _, path := range effect.missing[:min(len(effect.missing), maxNamedFiles)] {
		args = append(args, ":(literal)"+path)
	}
	out, err := k.repo.Git(ctx, "", args...)
	if err != nil {
		return err
	}
	culprit := append(gitrepo.IDs(out), k.tip.ID)[0]
	if merged, err := k.mergedIn(ctx, culprit, k.change.rest()); err != nil || merged {
		return err
	}
	return k.reject(ctx, culprit, fmt.Sprintf("commits that landed, but their changes%s were then undone", inPaths(effect.missing)))
}

// hasPatch reports whether one of commits does what a diff does.
func (k revertCheck) hasPatch(ctx context.Context, commits []gitrepo.Commit, diff gitrepo.Diff) (bool, error) {
	patches, err := k.repo.Patches(ctx, append([]gitrepo.Diff{diff}, diffsOf(commits)...)...)
	if err != nil {
		return false, err
	}
	return slices.Contains(patches[1:], patches[0]), nil
}

// cameFrom reports whether a commit of trunk is one of the change's commits, or is the
// copy or the equivalent of one.
func (k revertCheck) cameFrom(id entity.SHA, commits []gitrepo.Commit) bool {
	isCopy := func(cp entity.Copy) bool { return cp.Landed == id && mayBeAdded(cp) }
	return slices.ContainsFunc(commits, func(commit gitrepo.Commit) bool {
		return commit.ID == id || isCopy(k.landedAs[commit.ID]) || slices.ContainsFunc(k.ledger[commit.ID], isCopy)
	}) || slices.ContainsFunc(k.change.equivalents, func(t equivalent) bool { return t.ID == id && hasCommit(commits, t.diff.To) })
}

// mergedIn reports whether the change has merged a revert in and agrees with it. Then
// merging all of its commits gives the same as merging only those in without, which
// lacks the reverted ones.
func (k revertCheck) mergedIn(ctx context.Context, revert entity.SHA, without []gitrepo.Commit) (bool, error) {
	if k.addsNothing || len(without) == 0 {
		return false, nil
	}
	if merged, err := k.repo.Contains(ctx, k.change.Head, revert); err != nil || !merged {
		return false, err
	}
	// A conflict gives no tree. If both give none, the conflict is what gets reported.
	var trees [2]entity.SHA
	for i, commits := range [][]gitrepo.Commit{without, k.change.commits} {
		var err error
		if trees[i], err = k.writer.mergeInto(ctx, k.tip.Tree, commits...); err != nil && !isConflict(err) {
			return false, err
		}
	}
	return trees[0] == trees[1], nil
}

func (k revertCheck) reject(ctx context.Context, revert entity.SHA, what string) error {
	by := "commit " + revert.Short()
	if request, err := k.requestOf(ctx, revert); err != nil {
		return err
	} else if request != 0 {
		by += fmt.Sprintf(" (%s)", entity.RequestID{Queue: k.writer.request.ID.Queue, Number: request})
	}
	return obstacle(k.writer.request, entity.Rejected, fmt.Sprintf(
		"%q holds %s by %s; to bring that back, revert %s on a new branch from trunk; to go on without it, rebase only the new commits onto trunk",
		k.change.Name, what, by, revert.Short()))
}

func hasCommit(commits []gitrepo.Commit, id entity.SHA) bool {
	return slices.ContainsFunc(commits, func(commit gitrepo.Commit) bool { return commit.ID == id })
}
