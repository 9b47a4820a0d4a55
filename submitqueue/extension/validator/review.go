package validator

import (
	"context"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// NeedsReview reports whether a change is of a kind that is reviewed. It goes by the change's
// URI, which no wrapper of a provider can hide.
func NeedsReview(c entity.Change) bool {
	scheme, _, _ := strings.Cut(c.URI, "://")
	return scheme == "github" || scheme == "phab" || strings.HasSuffix(scheme, "+review")
}

// Covers records that the calling validator applies the rules of review to a change.
func (c Check) Covers(change entity.Change) {
	if c.covered != nil {
		c.covered.Store(change.URI, true)
	}
}

// RequireReview asks v, and also objects to each change that needs review and for which v
// did not call [Check.Covers]. A host that leaves out a validator then lands nothing unreviewed.
//
// The changes that need review are GitHub's pull requests, Phabricator's revisions, and any
// whose URI has a scheme that ends in "+review", such as acme+review://host/12/<sha>.
func RequireReview(ctx context.Context, v Validator, check Check) ([]Objection, error) {
	check.covered = new(sync.Map)
	objections, err := v.Validate(ctx, check)
	if err != nil || check.Glance {
		return objections, err
	}
	unreviewed, err := check.Objections(func(c entity.Change) (string, error) {
		if _, covered := check.covered.Load(c.URI); covered || !NeedsReview(c) {
			return "", nil
		}
		return "the queue has no validator for the reviews of " + c.Name +
			"; the host must give the queue its Forge or that Validator, or have its wrapper of the change provider pass on Capabilities", nil
	})
	return append(objections, unreviewed...), err
}
