package gateway

import (
	"context"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/routing"
)

// The checks in this file are the limits of the submit role.

// checkControl refuses a caller who may not cancel, retry or change a request.
func checkControl(ctx context.Context, r entity.Request) error {
	caller := access.CallerOf(ctx)
	if caller.Controls(r.ID.Queue, r.Owner) {
		return nil
	}
	return entity.Errorf(entity.ErrDenied, "%s is not a request of %q, and acting on another's needs the land role", r.ID, caller.Name)
}

// checkSubmission refuses a submission that is more than its caller may ask for. Every way
// to make a request passes through it.
func (s *server) checkSubmission(ctx context.Context, submission entity.Submission) error {
	caller, queue := access.CallerOf(ctx), submission.ID.Queue
	if caller.RoleIn(queue).Includes(access.Land) {
		return nil
	}
	switch {
	case submission.Hotfix:
		return caller.Require(access.Land, queue, "a hotfix")
	case submission.Priority > 0:
		return caller.Require(access.Land, queue, "a priority above 0")
	case submission.Try:
		return nil // it replaces no request, and lands nothing
	}
	for _, c := range submission.Changes {
		// The queue's own reverts need no review.
		if c.IsRevert() {
			return caller.Require(access.Land, queue, "a revert")
		}
		others, err := s.requests.Search(ctx, queue, storage.Query{Statuses: routing.Pending, Named: c.Name, Limit: entity.MaxActiveRequests})
		if err != nil {
			return err
		}
		for _, other := range others {
			replaced := slices.ContainsFunc(other.Changes, func(held entity.Change) bool { return held.Ref == c.Ref && held.Head != c.Head })
			if replaced && !other.Try && !caller.Controls(queue, other.Owner) {
				return entity.Errorf(entity.ErrDenied, "this would replace %s, which has another head of %q and is not yours; wait until that has ended, or ask somebody with the land role",
					other.ID, c.Name)
			}
		}
	}
	return nil
}
