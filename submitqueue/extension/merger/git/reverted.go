package git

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
	*combiner
	writer writer
	change submitted
	part   landedPart
	// addsNothing is set if the change would end as landed with no commit of its own.
	addsNothing bool
}

func (c *combiner) checkNotReverted(ctx context.Context, w writer, s submitted, addsNothing bool) error {
	part, err := c.landedPartOf(ctx, s)
	if err != nil {
		return err
	}
	check := revertCheck{combiner: c, writer: w, change: s, part: part, addsNothing: addsNothing}
	for _, p := range part.pieces {
		if err := check.piece(ctx, p); err != nil {
			return err
		}
	}
	// What a change only inherits, trunk is free to edit.
	if len(part.commits) > 0 && (part.own || addsNothing) {
		return check.content(ctx)
	}
	return nil
}

// piece looks for a commit that reverts p.
func (k revertCheck) piece(ctx context.Context, p piece) error {
	reverts, err := k.history.revertsOf(ctx, p.diff, p.ids...)
	if err != nil || len(reverts) == 0 {
		return err
	}
	if undone, err := k.undonePaths(ctx, p.diff.To, p.diff.From); err != nil || undone.none() {
		return err // something has put it back
	}
	if takenBack, err := k.takenBack(ctx, p); err != nil || takenBack {
		return err
	}
	// The change as it would land if p stayed reverted.
	without := k.change.pending
	if i := slices.IndexFunc(k.change.twins, func(t twin) bool { return t.diff.To == p.commit }); i >= 0 {
		without = slices.DeleteFunc(slices.Clone(without), func(commit gitrepo.Commit) bool { return holds(k.change.twins[i].of, commit.ID) })
	}
	for _, revert := range slices.Backward(reverts) {
		if accepted, err := k.accepts(ctx, revert.ID, without); err != nil {
			return err
		} else if !accepted {
			return k.reject(ctx, revert.ID, "%q holds commit %s, which landed and was then reverted by %s", k.change.Name, p.commit.Short())
		}
	}
	return nil
}

// content looks for any of the landed part that trunk has undone, in whatever way.
func (k revertCheck) content(ctx context.Context) error {
	commits := k.part.commits
	undone, err := k.undonePaths(ctx, commits[len(commits)-1].ID, footing(commits)...)
	if err != nil || len(undone.paths) == 0 {
		return err
	}
	args := []string{"rev-list", "--first-parent", "--max-count=1", "--end-of-options", string(k.tip.ID), "--"}
	for _, path := range undone.paths[:min(len(undone.paths), mostNamed)] {
		args = append(args, ":(literal)"+path)
	}
	out, err := k.repo.Git(ctx, "", args...)
	if err != nil {
		return err
	}
	culprit := append(gitrepo.IDs(out), k.tip.ID)[0]
	if accepted, err := k.accepts(ctx, culprit, k.change.toApply); err != nil || accepted {
		return err
	}
	return k.reject(ctx, culprit, "%q holds commits that landed, but their changes%s were then undone by %s", k.change.Name, inPaths(undone.paths))
}

// undone is how the tip differs from having a patch in effect.
type undone struct {
	// paths has the files that applying the patch again would change.
	paths []string
	// edited is set if, in other files, trunk has since edited the patch's lines.
	edited bool
}

func (u undone) none() bool { return len(u.paths) == 0 && !u.edited }

// undonePaths applies what head adds to its forks once more, and sees what that changes.
func (k revertCheck) undonePaths(ctx context.Context, head entity.SHA, forks ...entity.SHA) (undone, error) {
	ours, err := k.repo.Scratch(k.tip.Tree, forks...)
	if err != nil {
		return undone{}, err
	}
	// A union merge would add the same lines again, and so look like a change.
	merged, err := k.repo.MergeAsText(ctx, ours.ID, head)
	if err != nil {
		return undone{}, err
	}
	again, err := k.repo.Scratch(merged.Tree)
	if err != nil {
		return undone{}, err
	}
	files, err := k.repo.Files(ctx, gitrepo.Diff{From: k.tip.ID, To: again.ID})
	result := undone{edited: !merged.Clean}
	for _, f := range files {
		if !slices.Contains(merged.Conflicts, f.Path) {
			result.paths = append(result.paths, f.Path)
		}
	}
	return result, err
}

// takenBack reports whether a later commit of the change itself has the inverse of p.
func (k revertCheck) takenBack(ctx context.Context, p piece) (bool, error) {
	later := slices.Concat(k.part.commits, k.change.toApply)
	later = later[slices.IndexFunc(later, func(commit gitrepo.Commit) bool { return commit.ID == p.commit })+1:]
	patches, err := k.repo.Patches(ctx, append(diffsOf(later), p.diff.Reverse())...)
	if err != nil {
		return false, err
	}
	inverse := patches[len(patches)-1]
	return slices.ContainsFunc(patches[:len(patches)-1], func(patch gitrepo.Patch) bool { return patch.Lines == inverse.Lines }), nil
}

// accepts reports whether the change agrees with a revert. It does if the revert came
// from the change, or if the change has merged the revert in and it makes no difference
// whether all of its commits are merged or only those in without.
func (k revertCheck) accepts(ctx context.Context, revert entity.SHA, without []gitrepo.Commit) (bool, error) {
	carries := func(commit gitrepo.Commit) bool {
		carrier := k.carrier[commit.ID]
		return commit.ID == revert || carrier.Landed == revert && mayBeAdded(carrier)
	}
	if slices.ContainsFunc(k.part.commits, carries) || slices.ContainsFunc(k.change.twins, func(t twin) bool { return t.ID == revert }) {
		return true, nil
	}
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
		if trees[i], err = k.writer.graft(ctx, k.tip.Tree, commits...); err != nil && !isConflict(err) {
			return false, err
		}
	}
	return trees[0] == trees[1], nil
}

// reject takes a format whose last verb is for the name of the revert.
func (k revertCheck) reject(ctx context.Context, revert entity.SHA, format, change, what string) error {
	by := "commit " + revert.Short()
	if request, err := k.requestOf(ctx, revert); err != nil {
		return err
	} else if request != 0 {
		by += fmt.Sprintf(" (%s)", entity.RequestID{Queue: k.writer.request.ID.Queue, Number: request})
	}
	return obstacle(k.writer.request, entity.Rejected, fmt.Sprintf(format, change, what, by)+
		"; to bring that back, first revert "+revert.Short()+"; to go on without it, rebase only the new commits onto trunk")
}

func holds(commits []gitrepo.Commit, id entity.SHA) bool {
	return slices.ContainsFunc(commits, func(commit gitrepo.Commit) bool { return commit.ID == id })
}
