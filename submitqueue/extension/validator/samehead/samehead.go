// Package samehead withdraws a change that no longer holds the commit that
// was submitted.
package samehead

import (
	"context"
	"fmt"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A Validator compares branches with the refs of a remote.
type Validator struct {
	repo *gitrepo.Repo
}

var _ validator.Validator = (*Validator)(nil)

// New returns a validator of repo's changes.
func New(repo *gitrepo.Repo) *Validator { return &Validator{repo: repo} }

// Validate implements [validator.Validator]. It asks the remote once.
func (v *Validator) Validate(ctx context.Context, check validator.Check) ([]validator.Objection, error) {
	var refs []string
	for _, c := range check.Changes() {
		if strings.HasPrefix(c.Ref, gitrepo.Heads) {
			refs = append(refs, c.Ref)
		}
	}
	heads, err := v.repo.Refs(ctx, refs)
	if err != nil {
		return nil, err
	}
	return check.Objections(func(c entity.Change) (string, error) {
		switch head := heads[c.Ref]; {
		case head == c.Head || !strings.HasPrefix(c.Ref, gitrepo.Heads):
			return "", nil
		case head == "":
			return fmt.Sprintf("branch %q was deleted from the remote", c.Name), nil
		default:
			return fmt.Sprintf("branch %q has a new head: it was pushed to, and holds %s in place of the submitted %s; land it again",
				c.Name, head.Short(), c.Head.Short()), nil
		}
	})
}
