package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func (s *server) ListDeadLetters(ctx context.Context, call *pb.ListDeadLettersRequest) (_ *pb.ListDeadLettersResponse, err error) {
	defer wire.AsStatus(&err)
	letters, next, err := paged(call,
		func(page storage.Page) ([]messagequeue.DeadLetter, error) { return s.deadLetters(ctx, page) },
		func(l messagequeue.DeadLetter) int64 { return l.ID },
		func(l messagequeue.DeadLetter) *pb.DeadLetter {
			return &pb.DeadLetter{
				Id: l.ID, Topic: l.Topic, Partition: l.Partition,
				Cause: wire.Text(l.Cause), Payload: wire.Text(string(l.Payload)), At: wire.Time(l.FailedAt),
			}
		})
	return &pb.ListDeadLettersResponse{DeadLetters: letters, NextPageToken: next}, err
}

// deadLetters leaves out those of any other deployment that shares the queues, and those
// of queues that the caller may not see.
func (s *server) deadLetters(ctx context.Context, page storage.Page) ([]messagequeue.DeadLetter, error) {
	entries, err := s.monitor.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	topics := wire.Map(nodes.Topics(entries), func(t nodes.Consumed) string { return t.Name })
	filter := messagequeue.DeadLetterFilter{Among: topics, AfterID: page.After, Limit: page.Limit}
	if access.CallerOf(ctx).Sees(access.WholeServer) {
		return s.Queues.DeadLetters(ctx, filter)
	}
	queues, err := s.visible.List(ctx)
	if err != nil {
		return nil, err
	}
	var letters []messagequeue.DeadLetter
	for _, queue := range queues {
		filter.Partition = queue.Name
		more, err := s.Queues.DeadLetters(ctx, filter)
		if err != nil {
			return nil, err
		}
		letters = append(letters, more...)
	}
	slices.SortFunc(letters, func(a, b messagequeue.DeadLetter) int { return cmp.Compare(a.ID, b.ID) })
	return letters[:min(len(letters), page.Limit)], nil
}

// ReplayDeadLetter is always safe: a stage acts on what is true now, and a request
// that has ended stays so.
func (s *server) ReplayDeadLetter(ctx context.Context, call *pb.ReplayDeadLetterRequest) (_ *pb.ReplayDeadLetterResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err != nil {
		return nil, err
	}
	next, err := s.deadLetters(ctx, storage.Page{After: call.Id - 1, Limit: 1})
	if err != nil {
		return nil, err
	}
	err = messagequeue.ErrNoDeadLetter
	if len(next) > 0 && next[0].ID == call.Id {
		if err := access.Check(ctx, next[0].Partition); err != nil {
			return nil, err
		}
		action := entity.Action{Queue: next[0].Partition, Kind: entity.ActionReplay, Subject: fmt.Sprint("dead letter ", call.Id), Detail: next[0].Topic, By: by}
		err = s.recordedOutside(ctx, action, func(ctx context.Context) error { return s.Queues.Replay(ctx, call.Id) })
	}
	if errors.Is(err, messagequeue.ErrNoDeadLetter) {
		return nil, entity.Errorf(entity.ErrNotFound, "there is no dead letter %d", call.Id)
	}
	return &pb.ReplayDeadLetterResponse{}, err
}
