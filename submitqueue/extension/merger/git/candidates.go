package git

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Publish implements [merger.Publisher].
func (m *Merger) Publish(ctx context.Context, branch string, commit entity.SHA) error {
	ref, err := m.candidateRef(branch)
	if err != nil {
		return err
	}
	if err := m.repo.Fetch(ctx, commit); err != nil {
		return err
	}
	return forced(m.repo.PushCandidate(ctx, gitrepo.Update{Ref: ref, To: commit}))
}

// Branches implements [merger.Publisher]. The names are sorted.
func (m *Merger) Branches(ctx context.Context, prefix string) ([]string, error) {
	refs, err := m.repo.Refs(ctx, []string{gitrepo.Heads + prefix + "*"})
	var branches []string
	for ref := range refs {
		if rest, ok := strings.CutPrefix(ref, gitrepo.Heads+prefix); ok {
			branches = append(branches, prefix+rest)
		}
	}
	slices.Sort(branches)
	return branches, err
}

// Remove implements [merger.Publisher]. A branch that is gone already is no error.
func (m *Merger) Remove(ctx context.Context, branches []string) error {
	var updates []gitrepo.Update
	var failures []error
	for _, branch := range slices.Compact(slices.Sorted(slices.Values(branches))) {
		if ref, err := m.candidateRef(branch); err != nil {
			failures = append(failures, err)
		} else {
			updates = append(updates, gitrepo.Update{Ref: ref})
		}
	}
	for chunk := range slices.Chunk(updates, 200) {
		err := forced(m.repo.Force(ctx, chunk...))
		if errs.IsOutage(err) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (m *Merger) candidateRef(branch string) (string, error) {
	ref := gitrepo.Heads + branch
	if !strings.HasPrefix(ref, gitrepo.Candidates) || ref == m.repo.KnownTrunkRef() {
		return "", errs.Permanent(entity.Errorf(entity.ErrInvalid, "branch %q is not a candidate branch under sq/", branch))
	}
	return ref, nil
}
