package orchestrator

import (
	"context"
	"errors"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// start takes in requests that the gateway has accepted, and later changes of their priority.
func (d Deps) start(ctx context.Context, in consumer.Delivery, orders []*pb.StartOrder) error {
	return stepEach(ctx, d, in, orders, func(s *step, ctx context.Context, m *pb.StartOrder) error {
		if m.Reprioritized {
			return d.reprioritize(ctx, s, m.Request)
		}
		return s.start(ctx, m)
	})
}

func (s *step) start(ctx context.Context, m *pb.StartOrder) error {
	r, err := s.findOrAdd(ctx, m.Request)
	if err != nil || r.Status != entity.Accepted {
		return err
	}
	s.send(topickey.Validate, &pb.ValidateOrder{Request: r.ID.Number})
	if !s.queue.Watched {
		s.queue.Watched = true
		s.send(topickey.Watch, &pb.Nudge{})
	}
	r.Status, r.Reason = entity.Checking, "checking that it is still wanted and applies to trunk"
	return s.save(ctx, r)
}

func (d Deps) startFailed(ctx context.Context, in consumer.Delivery, m *pb.StartOrder) error {
	err := d.step(ctx, in, func(ctx context.Context, s *step) error {
		r, err := s.findOrAdd(ctx, m.Request)
		if err != nil {
			return err
		}
		return s.end(ctx, r.ID.Number, endingOf(wire.GaveUp("start the request", in.Cause)))
	})
	if errors.Is(err, entity.ErrInvalid) {
		return nil // it names no request
	}
	return err
}

// findOrAdd returns the stored request, storing it first if this is the first that the
// orchestrator hears of it.
func (s *step) findOrAdd(ctx context.Context, m *pb.Request) (storage.Request, error) {
	submitted, err := wire.ParseRequest(m)
	if err != nil {
		return storage.Request{}, err
	}
	r, err := s.request(ctx, submitted.ID.Number)
	if errors.Is(err, entity.ErrNotFound) && !errors.Is(err, entity.ErrPruned) {
		r = storage.Request{Request: submitted}
		err = s.store.AddRequest(ctx, r)
	}
	return r, err
}
