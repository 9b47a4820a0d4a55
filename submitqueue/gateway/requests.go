package gateway

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/routing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func (s *server) Get(ctx context.Context, call *pb.GetRequest) (_ *pb.Request, err error) {
	defer wire.AsStatus(&err)
	r, err := s.request(ctx, call.Id)
	if err != nil || r.Status.Terminal() {
		return wire.Request(r), err
	}
	return s.holdsOn(ctx, r.ID.Queue).show(r), nil
}

func (s *server) List(ctx context.Context, call *pb.ListRequest) (_ *pb.ListResponse, err error) {
	defer wire.AsStatus(&err)
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	read := s.reader(ctx, queue.Name, call.All)
	if call.Author != "" {
		if err := entity.CheckLength("the author's name", call.Author); err != nil {
			return nil, err
		}
		read = s.authorReader(ctx, queue.Name, call)
	}
	requests, next, err := paged(call, read, requestNumber, s.holdsOn(ctx, queue.Name).show)
	return &pb.ListResponse{Requests: requests, NextPageToken: next}, err
}

func (s *server) reader(ctx context.Context, queue string, all bool) func(storage.Page) ([]entity.Request, error) {
	return func(page storage.Page) ([]entity.Request, error) { return s.requests.Requests(ctx, queue, all, page) }
}

func (s *server) authorReader(ctx context.Context, queue string, call *pb.ListRequest) func(storage.Page) ([]entity.Request, error) {
	return func(page storage.Page) ([]entity.Request, error) {
		q := storage.Query{Person: call.Author, After: page.After, OldestFirst: true, Limit: page.Limit}
		if !call.All {
			q.Statuses = routing.Pending
		}
		return s.requests.Search(ctx, queue, q)
	}
}

func requestNumber(r entity.Request) int64 { return r.ID.Number }

func (s *server) History(ctx context.Context, call *pb.HistoryRequest) (_ *pb.HistoryResponse, err error) {
	defer wire.AsStatus(&err)
	r, err := s.request(ctx, call.Id)
	if err != nil {
		return nil, err
	}
	history := &pb.HistoryResponse{}
	return history, each(
		func(page storage.Page) ([]entity.Event, error) { return s.requests.Events(ctx, r.ID, page) },
		func(e entity.Event) int64 { return e.Sequence },
		func(e entity.Event) error {
			history.Events = append(history.Events, eventToWire(e))
			return nil
		})
}

func eventToWire(e entity.Event) *pb.Event {
	return &pb.Event{Sequence: e.Sequence, Request: wire.Request(e.Request)}
}
