package orchestrator

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
)

// prune deletes the requests and builds that the gateway has pruned. No step changes them
// any more, so it takes no lock. The record of each push stays, for audits.
func (d Deps) prune(ctx context.Context, in consumer.Delivery, m *pb.PruneOrder) error {
	store := d.Storage.Orchestrator()
	if err := store.PruneRequests(ctx, in.Partition, m.Through); err != nil {
		return err
	}
	return store.PruneBuilds(ctx, in.Partition, m.BuildsBefore.AsTime())
}
