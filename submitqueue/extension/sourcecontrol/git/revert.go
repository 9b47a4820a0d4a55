package git

import (
	"context"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Revert implements [sourcecontrol.SourceControl].
//
// The head is a child of the newest commit, with the tree from before the oldest.
// That needs no merge and no object that trunk lacks, so every process makes the
// same one. Copied onto trunk it does what git revert -m 1 does.
func (s *SourceControl) Revert(ctx context.Context, commits []sourcecontrol.Commit) (entity.Change, error) {
	last, first := commits[0], commits[len(commits)-1]
	if first.Parent == "" {
		return entity.Change{}, entity.Errorf(entity.ErrInvalid, "%s is trunk's first commit, so there is nothing to go back to", first.ID.Short())
	}
	if err := s.repo.Fetch(ctx, last.ID); err != nil {
		return entity.Change{}, err
	}
	before, err := s.repo.Read(ctx, first.Parent)
	if err != nil {
		return entity.Change{}, err
	}
	if before.Tree == last.Tree {
		return entity.Change{}, entity.Errorf(entity.ErrInvalid, "%s changed no file, so there is nothing to revert", last.ID.Short())
	}
	newest, err := s.repo.Read(ctx, last.ID)
	if err != nil {
		return entity.Change{}, err
	}
	at := time.Unix(newest.Date, 0)
	head, err := s.repo.Write(gitrepo.Commit{
		Tree: before.Tree, Parents: []entity.SHA{last.ID}, Author: gitrepo.Stamp(gitrepo.QueueIdentity, at), Message: revertMessage(commits),
	}, at)
	if err != nil {
		return entity.Change{}, err
	}
	recipe, err := s.repo.Git(ctx, "", "cat-file", "commit", string(head.ID))
	name := "revert " + last.ID.Short()
	return entity.Change{URI: entity.RevertScheme + string(first.Parent+".."+last.ID), Name: name, Ref: name, Head: head.ID, Recipe: recipe}, err
}

func revertMessage(commits []sourcecontrol.Commit) string {
	last, first := commits[0], commits[len(commits)-1]
	if len(commits) == 1 {
		return fmt.Sprintf("Revert \"%.200s\"\n\nThis reverts commit %s.\n", last.Subject, last.ID)
	}
	return fmt.Sprintf("Revert \"%.200s\" and the rest of its request\n\nThis reverts the %d commits %s..%s.\n",
		first.Subject, len(commits), first.Parent, last.ID)
}
