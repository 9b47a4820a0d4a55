package orchestrator

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// pause holds back the queue's landings, or lets them go on. It takes the orders about freezes too.
func (d Deps) pause(ctx context.Context, in consumer.Delivery, m *pb.PauseOrder) error {
	if m.Freeze != nil {
		schedule, err := d.freezeSchedule(ctx, in.Partition)
		if err != nil {
			return err
		}
		return d.step(ctx, in, func(ctx context.Context, s *step) error { return s.setFreeze(ctx, m.Freeze, schedule) })
	}
	return d.step(ctx, in, func(_ context.Context, s *step) error {
		if m.Number <= s.queue.PauseOrder {
			return nil
		}
		s.queue.Pause, s.queue.PauseOrder = nil, m.Number
		if p := m.Pause; p != nil {
			s.queue.Pause = &storage.Pause{By: p.By, Reason: p.Reason, At: s.now}
			if s.queue.Push != nil && !s.queue.Push.Handed {
				s.callOffPush()
			}
		}
		s.send(topickey.Speculate, &pb.Nudge{})
		return nil
	})
}
