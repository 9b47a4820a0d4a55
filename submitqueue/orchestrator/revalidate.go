package orchestrator

import (
	"cmp"
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// revalidate validates the requests of a push once more, and hands the push to runway.
// That is the point after which it is too late to cancel, to pause or to freeze.
//
// Runway sends back a push that it was handed before it started, since the config may
// have changed too. That push is handed over again, once the config has been checked.
func (d Deps) revalidate(ctx context.Context, in consumer.Delivery, m *pb.RevalidateOrder) error {
	checked, configErr := d.checkConfig(ctx, in, usesEvidence)
	store := d.Storage.Orchestrator()
	queue, queueErr := store.Queue(ctx, in.Partition)
	schedule, err := d.freezeSchedule(ctx, in.Partition)
	switch {
	case queueErr != nil || err != nil:
		return cmp.Or(queueErr, err)
	case withRunway(queue, m.Push) && (configErr == nil || queue.NextConfig != nil):
		return d.step(ctx, in, func(ctx context.Context, s *step) error { return s.handOverAgain(ctx, m.Push, schedule) })
	case configErr != nil || !proposed(queue, m.Push):
		return configErr
	}
	requests, err := readRequests(ctx, store, in.Partition, queue.Push.Requests())
	if err != nil {
		return err
	}
	unwanted, err := d.findObstacles(ctx, in.Partition, queue, requests, validator.Check{Landing: true})
	if err != nil {
		return err
	}
	return checked.step(ctx, in, func(ctx context.Context, s *step) error {
		if err := s.applyObstacles(ctx, unwanted); err != nil || !proposed(s.queue, m.Push) {
			return err
		}
		if void, err := d.evidenceOutlivedQuarantine(ctx, s); err != nil {
			return err
		} else if void {
			return s.discardEvidence(ctx)
		}
		return s.handOver(ctx, schedule)
	})
}

func (d Deps) revalidateFailed(ctx context.Context, in consumer.Delivery, m *pb.RevalidateOrder) error {
	schedule, err := d.freezeSchedule(ctx, in.Partition)
	if err != nil {
		return err
	}
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		if !proposed(s.queue, m.Push) {
			return s.handOverAgain(ctx, m.Push, schedule)
		}
		push := *s.queue.Push
		s.callOffPush()
		return s.blameForPush(ctx, push, wire.GaveUp("validate the request before landing it", in.Cause))
	})
}

// proposed reports whether that push is waiting to be handed to runway.
func proposed(q storage.Queue, push int64) bool {
	return q.Push != nil && q.Push.Number == push && !q.Push.Handed
}

// withRunway reports whether that push has been handed to runway, which has yet to answer.
func withRunway(q storage.Queue, push int64) bool {
	return q.Push != nil && q.Push.Number == push && q.Push.Handed
}

// changesWithRunway returns the changes of the push that runway has yet to answer for, if any.
func (d Deps) changesWithRunway(ctx context.Context, name string) (changes []entity.Change, _ error) {
	queue, err := d.Storage.Orchestrator().Queue(ctx, name)
	if err != nil || queue.Push == nil || !queue.Push.Handed {
		return nil, err
	}
	requests, err := readRequests(ctx, d.Storage.Orchestrator(), name, queue.Push.Requests())
	return validator.Check{Requests: submissions(requests...)}.Changes(), err
}

func (s *step) handOverAgain(ctx context.Context, push int64, schedule freeze.Schedule) error {
	if !withRunway(s.queue, push) {
		return nil
	}
	return s.handOver(ctx, schedule)
}

// handOver sends the push to runway, unless a freeze has begun since it was proposed. One that runway
// has had before is sent in any case, because only runway can find out whether it has landed.
func (s *step) handOver(ctx context.Context, schedule freeze.Schedule) error {
	if err := s.stopFrozenPush(ctx, schedule); err != nil || s.queue.Push == nil {
		return err
	}
	push := s.queue.Push
	push.Handed, push.HandedAt = true, s.now
	order := &pb.MergeOrder{Push: push.Number, Base: string(push.Base), Trees: map[int64]string{}, ByForge: push.ByForge, KeepHeads: push.KeepHeads}
	for _, next := range push.Batches {
		requests, err := readRequests(ctx, s.store, s.name, next.Requests)
		if err != nil {
			return err
		}
		for _, r := range requests {
			order.Requests = append(order.Requests, s.forRunway(r))
			if r.Status == entity.Landing {
				continue
			}
			r.Status, r.Reason, r.Build = entity.Landing, "it is being pushed to trunk", next.Evidence[0]
			if err := s.save(ctx, r); err != nil {
				return err
			}
		}
		if next.Tree != "" {
			order.Trees[next.Requests[len(next.Requests)-1]] = string(next.Tree)
		}
	}
	s.send(topickey.Merge, order)
	return nil
}
