package orchestrator

import (
	"context"
	"errors"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// refuseRevival returns an ending for a retry that would land commits which somebody
// has cancelled, and otherwise nil. It takes the retry's commits that are not on
// trunk, and the requests that it is stacked on.
func (s *step) refuseRevival(ctx context.Context, r storage.Request, commits []entity.SHA, below []storage.Request) (*ending, error) {
	if r.RetryOf == 0 {
		return nil, nil
	}
	held, err := s.store.Below(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	for _, lower := range slices.Backward(below) {
		// If it was cancelled only because the request beneath it ended, nobody objected to it.
		if _, cancelledWithLower := cancelledBy(lower); lower.Status != entity.Cancelled || cancelledWithLower {
			continue
		}
		unwanted := func(head entity.SHA) bool {
			return slices.Contains(commits, head) && !slices.ContainsFunc(held, func(other storage.Request) bool { return asksAgain(other, lower, head) })
		}
		if slices.ContainsFunc(lower.Heads(), unwanted) {
			how := endingAbove(lower)
			how.reason += ", and a retry does not bring that back; retry " + lower.ID.String() + " first, or rebase without its commits and land again"
			return &how, nil
		}
	}
	return s.refuseIfPruned(ctx, r)
}

// asksAgain reports whether a request overrides the cancel of one of cancelled's
// heads: it names that head, and it is active or was submitted after the cancel. The
// retry of a longer stack does not count, since it only repeats an older wish.
func asksAgain(r, cancelled storage.Request, head entity.SHA) bool {
	return r.ID != cancelled.ID && slices.Contains(r.Heads(), head) &&
		(!r.Status.Terminal() || !r.AcceptedAt.Before(cancelled.UpdatedAt)) &&
		(r.RetryOf == 0 || !asksForMore(r, cancelled))
}

// refuseIfPruned returns an ending for a retry if the original was cancelled because a
// request somewhere beneath it ended, and that request has since been pruned. No record
// then says whether its commits are wanted.
func (s *step) refuseIfPruned(ctx context.Context, r storage.Request) (*ending, error) {
	ended, err := s.request(ctx, r.RetryOf)
	for err == nil {
		lower, cancelledWithLower := cancelledBy(ended)
		if !cancelledWithLower {
			return nil, nil
		}
		if ended, err = s.request(ctx, lower.Number); errors.Is(err, entity.ErrPruned) {
			return &ending{status: entity.Cancelled, reason: stackedOn + lower.String() +
				" (since pruned), which ended unlanded; check that its commits are wanted, and submit it with sq land"}, nil
		}
	}
	return nil, ignoreNotFound(err)
}
