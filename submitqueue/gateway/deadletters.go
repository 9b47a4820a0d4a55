package gateway

import (
	"context"
	"errors"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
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

// deadLetters leaves out those of any other deployment that shares the queues.
func (s *server) deadLetters(ctx context.Context, page storage.Page) ([]messagequeue.DeadLetter, error) {
	entries, err := s.monitor.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	topics := wire.Map(nodes.Topics(entries), func(t nodes.Consumed) string { return t.Name })
	return s.Queues.DeadLetters(ctx, messagequeue.DeadLetterFilter{Among: topics, AfterID: page.After, Limit: page.Limit})
}

// ReplayDeadLetter is always safe: a stage acts on what is true now, and a request
// that has ended stays so.
func (s *server) ReplayDeadLetter(ctx context.Context, call *pb.ReplayDeadLetterRequest) (_ *pb.ReplayDeadLetterResponse, err error) {
	defer wire.AsStatus(&err)
	next, err := s.deadLetters(ctx, storage.Page{After: call.Id - 1, Limit: 1})
	if err != nil {
		return nil, err
	}
	err = messagequeue.ErrNoDeadLetter
	if len(next) > 0 && next[0].ID == call.Id {
		err = s.Queues.Replay(ctx, call.Id)
	}
	if errors.Is(err, messagequeue.ErrNoDeadLetter) {
		return nil, entity.Errorf(entity.ErrNotFound, "there is no dead letter %d", call.Id)
	}
	return &pb.ReplayDeadLetterResponse{}, err
}
