package gateway

import (
	"strings"

	"google.golang.org/grpc"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func (s *server) Watch(call *pb.WatchRequest, stream grpc.ServerStreamingServer[pb.Event]) (err error) {
	defer wire.AsStatus(&err)
	if call.Id != "" {
		return s.watchRequest(call, stream)
	}
	ctx := stream.Context()
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return err
	}
	if err := stream.SendHeader(nil); err != nil { // This tells the caller that the watch has begun, even on a quiet queue.
		return err
	}
	after := call.GetAfter()
	if call.After == nil {
		// Read the cursor before the requests. A change in between is then sent twice,
		// where the other way round it would be missed.
		if after, err = s.requests.LastEvent(ctx, queue.Name); err != nil {
			return err
		}
		held := s.holdsOn(ctx, queue.Name)
		err := each(s.reader(ctx, queue.Name, false), requestNumber, func(r entity.Request) error {
			return stream.Send(&pb.Event{Sequence: after, Request: held.show(r)})
		})
		if err != nil {
			return err
		}
	}
	return s.follow(stream, entity.RequestID{Queue: queue.Name}, after)
}

func (s *server) watchRequest(call *pb.WatchRequest, stream grpc.ServerStreamingServer[pb.Event]) error {
	ctx := stream.Context()
	id := call.Id
	if call.Queue != "" && !strings.Contains(id, "/") {
		id = call.Queue + "/" + id
	}
	r, err := s.request(ctx, id)
	if err != nil {
		return err
	}
	if call.Queue != "" && call.Queue != r.ID.Queue {
		return entity.Errorf(entity.ErrInvalid, "%s is not a request of queue %.255q; leave the queue out", r.ID, call.Queue)
	}
	if r.Status.Terminal() {
		unseen, err := s.requests.Events(ctx, r.ID, storage.Page{After: call.GetAfter(), Limit: 1})
		if err != nil || len(unseen) == 0 {
			return err
		}
	}
	return s.follow(stream, r.ID, call.GetAfter())
}

// follow sends events as they come: a request's until it ends, a queue's for ever.
func (s *server) follow(stream grpc.ServerStreamingServer[pb.Event], of entity.RequestID, after int64) error {
	for {
		events, err := s.requests.AwaitEvents(stream.Context(), of, storage.Page{After: after, Limit: defaultPageSize})
		if err != nil {
			return err
		}
		for _, e := range events {
			if err := stream.Send(eventToWire(e)); err != nil || (of.Number != 0 && e.Request.Status.Terminal()) {
				return err
			}
			after = e.Sequence
		}
	}
}
