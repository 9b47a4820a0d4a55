package combine

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// describe lists the commits that a request has added to the tip, or would have added. It
// returns nil unless the recipe asks for that. The commits have been read already.
func (c *combination) describe(ctx context.Context, request entity.Submission) *entity.CommitList {
	if c.recipe.ListCommits == 0 {
		return nil
	}
	var commits []entity.Commit
	listed := map[entity.SHA]bool{}
	for _, head := range request.Heads() {
		for _, commit := range c.ranges[head] {
			if landed := c.landedAs[commit.ID]; listed[commit.ID] || landed.Landed != "" && landed.Request != request.ID.Number {
				continue
			}
			listed[commit.ID] = true
			// Text that cannot be recoded is still worth showing.
			if recoded, err := (writer{repo: c.repo}).inUTF8(ctx, commit); err == nil {
				commit = recoded
			}
			commits = append(commits, entity.Commit{ID: commit.ID, Subject: subject(commit), Author: identity(commit.Author)})
		}
	}
	return entity.ListCommits(commits, c.recipe.ListCommits)
}
