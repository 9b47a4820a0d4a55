package gateway

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// Record adds to the record of who did what, in the transaction of its context if there is one.
// It fills in the time, and what the context says of the caller. By counts only if the caller has no name.
func Record(ctx context.Context, store storage.Actions, a entity.Action) error {
	caller := access.CallerOf(ctx)
	if caller.Name != "" {
		a.By = caller.Name
	}
	a.At, a.ByID, a.Via = time.Now().UTC(), caller.ID, string(caller.Via)
	a.Subject, a.Detail = wire.Text(a.Subject), wire.Text(a.Detail)
	return store.AddAction(ctx, a)
}

// recorded does something in one transaction with its record.
func (s *server) recorded(ctx context.Context, a entity.Action, do func(context.Context) error) error {
	return s.Storage.InTx(ctx, func(ctx context.Context) error {
		if err := do(ctx); err != nil {
			return err
		}
		return Record(ctx, s.requests, a)
	})
}

// recordedOnce is recorded for an order that is given again until it has been carried out, as a
// cancel on a pull request is. It does not repeat what is among the queue's latest actions.
func (s *server) recordedOnce(ctx context.Context, a entity.Action, do func(context.Context) error) error {
	latest, err := s.requests.Actions(ctx, storage.ActionQuery{Queues: []string{a.Queue}, Limit: defaultPageSize})
	if err != nil {
		return err
	}
	id := access.CallerOf(ctx).ID
	if slices.ContainsFunc(latest, func(b entity.Action) bool {
		return b.Kind == a.Kind && b.Subject == a.Subject && b.By == a.By && b.ByID == id
	}) {
		return do(ctx)
	}
	return s.recorded(ctx, a, do)
}

// recordedOutside is recorded for a change to the gates or the message queues. If those have a
// database of their own, the record follows the change.
func (s *server) recordedOutside(ctx context.Context, a entity.Action, do func(context.Context) error) error {
	if outbox := s.Storage.Outbox(); outbox != nil && outbox.Database() == s.Queues.Database() {
		return s.recorded(ctx, a, do)
	}
	if err := do(ctx); err != nil {
		return err
	}
	return Record(context.WithoutCancel(ctx), s.requests, a)
}

// recordNew records a new request if it is out of the ordinary.
func (s *server) recordNew(ctx context.Context, r entity.Submission) error {
	var ordinary entity.Submission
	if c := r.Changes[0]; c.IsRevert() || c.Reverts {
		ordinary.Priority = r.Priority // every revert has a high one
		action := entity.Action{Queue: r.ID.Queue, Kind: entity.ActionRevert, Subject: r.ID.String(), Detail: c.Name, By: r.Submitter}
		if err := Record(ctx, s.requests, action); err != nil {
			return err
		}
	}
	return s.recordUrgency(ctx, r.Submitter, ordinary, r)
}

// recordUrgency records how a request's priority and hotfix mark have changed, if they have.
func (s *server) recordUrgency(ctx context.Context, by string, was, now entity.Submission) error {
	record := func(kind entity.ActionKind, detail string) error {
		return Record(ctx, s.requests, entity.Action{Queue: now.ID.Queue, Kind: kind, Subject: now.ID.String(), Detail: detail, By: by})
	}
	if was.Priority != now.Priority {
		if err := record(entity.ActionPriority, fmt.Sprintf("from %d to %d", was.Priority, now.Priority)); err != nil {
			return err
		}
	}
	switch {
	case now.Hotfix && !was.Hotfix:
		return record(entity.ActionHotfix, "")
	case was.Hotfix && !now.Hotfix:
		return record(entity.ActionHotfix, "no longer a hotfix")
	}
	return nil
}

func (s *server) ListActions(ctx context.Context, call *pb.ListActionsRequest) (_ *pb.ListActionsResponse, err error) {
	defer wire.AsStatus(&err)
	var queues []queueconfig.Queue
	if call.Queue != "" {
		queues = make([]queueconfig.Queue, 1)
		queues[0], err = s.queue(ctx, call.Queue)
	} else if !access.CallerOf(ctx).Sees(access.WholeServer) {
		if queues, err = s.visible.List(ctx); len(queues) == 0 {
			return &pb.ListActionsResponse{}, err
		}
	}
	if err != nil {
		return nil, err
	}
	names := wire.Map(queues, func(q queueconfig.Queue) string { return q.Name })
	read := func(page storage.Page) ([]entity.Action, error) {
		return s.requests.Actions(ctx, storage.ActionQuery{Queues: names, Before: page.After, Limit: page.Limit})
	}
	actions, next, err := paged(call, read, func(a entity.Action) int64 { return a.Number }, func(a entity.Action) *pb.Action {
		return &pb.Action{
			Number: a.Number, At: wire.Time(a.At), Queue: a.Queue, Kind: string(a.Kind), Subject: a.Subject, Detail: a.Detail,
			By: a.By, ById: a.ByID, Via: a.Via,
		}
	})
	return &pb.ListActionsResponse{Actions: actions, NextPageToken: next}, err
}
