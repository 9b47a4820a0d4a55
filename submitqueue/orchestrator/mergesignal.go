package orchestrator

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// merged records the result of a push. It is retried until it succeeds, because giving up
// would leave a status that disagrees with git.
func (d Deps) merged(ctx context.Context, in consumer.Delivery, m *pb.MergeResult) error {
	// The settings serve only to wake stovepipe early. It also polls, so an error is harmless.
	cfg, _ := d.QueueConfig.Get(ctx, in.Partition)
	return d.step(ctx, in, func(ctx context.Context, s *step) (err error) {
		switch push := s.queue.Push; {
		case push == nil || push.Number != m.Push:
			return nil
		case len(m.Merged) > 0:
			if cfg.Stovepipe != nil {
				s.send(topickey.Process, &pb.Nudge{})
			}
			err = s.pushLanded(ctx, *push, m)
		default:
			err = s.pushFailed(ctx, *push, m)
		}
		if err != nil {
			return err
		}
		return s.applyNextConfig(ctx)
	})
}

func (s *step) pushLanded(ctx context.Context, push entity.Push, result *pb.MergeResult) error {
	outcome := map[int64]*pb.Merged{}
	for _, m := range result.Merged {
		outcome[m.Request] = m
	}
	for i := range push.Batches {
		landed := &push.Batches[i]
		requests, err := readRequests(ctx, s.store, s.name, landed.Requests)
		if err != nil {
			return err
		}
		landed.Submitted = digests(requests)
		for _, r := range requests {
			if r.Changes[0].IsRevert() {
				landed.Reverts = append(landed.Reverts, r.ID.Number)
			}
			landed.Commit = entity.SHA(outcome[r.ID.Number].GetTip())
			if err := s.land(ctx, r, entity.SHA(outcome[r.ID.Number].GetLast()), landed.Evidence[0]); err != nil {
				return err
			}
		}
		s.queue.Trunk = landed.Commit
	}
	s.queue.Push = nil
	s.tellPlanner(planner.Event{Trunk: planner.Landed})
	if m := result.Mismatch; m != nil {
		push.Base, push.Mismatch = entity.SHA(m.Parent), m.Detail
		s.queue.Mismatch = storage.Mismatch{Request: push.Requests()[0], Detail: m.Detail, At: s.now, Unbuilt: true}
		s.tellPlanner(planner.Event{Trunk: planner.Pushed}) // no build has seen this trunk
	}
	push.LandedAt, push.Settings = s.now, s.queue.Config.Settings
	return s.store.AddPush(ctx, s.name, push)
}

// resumeIfBuilt lets landings go on after a mismatch, once it is known whether trunk is green.
// On a red trunk they go on too, since only a change that passes can land, and that is its fix.
func (s *step) resumeIfBuilt(health planner.Health) {
	if s.queue.Mismatch.Unbuilt && health != planner.Unknown {
		s.queue.Mismatch.Unbuilt = false
		s.send(topickey.Speculate, &pb.Nudge{})
	}
}

// land ends a request that git has shown to be on trunk.
func (s *step) land(ctx context.Context, r storage.Request, commit entity.SHA, evidence int64) error {
	r.Status, r.Reason, r.Commit, r.Build = entity.Landed, "", commit, evidence
	return s.save(ctx, r)
}

// pushFailed puts the push's requests back in the queue, and deals with the cause.
func (s *step) pushFailed(ctx context.Context, push entity.Push, m *pb.MergeResult) error {
	s.callOffPush()
	s.sawTrunk(push.Base, entity.SHA(m.Trunk))
	requests, err := readRequests(ctx, s.store, s.name, push.Requests())
	if err != nil {
		return err
	}
	var cancelled []entity.Fault
	for _, r := range requests {
		if r.TooLate {
			cancelled = append(cancelled, entity.Fault{Request: r.ID.Number, Status: entity.Cancelled, Reason: r.CancelReason})
		}
		r.Status, r.Reason = entity.Queued, "its push did not go through, so it is back in the queue"
		if err := s.save(ctx, r); err != nil {
			return err
		}
	}
	if m.Unverified {
		s.tellPlanner(planner.Event{Trunk: planner.Pushed}) // which has everything built again
	} else if m.Fault != nil {
		if err := s.blameForPush(ctx, push, wire.ParseFault(m.Fault)); err != nil {
			return err
		}
	}
	return s.applyObstacles(ctx, cancelled)
}

// blameForPush ends the request that caused a push to fail. If that could be any of several,
// it has them pushed one at a time instead.
func (s *step) blameForPush(ctx context.Context, push entity.Push, fault *entity.Fault) error {
	requests := push.Requests()
	if len(requests) > 1 && fault.Request != requests[0] {
		s.queue.SinglePushes = len(requests)
		return nil
	}
	return s.end(ctx, requests[0], endingOf(fault))
}
