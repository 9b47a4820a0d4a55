package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const defaultPeriod = 7 * 24 * time.Hour

// period returns the span of time that a call asks for.
func period(since, until *timestamppb.Timestamp) (storage.Span, error) {
	until = cmp.Or(until, timestamppb.Now())
	since = cmp.Or(since, timestamppb.New(until.AsTime().Add(-defaultPeriod)))
	span := storage.Span{Since: since.AsTime(), Until: until.AsTime()}
	if !since.IsValid() || !until.IsValid() {
		return span, entity.Errorf(entity.ErrInvalid, "the period must lie between the years 1 and 9999")
	}
	if !span.Since.Before(span.Until) {
		return span, entity.Errorf(entity.ErrInvalid, "the period must begin before it ends, but it is from %s to %s", span.Since.Format(time.RFC3339), span.Until.Format(time.RFC3339))
	}
	return span, nil
}

func (s *server) Stats(ctx context.Context, call *pb.StatsRequest) (_ *pb.StatsResponse, err error) {
	defer wire.AsStatus(&err)
	queue, queueErr := s.queue(ctx, call.Queue)
	span, spanErr := period(call.Since, call.Until)
	if err := cmp.Or(queueErr, spanErr); err != nil {
		return nil, err
	}
	// Requests and builds are not pruned in step, so a ratio over a part that is half gone would be wrong.
	prunedUntil, err := s.requests.PrunedUntil(ctx, queue.Name)
	if err != nil {
		return nil, err
	}
	if !prunedUntil.Before(span.Until) {
		return nil, entity.Errorf(entity.ErrPruned, "that period has been pruned; the history of %s is kept from %s on", queue.Name, prunedUntil.Format(time.RFC3339))
	}
	pruned := span.Since.Before(prunedUntil)
	if pruned {
		span.Since = prunedUntil
	}
	requests, requestsErr := s.requests.RequestStats(ctx, queue.Name, span)
	builds, buildsErr := s.orchestrator.BuildStats(ctx, queue.Name, span)
	if err := cmp.Or(requestsErr, buildsErr); err != nil {
		return nil, err
	}
	landed, rejected := requests.Ended[entity.Landed], requests.Ended[entity.Rejected]
	stats := &pb.StatsResponse{
		Queue: queue.Name, Since: timestamppb.New(span.Since), Until: timestamppb.New(span.Until), Pruned: pruned,
		Landed: int32(landed), Rejected: int32(rejected), Cancelled: int32(requests.Ended[entity.Cancelled]), Errors: int32(requests.Ended[entity.Errored]),
		Tries:           int32(requests.Tries),
		RejectionRate:   ratio(float64(rejected), landed+rejected),
		WaitedForReview: int32(requests.Reviewed), ReviewMeanSeconds: ratio(requests.ReviewWait.Seconds(), requests.Reviewed),
		Builds: int32(builds.Ran), CiSeconds: builds.Time.Seconds(), BuildsPerLanding: ratio(float64(builds.Ran), landed),
		FlakyBuilds: int32(builds.Flaky), FlakySeconds: builds.FlakyTime.Seconds(), TrySeconds: builds.TryTime.Seconds(), Workers: int32(queue.Parallel),
	}
	if landed > 0 {
		stats.WaitP50Seconds, stats.WaitP95Seconds = new(requests.WaitP50.Seconds()), new(requests.WaitP95.Seconds())
	}
	return stats, nil
}

// ratio returns nil if count is 0.
func ratio(sum float64, count int) *float64 {
	if count == 0 {
		return nil
	}
	return new(sum / float64(count))
}

func (s *server) Trace(call *pb.TraceRequest, stream grpc.ServerStreamingServer[pb.TracedRequest]) (err error) {
	defer wire.AsStatus(&err)
	ctx := stream.Context()
	queue, queueErr := s.queue(ctx, call.Queue)
	span, spanErr := period(call.Since, call.Until)
	if err := cmp.Or(queueErr, spanErr); err != nil {
		return err
	}
	return each(s.reader(ctx, queue.Name, true), requestNumber, func(r entity.Request) error {
		if r.Status != entity.Landed && r.Status != entity.Rejected || r.Build == 0 || !span.Contains(r.UpdatedAt) {
			return nil
		}
		traced, err := s.traceOf(ctx, r)
		if err != nil || traced == nil {
			return err
		}
		return stream.Send(traced)
	})
}

// traceOf returns nil for a request that was rejected for something other than a failed build.
func (s *server) traceOf(ctx context.Context, r entity.Request) (*pb.TracedRequest, error) {
	b, err := s.orchestrator.Build(ctx, entity.BuildID{Queue: r.ID.Queue, Number: r.Build})
	if err == nil && b.SameAs != 0 {
		b, err = s.orchestrator.Build(ctx, entity.BuildID{Queue: r.ID.Queue, Number: b.SameAs})
	}
	if errors.Is(err, entity.ErrNotFound) {
		b = entity.Build{Targets: planner.Targets{planner.Everything}}
	} else if err != nil {
		return nil, err
	}
	traced := &pb.TracedRequest{
		Id: r.ID.String(), ArrivedAt: wire.Time(r.AcceptedAt.Add(r.ReviewWait)), Targets: wire.Build(b).Targets, Rejected: r.Status == entity.Rejected,
	}
	if traced.Rejected && (b.Status != entity.BuildFailed || b.Flaked()) {
		return nil, nil
	}
	if b.Ran() {
		traced.BuildSeconds = b.Took().Seconds()
	}
	return traced, nil
}
