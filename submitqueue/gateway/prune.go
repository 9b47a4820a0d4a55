package gateway

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// requestsPerPrune keeps a transaction small.
const requestsPerPrune = 200

// Pruner returns the component that deletes finished requests once their queue has
// kept them long enough, and tells the orchestrator to delete its records of them and
// their builds. Starting the [Stages] runs one, and a second does no harm.
//
// The gateway decides what to prune because it is the last to learn that a request has
// ended. By then the orchestrator has finished with the request.
func Pruner(d Deps, opts ...pipeline.Option) lifecycle.Component {
	publisher := pipeline.NewPublisher(d, opts...)
	return stage.Pruner(d.QueueConfig, d.Logger, func(ctx context.Context, q queueconfig.Queue, cutoff time.Time) error {
		for {
			order, err := findExpired(ctx, d.Storage.Gateway(), q.Name, cutoff)
			if err != nil || order == nil {
				return err
			}
			err = d.Storage.InTx(ctx, func(ctx context.Context) error {
				if err := d.Storage.Gateway().PruneRequests(ctx, q.Name, order.Through); err != nil {
					return err
				}
				return stage.Send(ctx, publisher, q.Name, stage.Message{Topic: topickey.Prune, Body: order})
			})
			if err != nil {
				return err
			}
		}
	})
}

// findExpired returns the message that prunes the queue's oldest requests, or nil if
// none can be pruned yet. A request is kept if it was still active when a pending
// request was accepted, since the pending one may depend on it.
func findExpired(ctx context.Context, log storage.Gateway, queue string, cutoff time.Time) (*pb.PruneOrder, error) {
	oldest, err := log.Requests(ctx, queue, true, storage.Page{Limit: requestsPerPrune + 1})
	if err != nil || len(oldest) == 0 || !oldest[0].UpdatedAt.Before(cutoff) {
		return nil, err
	}
	pending, err := log.Requests(ctx, queue, false, storage.Page{Limit: 1})
	if err != nil {
		return nil, err
	}
	cutoff = notAfter(cutoff, pending)
	expired := slices.IndexFunc(oldest, func(r entity.Request) bool { return !r.Status.Terminal() || !r.UpdatedAt.Before(cutoff) })
	if expired == 0 {
		return nil, nil
	} else if expired < 0 {
		expired = min(len(oldest), requestsPerPrune)
	}
	return &pb.PruneOrder{Through: oldest[expired-1].ID.Number, BuildsBefore: timestamppb.New(notAfter(cutoff, oldest[expired:]))}, nil
}

// notAfter returns t, or the time when the first of requests was accepted if that is
// earlier.
func notAfter(t time.Time, requests []entity.Request) time.Time {
	if len(requests) > 0 && requests[0].AcceptedAt.Before(t) {
		return requests[0].AcceptedAt
	}
	return t
}
