package orchestrator

import (
	"context"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// A build may pass only because sq test excused a quarantined test. Once that quarantine has
// ended, the pass no longer shows that trunk would be green. The queue may not see the build's
// reports, so the end of any quarantine voids the passes of all the builds that had begun by then.

// quarantineEndedSince reports whether somebody has ended a test's quarantine since a time.
func (d Deps) quarantineEndedSince(ctx context.Context, queue string, since time.Time) (bool, error) {
	for query := (storage.ActionQuery{Queues: []string{queue}, Limit: 20}); ; {
		actions, err := d.Storage.Gateway().Actions(ctx, query)
		for _, action := range actions {
			if action.At.Before(since) {
				return false, nil
			}
			if action.Kind == entity.ActionUnquarantine {
				return true, nil
			}
			query.Before = action.Number
		}
		if err != nil || len(actions) < query.Limit {
			return false, err
		}
	}
}

// evidenceOutlivedQuarantine reports whether a quarantine has ended since the start of any build
// that the proposed push rests on.
func (d Deps) evidenceOutlivedQuarantine(ctx context.Context, s *step) (bool, error) {
	oldest := s.now
	for _, batch := range s.queue.Push.Batches {
		for _, number := range batch.Evidence {
			for number != 0 {
				b, err := s.build(ctx, number)
				if errors.Is(err, entity.ErrPruned) {
					break
				} else if err != nil {
					return false, err
				}
				if b.StartedAt.Before(oldest) {
					oldest = b.StartedAt
				}
				number = b.SameAs // a reused pass is as old as the build that ran
			}
		}
	}
	return d.quarantineEndedSince(ctx, s.name, oldest)
}
