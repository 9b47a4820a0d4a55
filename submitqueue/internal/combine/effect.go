package combine

import (
	"context"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// An effect says how much of a patch a commit's files show.
type effect struct {
	// missing has the files that are, wholly or in part, as they were before the patch.
	missing []string
	// rewritten is set if, in other files, the patch's lines have been edited again.
	rewritten bool
}

func (e effect) whole() bool { return len(e.missing) == 0 && !e.rewritten }

// maxComparedFiles is how many files in conflict are compared line by line.
const maxComparedFiles = 100

// effectOn applies what head adds to its forks to a commit, and sees what that changes.
func (c *combination) effectOn(ctx context.Context, on gitrepo.Commit, head entity.SHA, forks ...entity.SHA) (effect, error) {
	if patched, err := c.repo.Read(ctx, head); err != nil || patched.Tree == on.Tree {
		return effect{}, err
	}
	ours, err := c.repo.Scratch(on.Tree, forks...)
	if err != nil {
		return effect{}, err
	}
	// A union merge would add the same lines again, and so look like a change.
	merged, err := c.repo.MergeAsText(ctx, ours.ID, head)
	if err != nil {
		return effect{}, err
	}
	again, err := c.repo.Scratch(merged.Tree)
	if err != nil {
		return effect{}, err
	}
	files, err := c.repo.Files(ctx, gitrepo.Diff{From: on.ID, To: again.ID})
	if err != nil {
		return effect{}, err
	}
	result := effect{rewritten: !merged.Clean}
	for _, f := range files {
		if !slices.Contains(merged.Conflicts, f.Path) {
			result.missing = append(result.missing, f.Path)
		}
	}
	// Git sees a conflict also where the patch was undone and the next line was edited.
	for _, path := range merged.Conflicts[:min(len(merged.Conflicts), maxComparedFiles)] {
		texts, err := c.repo.Texts(ctx, path, forks[0], head, on.ID)
		if err != nil {
			return effect{}, err
		}
		if texts != nil && linesAreBack(texts[0], texts[1], texts[2]) {
			result.missing = append(result.missing, path)
		}
	}
	return result, nil
}

// linesAreBack reports whether a text has every line that a patch removed, and none that it
// added. If the patch only added lines, nothing may have taken their place.
func linesAreBack(before, after, now string) bool {
	count := func(text string) map[string]int {
		counts := map[string]int{}
		for line := range strings.Lines(text) {
			counts[line]++
		}
		return counts
	}
	was, became, is := count(before), count(after), count(now)
	for line, n := range became {
		if n > was[line] && is[line] > was[line] {
			return false
		}
	}
	removed := false
	for line, n := range was {
		if n > became[line] && is[line] < n {
			return false
		}
		removed = removed || n > became[line]
	}
	return removed || strings.Count(now, "\n") <= strings.Count(before, "\n") && len(after) != len(before)
}
