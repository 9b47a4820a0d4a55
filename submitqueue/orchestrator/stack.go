package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// below returns the requests, ended or not, that r is stacked on. Those are the requests
// whose head is among r's commits, with two exceptions:
//
//   - The other request's branch has a newer head, which r has too. The older request is
//     about to be cancelled because its branch moved, and r must not be cancelled with it.
//   - All of r's heads are the other request's too, so r adds nothing on top of it.
func (s *step) below(ctx context.Context, r storage.Request) ([]storage.Request, error) {
	return readBelow(ctx, s.store, r)
}

// readBelow is [step.below] for use outside a step.
func readBelow(ctx context.Context, store storage.Orchestrator, r storage.Request) ([]storage.Request, error) {
	held, err := store.Below(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(held), func(lower storage.Request) bool {
		laterHead := func(other storage.Request) bool {
			return other.ID.Number > lower.ID.Number && replaces(other.Submission, lower.Submission)
		}
		return replaces(r.Submission, lower.Submission) || slices.ContainsFunc(held, laterHead) || !asksForMore(r, lower)
	}), nil
}

// above returns the requests that are stacked on r.
func (s *step) above(ctx context.Context, r storage.Request) ([]storage.Request, error) {
	holders, err := s.store.Above(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	var above []storage.Request
	for _, upper := range holders {
		if upper.Status.Terminal() {
			continue
		}
		below, err := s.below(ctx, upper)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(below, func(lower storage.Request) bool { return lower.ID == r.ID }) {
			above = append(above, upper)
		}
	}
	return above, nil
}

// asksForMore reports whether a has a head that b lacks.
func asksForMore(a, b storage.Request) bool {
	return slices.ContainsFunc(a.Heads(), func(head entity.SHA) bool { return !slices.Contains(b.Heads(), head) })
}

// replaces reports whether a has another head for one of b's branches.
func replaces(a, b entity.Submission) bool {
	return slices.ContainsFunc(a.Changes, func(x entity.Change) bool {
		return slices.ContainsFunc(b.Changes, func(y entity.Change) bool { return x.Ref == y.Ref && x.Head != y.Head })
	})
}

// stackedOn starts the reason of a request that was cancelled because the one beneath it
// ended. That one's id follows. Stored reasons are parsed with it, so it must not change.
const stackedOn = "it is stacked on "

// cancelledBy returns the request beneath r, if r was cancelled because that one ended.
func cancelledBy(r storage.Request) (entity.RequestID, bool) {
	rest, found := strings.CutPrefix(r.Reason, stackedOn)
	name, _, _ := strings.Cut(rest, " ")
	id, err := entity.ParseRequestID(name)
	return id, found && err == nil && r.Status == entity.Cancelled
}

// endingAbove returns the ending of a request that was stacked on lower, which did not land.
func endingAbove(lower storage.Request) ending {
	how := "was " + string(lower.Status)
	if lower.Status == entity.Errored {
		how = "ended in an error"
	}
	name := lower.Changes[len(lower.Changes)-1].Name
	return ending{status: entity.Cancelled, reason: fmt.Sprintf(stackedOn+"%s (%s), which %s", lower.ID, name, how)}
}
