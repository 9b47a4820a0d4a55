package gateway

import (
	"context"
	"errors"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// log records what the orchestrator reports of requests.
func (d Deps) log(ctx context.Context, in consumer.Delivery, orders []*pb.LogOrder) error {
	for reports := range slices.Chunk(slices.Concat(wire.Map(orders, (*pb.LogOrder).GetRequests)...), stage.RequestsPerStep) {
		if err := d.record(ctx, in, reports); err != nil {
			return err
		}
	}
	return nil
}

func (d Deps) record(ctx context.Context, in consumer.Delivery, reports []*pb.Request) error {
	store, pulls := d.Storage.Gateway(), newServer(d, in.Publisher).pullHandler()
	var ended []entity.Request
	err := d.Storage.InTx(ctx, func(ctx context.Context) error {
		ended = nil
		for _, reported := range reports {
			r, err := wire.ParseRequest(reported)
			if err != nil {
				return err
			}
			moved, err := store.Record(ctx, r.ID, r.Progress)
			if errors.Is(err, entity.ErrNotFound) {
				in.Logger.Warnw("the orchestrator reported on a request that the gateway never accepted", "request", r.ID)
			} else if err != nil {
				return err
			}
			if moved && r.Status.Terminal() && !r.Try {
				ended = append(ended, r)
			}
			if err := pulls.ReportProgress(ctx, r); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, r := range ended {
		metrics.Ended.In(d.Scope, r.ID.Queue, string(r.Status)).Inc(1)
		if r.Status == entity.Landed {
			metrics.Wait.In(d.Scope, r.ID.Queue).Record(r.Waited(r.UpdatedAt))
		}
	}
	return nil
}
