package orchestrator

import (
	"context"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// freezeSchedule returns none for a queue that this process's config lacks.
func (d Deps) freezeSchedule(ctx context.Context, queue string) (freeze.Schedule, error) {
	cfg, err := d.QueueConfig.Get(ctx, queue)
	return cfg.Freezes, ignoreNotFound(err)
}

// setFreeze carries out an order to freeze or to unfreeze.
func (s *step) setFreeze(ctx context.Context, m *pb.FreezeOrder, schedule freeze.Schedule) error {
	if m.Number <= s.queue.FreezeOrder {
		return nil
	}
	s.queue.FreezeOrder = m.Number
	if f := m.Freeze; f == nil {
		s.queue.Freezes.Unfreeze(schedule, s.now)
	} else {
		s.queue.Freezes.Manual = &freeze.Freeze{By: f.By, Reason: f.Reason, From: s.now}
		if f.Until != nil {
			s.queue.Freezes.Manual.Until = f.Until.AsTime()
		}
		if s.queue.Watched && f.Until != nil {
			s.send(topickey.Watch, &pb.Nudge{}) // its next poll may be after the freeze's end
		}
	}
	return s.followFreeze(ctx, schedule)
}

func (s *step) frozen(schedule freeze.Schedule) bool {
	return s.queue.Freezes.At(schedule, s.now) != nil
}

// followFreeze does what a freeze's start or end calls for, if there has been one since the
// planner's last pass.
func (s *step) followFreeze(ctx context.Context, schedule freeze.Schedule) error {
	if s.frozen(schedule) != s.queue.PlannedFrozen {
		s.send(topickey.Speculate, &pb.Nudge{})
	}
	return s.stopFrozenPush(ctx, schedule)
}

// stopFrozenPush calls off the push in flight, if the queue is frozen and the push has a request
// that is not a hotfix. If runway has the push already, it is only told to begin no new attempt.
func (s *step) stopFrozenPush(ctx context.Context, schedule freeze.Schedule) error {
	push := s.queue.Push
	if push == nil || !s.frozen(schedule) {
		return nil
	}
	requests, err := readRequests(ctx, s.store, s.name, push.Requests())
	if err != nil || !slices.ContainsFunc(requests, func(r storage.Request) bool { return !r.Hotfix }) {
		return err
	}
	if push.Handed {
		push.Recalled = true
	} else {
		s.callOffPush()
	}
	return nil
}

// untilFreezeChanges returns how long it is until a freeze begins or ends, or limit if that is sooner.
func (s *step) untilFreezeChanges(schedule freeze.Schedule, limit time.Duration) time.Duration {
	if f := s.queue.Freezes.At(schedule, s.now); f != nil && !f.Until.IsZero() {
		limit = min(limit, f.Until.Sub(s.now))
	}
	if next := schedule.Next(s.now); next != nil {
		limit = min(limit, next.From.Sub(s.now))
	}
	return limit
}
