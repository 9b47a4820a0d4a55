package orchestrator

import (
	"context"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// conclude reports requests that have ended to the gateway. It deletes their lists of
// commits, which serve only to find stacks among pending requests.
func (d Deps) conclude(ctx context.Context, in consumer.Delivery, orders []*pb.ConcludeOrder) error {
	for numbers := range slices.Chunk(slices.Concat(wire.Map(orders, (*pb.ConcludeOrder).GetRequests)...), stage.RequestsPerStep) {
		if err := d.step(ctx, in, func(ctx context.Context, s *step) error { return s.conclude(ctx, numbers) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) conclude(ctx context.Context, numbers []int64) error {
	requests, err := readRequests(ctx, s.store, s.name, numbers)
	if err != nil {
		return err
	}
	for _, r := range requests {
		if err := s.store.SaveCommits(ctx, r.ID, nil); err != nil {
			return err
		}
	}
	s.send(topickey.Log, &pb.LogOrder{Requests: wire.Map(requests, toWire)})
	return nil
}
