package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// cancel withdraws a request, unless runway has been told to push it. Its reason
// names the other requests through which its commits may land all the same.
func (d Deps) cancel(ctx context.Context, in consumer.Delivery, m *pb.CancelOrder) error {
	cancelled, err := wire.ParseRequest(m.Request)
	if err != nil {
		return err
	}
	overlapping, err := d.overlapping(ctx, cancelled.Submission)
	if err != nil {
		return err
	}
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		r, err := s.findOrAdd(ctx, m.Request)
		if err != nil || r.Status.Terminal() || s.handedOver(r.ID.Number) && r.TooLate {
			return err
		}
		if !r.Try {
			s.messages = append(s.messages, stage.TicketRenewal()) // or an earlier copy of the database could land it
		}
		reason := m.Reason
		if others, err := s.otherHolders(ctx, r, overlapping); err != nil {
			return err
		} else if len(others) > 0 {
			reason += "; some or all of its commits may still land, as part of " + s.nameRequests(others, "and")
		}
		if !s.handedOver(r.ID.Number) {
			return s.end(ctx, r.ID.Number, ending{status: entity.Cancelled, reason: reason})
		}
		r.TooLate, r.CancelReason = true, reason
		return s.save(ctx, r)
	})
}

// overlapping finds active requests that may share commits with r, though the stored lists
// of commits do not show it. They are unchecked requests that have one of r's heads, and
// later requests for one of r's branches.
// It reads the gateway's log, because the orchestrator may not
// have heard of them yet.
func (d Deps) overlapping(ctx context.Context, r entity.Submission) ([]entity.Request, error) {
	if r.Try {
		return nil, nil
	}
	unchecked := []entity.Status{entity.Accepted, entity.Checking, entity.Waiting}
	checked := []entity.Status{entity.Queued, entity.Building, entity.Landing}
	// A request moves from the first group to the second, so this order misses none.
	queries := []storage.Query{{Statuses: unchecked, Limit: entity.MaxActiveRequests}}
	for _, c := range r.Changes {
		queries = append(queries, storage.Query{Statuses: checked, Change: c.Name, Limit: entity.MaxActiveRequests})
	}
	var found []entity.Request
	for _, query := range queries {
		requests, err := d.Storage.Gateway().Search(ctx, r.ID.Queue, query)
		if err != nil {
			return nil, err
		}
		for _, other := range requests {
			shared := slices.ContainsFunc(other.Changes, func(c entity.Change) bool { return slices.Contains(r.Heads(), c.Head) })
			if other.ID != r.ID && !other.Try && (shared || other.ID.Number > r.ID.Number && replaces(other.Submission, r)) {
				found = append(found, other)
			}
		}
	}
	return found, nil
}

// otherHolders returns the numbers of the active requests that hold commits of r and
// will not be cancelled along with it.
func (s *step) otherHolders(ctx context.Context, r storage.Request, overlapping []entity.Request) ([]int64, error) {
	lower, lowerErr := s.store.Below(ctx, r.ID)
	upper, upperErr := s.store.Above(ctx, r.ID)
	stacked, stackedErr := s.above(ctx, r)
	if err := cmp.Or(lowerErr, upperErr, stackedErr); err != nil {
		return nil, err
	}
	candidates := slices.Concat(lower, upper)
	for _, logged := range overlapping {
		other, err := s.request(ctx, logged.ID.Number)
		if errors.Is(err, entity.ErrNotFound) {
			other = storage.Request{Request: logged}
		} else if err != nil {
			return nil, err
		}
		candidates = append(candidates, other)
		if other.Place == "" && !other.Admitted && asksForMore(other, r) && !replaces(other.Submission, r.Submission) {
			stacked = append(stacked, other) // it is unchecked, and its check will find it stacked on r
		}
	}
	var holders []int64
	for _, other := range candidates {
		cancelledToo := slices.ContainsFunc(stacked, func(upper storage.Request) bool { return upper.ID == other.ID })
		// A push that was handed over cannot be stopped. If r is in that push too, its
		// cancel takes effect only once the push has failed.
		unstoppable := s.handedOver(other.ID.Number) && !s.handedOver(r.ID.Number)
		if !other.Status.Terminal() && (!cancelledToo || unstoppable) {
			holders = append(holders, other.ID.Number)
		}
	}
	slices.Sort(holders)
	return slices.Compact(holders), nil
}
