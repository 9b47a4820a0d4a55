package combine

import (
	"context"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// ForgeTree returns the tree that plain git makes of a change, or "" for a conflict. It can
// differ from that of [Combiner.Combine] in two ways.
//
// A merge or squash starts from the commits that base and head share. Suppose that a lower
// pull request added a file and was squashed, and that the upper one deletes it. Git then sees
// no change to that file, and keeps it.
//
// A rebase leaves out merge commits, and with them whatever their author added.
func (cr *Combiner) ForgeTree(ctx context.Context, base, head entity.SHA, strategy entity.Strategy, pending []entity.SHA) (entity.SHA, error) {
	onto, err := cr.repo.Read(ctx, base)
	if err != nil {
		return "", err
	}
	commits, err := cr.repo.Range(ctx, base, head)
	if err != nil {
		return "", err
	}
	picks := [][]gitrepo.Commit{commits}
	if strategy == entity.Rebase {
		picks = nil
		for _, commit := range commits {
			if len(commit.Parents) == 1 && slices.Contains(pending, commit.ID) {
				picks = append(picks, []gitrepo.Commit{commit})
			}
		}
	}
	tree := onto.Tree
	for _, pick := range picks {
		if tree, err = (writer{repo: cr.repo}).mergeInto(ctx, tree, pick...); isConflict(err) {
			return "", nil
		} else if err != nil {
			return "", err
		}
	}
	return tree, nil
}

// Message returns a commit's message, in UTF-8.
func (cr *Combiner) Message(ctx context.Context, id entity.SHA) (string, error) {
	commit, err := cr.repo.Read(ctx, id)
	if err == nil {
		commit, err = writer{repo: cr.repo}.inUTF8(ctx, commit)
	}
	return trimMessage(commit.Message), err
}
