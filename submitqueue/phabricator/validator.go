package phabricator

import (
	"context"
	"fmt"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A Validator withdraws a revision unless it is accepted, for the queue's
// repository and branch, with the diff that was submitted.
type Validator struct {
	site *Site
	repo *gitrepo.Repo
}

var _ validator.Validator = (*Validator)(nil)

// Validator returns the validator of the revisions that land on repo's trunk.
func (s *Site) Validator(repo *gitrepo.Repo) *Validator { return &Validator{site: s, repo: repo} }

// Validate implements [validator.Validator], with two calls for each hundred revisions.
func (v *Validator) Validate(ctx context.Context, check validator.Check) ([]validator.Objection, error) {
	var ids []int64
	for _, c := range check.Changes() {
		if pinned, ok := pinOf(c); ok {
			check.Covers(c)
			ids = append(ids, pinned.revision)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	now, err := v.read(ctx, ids)
	if err != nil {
		return nil, err
	}
	return check.Objections(func(c entity.Change) (string, error) {
		if pinned, ok := pinOf(c); ok {
			if reason := now.objection(pinned); reason != "" {
				return c.Name + " " + reason, nil
			}
		}
		return "", nil
	})
}

// A snapshot has the current state of some revisions, and the repository and branch that
// they must be for.
type snapshot struct {
	repository *object[repositoryFields]
	branch     string
	revisions  map[int64]revisionFields
	// diffs has their current diffs, by PHID.
	diffs map[string]object[diffFields]
}

func (v *Validator) read(ctx context.Context, ids []int64) (s snapshot, err error) {
	if s.repository, err = v.site.repository(ctx); err != nil {
		return s, err
	}
	trunk, err := v.repo.TrunkRef(ctx)
	if err != nil {
		return s, err
	}
	s.branch = strings.TrimPrefix(trunk, gitrepo.Heads)
	found, err := search[revisionFields](ctx, v.site, revisions, "ids", ids)
	if err != nil {
		return s, err
	}
	s.revisions, s.diffs = map[int64]revisionFields{}, map[string]object[diffFields]{}
	var phids []string
	for _, r := range found {
		s.revisions[r.ID], phids = r.Fields, append(phids, r.Fields.DiffPHID)
	}
	current, err := search[diffFields](ctx, v.site, diffs, "phids", phids)
	for _, d := range current {
		s.diffs[d.PHID] = d
	}
	return s, err
}

// objection completes a sentence about the revision, or is empty.
func (s snapshot) objection(p pin) string {
	r := s.revisions[p.revision]
	diff, visible := s.diffs[r.DiffPHID]
	switch status, onto := r.Status.Value, diff.Fields.onto(); {
	case !visible:
		return "is gone, or the queue's token may no longer see it"
	case status == "abandoned":
		return "was abandoned"
	case status == "published":
		return "is closed"
	case diff.ID != p.diff:
		return fmt.Sprintf("has a new diff: %d, in place of the submitted %d; land it again", diff.ID, p.diff)
	case status == "draft" || r.IsDraft:
		return "is a draft; request review of it"
	case r.RepositoryPHID != s.repository.PHID:
		return "now belongs to another repository"
	case onto != "" && onto != s.branch && !s.isWorkBranch(onto):
		return fmt.Sprintf("is meant for the branch %.255q, which counts as a permanent ref, and this queue lands on %q", onto, s.branch)
	case status != "accepted":
		return fmt.Sprintf("is not accepted: its status is %.64q", status)
	default:
		return ""
	}
}
