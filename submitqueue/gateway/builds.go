package gateway

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// followEvery is how often a log that is being followed is read again.
const followEvery = 200 * time.Millisecond

func (s *server) ListBuilds(ctx context.Context, call *pb.ListBuildsRequest) (_ *pb.ListBuildsResponse, err error) {
	defer wire.AsStatus(&err)
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	builds, next, err := paged(call,
		func(page storage.Page) ([]entity.Build, error) { return s.orchestrator.Builds(ctx, queue.Name, page) },
		func(b entity.Build) int64 { return b.ID.Number }, s.holdsOn(ctx, queue.Name).showBuild)
	return &pb.ListBuildsResponse{Builds: builds, NextPageToken: next}, err
}

func (s *server) Logs(call *pb.LogsRequest, stream grpc.ServerStreamingServer[pb.LogChunk]) (err error) {
	defer wire.AsStatus(&err)
	ctx := stream.Context()
	r, err := s.request(ctx, call.Id)
	if err != nil {
		return err
	}
	id := entity.BuildID{Queue: r.ID.Queue, Number: cmp.Or(call.Build, r.Build)}
	if id.Number == 0 {
		return entity.Errorf(entity.ErrNotFound, "%s has had no build: it is %s", r.ID, byWhomAndWhy(string(r.Status), "", r.Reason))
	}
	b, err := s.orchestrator.Build(ctx, id)
	if err != nil {
		return err
	}
	if err := stream.Send(&pb.LogChunk{Build: wire.Build(b)}); err != nil {
		return err
	}
	// A build's output is all stored before its verdict, so one more read after it
	// has ended misses nothing.
	for after := int64(0); ; {
		ran := entity.BuildID{Queue: id.Queue, Number: cmp.Or(b.SameAs, id.Number)}
		if after, err = s.sendOutput(stream, ran, after); err != nil || !call.Follow || !b.Status.Live() {
			return err
		}
		if err := lifecycle.Sleep(ctx, followEvery); err != nil {
			return err
		}
		if b, err = s.orchestrator.Build(ctx, id); err != nil {
			return err
		}
	}
}

// sendOutput sends the chunks that there are after that one, and returns the last.
func (s *server) sendOutput(stream grpc.ServerStreamingServer[pb.LogChunk], id entity.BuildID, after int64) (int64, error) {
	err := each(
		func(page storage.Page) ([]storage.Chunk, error) {
			return s.orchestrator.Output(stream.Context(), id, storage.Page{After: after, Limit: page.Limit})
		},
		func(c storage.Chunk) int64 { return c.Number },
		func(c storage.Chunk) error {
			after = c.Number
			return stream.Send(&pb.LogChunk{Data: c.Data})
		})
	return after, err
}
