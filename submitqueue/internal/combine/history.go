package combine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// maxGrowth is how many commits trunk may gain before its index is started afresh.
const maxGrowth = 100_000

// A trunkIndex is an index of trunk's newest commits, back to the oldest fork of any
// change that it was asked about. It may also hold commits that trunk has dropped.
type trunkIndex struct {
	*index

	// covering guards the rest.
	covering sync.Mutex
	head     entity.SHA
	// covered has the forks since which all commits of head are indexed.
	covered map[entity.SHA]bool
	growth  int
}

func newTrunkIndex(repo *gitrepo.Repo) *trunkIndex {
	return &trunkIndex{index: newIndex(repo), covered: map[entity.SHA]bool{}}
}

// cover indexes every commit of trunk that one of the forks lacks. It reports whether
// the index is still small enough to be kept.
func (t *trunkIndex) cover(ctx context.Context, trunk entity.SHA, forks []entity.SHA) (keep bool, err error) {
	t.covering.Lock()
	defer t.covering.Unlock()
	if t.head != "" {
		added, err := t.extend(ctx, t.head, trunk)
		if err != nil {
			return false, err
		}
		t.growth += added
	}
	t.head = trunk
	for _, fork := range forks {
		if !t.covered[fork] {
			if _, err := t.extend(ctx, fork, trunk); err != nil {
				return false, err
			}
		}
	}
	return t.growth < maxGrowth, nil
}

// extend indexes the commits that trunk has and fork lacks, and counts the new ones.
func (t *trunkIndex) extend(ctx context.Context, fork, trunk entity.SHA) (int, error) {
	rows, err := t.repo.Gained(ctx, fork, trunk)
	if err != nil {
		return 0, err
	}
	var unseen []entity.SHA
	for _, row := range rows {
		if !t.has(row[0]) {
			unseen = append(unseen, row[0])
		}
	}
	for ids := range slices.Chunk(unseen, 1000) {
		commits, err := t.repo.ReadAll(ctx, ids)
		if err == nil {
			err = t.add(ctx, commits)
		}
		if err != nil {
			return 0, err
		}
	}
	// What trunk has gained since a commit, it has also gained since the commit's parent.
	t.covered[fork] = true
	for _, row := range rows {
		if slices.ContainsFunc(row[1:], func(parent entity.SHA) bool { return t.covered[parent] }) {
			t.covered[row[0]] = true
		}
	}
	return len(unseen), nil
}

// A history answers questions about the commits of one recipe's tip: those of its base
// since the changes forked, and those that the recipe has added so far.
type history struct {
	repo  *gitrepo.Repo
	base  entity.SHA
	trunk *index

	added []gitrepo.Commit
	// recent is an index of the first inRecent of added.
	recent   *index
	inRecent int
}

// truncate forgets all but the first n added commits.
func (h *history) truncate(n int) {
	if h.added = h.added[:n]; h.inRecent > n {
		h.recent, h.inRecent = newIndex(h.repo), 0
	}
}

func (h *history) catchUp(ctx context.Context) error {
	err := h.recent.add(ctx, h.added[h.inRecent:])
	h.inRecent = len(h.added)
	return err
}

// mentioned returns the indexed commits that a message says it reverts, in the order of
// their ids. They may have left trunk, or be older than any fork of the recipe.
func (h *history) mentioned(ctx context.Context) ([]gitrepo.Commit, error) {
	if err := h.catchUp(ctx); err != nil {
		return nil, err
	}
	ids := h.trunk.only(append(h.trunk.mentioned(), h.recent.mentioned()...)...)
	commits, err := h.repo.ReadAll(ctx, slices.Compact(slices.Sorted(slices.Values(ids))))
	return slices.DeleteFunc(commits, func(commit gitrepo.Commit) bool { return len(commit.Parents) == 0 }), err
}

// find returns the commits that a lookup gives, oldest first. The order is the same in
// every process, whatever its index holds.
func (h *history) find(ctx context.Context, lookup func(*index) ([]entity.SHA, error)) ([]gitrepo.Commit, error) {
	if err := h.catchUp(ctx); err != nil {
		return nil, err
	}
	ids, err := lookup(h.recent)
	if err != nil {
		return nil, err
	}
	older, err := lookup(h.trunk)
	if err != nil {
		return nil, err
	}
	for _, id := range older {
		if onTrunk, err := h.repo.Contains(ctx, h.base, id); err != nil {
			return nil, err
		} else if onTrunk {
			ids = append(ids, id)
		}
	}
	commits, err := h.repo.ReadAll(ctx, slices.Compact(slices.Sorted(slices.Values(ids))))
	slices.SortStableFunc(commits, func(a, b gitrepo.Commit) int { return cmp.Compare(a.Date, b.Date) })
	return commits, err
}

// withPatch returns the commits that do what a diff does, and that did not come before it.
func (h *history) withPatch(ctx context.Context, diff gitrepo.Diff) ([]gitrepo.Commit, error) {
	commits, err := h.find(ctx, func(x *index) ([]entity.SHA, error) { return x.withPatch(ctx, diff) })
	if err != nil {
		return nil, err
	}
	return h.notIn(ctx, diff.To, commits)
}

// notIn leaves out the commits that tip contains.
func (h *history) notIn(ctx context.Context, tip entity.SHA, commits []gitrepo.Commit) (others []gitrepo.Commit, _ error) {
	for _, commit := range commits {
		if contained, err := h.repo.Contains(ctx, tip, commit.ID); err != nil {
			return nil, err
		} else if !contained {
			others = append(others, commit)
		}
	}
	return others, nil
}

// mergesOf returns the merge commits that merged id into trunk.
func (h *history) mergesOf(ctx context.Context, id entity.SHA) ([]gitrepo.Commit, error) {
	return h.find(ctx, func(x *index) ([]entity.SHA, error) { return x.merging(id), nil })
}

// revertsOf returns the reverts of a diff that have not been reverted in turn, oldest
// first. A revert has the inverse patch, or says that it reverts one of the ids.
func (h *history) revertsOf(ctx context.Context, diff gitrepo.Diff, ids ...entity.SHA) (standing []gitrepo.Commit, _ error) {
	reverts, err := h.everyRevertOf(ctx, diff, ids...)
	if err != nil {
		return nil, err
	}
	known := map[entity.SHA]bool{}
	for _, revert := range reverts {
		if undone, err := h.isReverted(ctx, revert, known); err != nil {
			return nil, err
		} else if !undone {
			standing = append(standing, revert)
		}
	}
	return standing, nil
}

func (h *history) everyRevertOf(ctx context.Context, diff gitrepo.Diff, ids ...entity.SHA) ([]gitrepo.Commit, error) {
	reverts, err := h.find(ctx, func(x *index) ([]entity.SHA, error) {
		found, err := x.withPatch(ctx, diff.Reverse())
		for _, id := range ids {
			found = append(found, x.mentioning(id)...)
		}
		return found, err
	})
	if err != nil {
		return nil, err
	}
	return h.notIn(ctx, diff.To, reverts)
}

// isReverted reports whether a later commit reverts this one, and is not itself reverted.
// It keeps its answers in known, since a setting may have been switched many times.
func (h *history) isReverted(ctx context.Context, commit gitrepo.Commit, known map[entity.SHA]bool) (bool, error) {
	if reverted, ok := known[commit.ID]; ok {
		return reverted, nil
	}
	reverts, err := h.everyRevertOf(ctx, commit.Diff(), commit.ID)
	if err != nil {
		return false, err
	}
	known[commit.ID] = false
	for _, revert := range slices.Backward(reverts) {
		if later, err := h.repo.Contains(ctx, revert.ID, commit.ID); err != nil {
			return false, err
		} else if !later {
			continue
		}
		if undone, err := h.isReverted(ctx, revert, known); err != nil || !undone {
			known[commit.ID] = true
			return true, err
		}
	}
	return false, nil
}
