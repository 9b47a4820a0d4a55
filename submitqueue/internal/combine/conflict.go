package combine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A conflict says that a commit does not apply. [combination.explain] finds out what it collided with.
type conflict struct {
	commit entity.SHA
	paths  []string
}

func (c *conflict) Error() string { return "conflict" + inPaths(c.paths) }

// maxNamedFiles is how many files a reason names.
const maxNamedFiles = 5

// inPaths returns the end of a sentence that names the first few paths.
func inPaths(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	var quoted []string
	for _, path := range paths[:min(maxNamedFiles, len(paths))] {
		quoted = append(quoted, fmt.Sprintf("%.200q", path))
	}
	list := " in " + strings.Join(quoted, ", ")
	if more := len(paths) - maxNamedFiles; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

// explain turns the conflict of one of commits with the tip into an obstacle.
func (c *combination) explain(ctx context.Context, w writer, change entity.Change, commits []gitrepo.Commit, found *conflict) error {
	last := slices.IndexFunc(commits, func(commit gitrepo.Commit) bool { return commit.ID == found.commit })
	culprit, err := c.culprit(ctx, w, commits[:last+1])
	if err != nil {
		return err
	}
	other, err := c.name(ctx, w.request.ID, culprit)
	if err != nil {
		return err
	}
	return obstacle(w.request, entity.Rejected,
		fmt.Sprintf("%q conflicts with %s%s; rebase it and land it again", change.Name, other, inPaths(found.paths)))
}

// culprit bisects the first-parent line for the commit from which on commits stop
// applying. The last one to touch the same file may have touched other lines.
func (c *combination) culprit(ctx context.Context, w writer, commits []gitrepo.Commit) (entity.SHA, error) {
	revisions := string(c.tip.ID) + "\n"
	for _, id := range forkPoints(commits) {
		revisions += "^" + string(cmp.Or(c.landedAs[id].Landed, id)) + "\n"
	}
	out, err := c.repo.Git(ctx, revisions, "rev-list", "--first-parent", "--reverse", "--stdin")
	line := gitrepo.IDs(out)
	if err != nil || len(line) == 0 {
		return c.tip.ID, err
	}
	first := sort.Search(len(line)-1, func(i int) bool {
		suspect, probeErr := c.repo.Read(ctx, line[i])
		if probeErr == nil {
			_, probeErr = w.mergeInto(ctx, suspect.Tree, commits...)
		}
		if !isConflict(probeErr) {
			err = cmp.Or(err, probeErr)
		}
		return probeErr != nil
	})
	return line[first], err
}

// name describes a first-parent commit for the reason of request id: as a request, if one added it.
func (c *combination) name(ctx context.Context, id entity.RequestID, commit entity.SHA) (string, error) {
	switch number, err := c.requestOf(ctx, commit); {
	case err != nil:
		return "", err
	case number == id.Number:
		return "an earlier change of the same request", nil
	case number == 0:
		return "trunk's commit " + commit.Short(), nil
	default:
		return entity.RequestID{Queue: id.Queue, Number: number}.String(), nil
	}
}

// requestOf returns the number of the request that added a first-parent commit, or 0.
func (c *combination) requestOf(ctx context.Context, commit entity.SHA) (int64, error) {
	if number, ok := c.addedBy[commit]; ok || c.recipe.Ledger == nil {
		return number, nil
	}
	copies, err := c.recipe.Ledger.CopiesIn(ctx, []entity.SHA{commit})
	// Later requests that changed nothing are tied to the same commit.
	if copies = slices.DeleteFunc(copies, func(cp entity.Copy) bool { return !mayBeAdded(cp) || cp.Request == 0 }); len(copies) == 0 {
		return 0, err
	}
	return slices.MinFunc(copies, func(a, b entity.Copy) int { return cmp.Compare(a.Request, b.Request) }).Request, err
}
