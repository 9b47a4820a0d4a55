package stovepipe

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// Restore has stovepipe start again from trunk's tip, with builds numbered above floor. Were it
// to go on from a restored state, it would blame and revert commits a second time. It is for
// package restore, which calls it in a transaction while no service runs.
func Restore(ctx context.Context, store storage.Storage, queue string, floor int64) (err error) {
	s := &step{store: store.Stovepipe(), quarantines: store.Gateway()}
	s.job.Partition = queue
	if s.Trunk, s.now, err = s.store.Lock(ctx, queue); err != nil {
		return err
	}
	if err := s.discardEvidence(ctx, s.Config); err != nil {
		return err
	}
	s.LastBuild, s.Promotion = floor, storage.Promotion{}
	return s.store.SaveTrunk(ctx, queue, s.Trunk)
}
