package git

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// maxEditedCommits is how many of a request's last commits are summed up.
const maxEditedCommits = 100

// Edits implements [sourcecontrol.SourceControl]. The paths are sorted.
func (s *SourceControl) Edits(ctx context.Context, base entity.SHA, heads []entity.SHA) ([]sourcecontrol.Edit, error) {
	if err := s.repo.Fetch(ctx, append([]entity.SHA{base}, heads...)...); err != nil {
		return nil, err
	}
	var commits []gitrepo.Commit
	seen := map[entity.SHA]bool{}
	for _, head := range heads {
		own, err := s.repo.Range(ctx, base, head)
		if err != nil {
			return nil, err
		}
		for _, c := range own {
			if !seen[c.ID] {
				commits, seen[c.ID] = append(commits, c), true
			}
		}
	}
	records, err := s.repo.Numstat(ctx, commits[max(0, len(commits)-maxEditedCommits):])
	if err != nil {
		return nil, err
	}
	lines := map[string]int{}
	for _, record := range records {
		if fields := strings.SplitN(record, "\t", 3); len(fields) == 3 {
			// Both counts are "-" for a binary file.
			added, _ := strconv.Atoi(fields[0])
			removed, _ := strconv.Atoi(fields[1])
			lines[fields[2]] += added + removed
		}
	}
	var edits []sourcecontrol.Edit
	for _, path := range slices.Sorted(maps.Keys(lines)) {
		edits = append(edits, sourcecontrol.Edit{Path: path, Lines: lines[path]})
	}
	return edits, nil
}
