package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
)

// lease is the real one. It can be this short, and need never be renewed, because
// a stage is offered no message while it has one.
const lease = time.Millisecond

// sweptQueues leaves it to the scheduler when a stage claims.
type sweptQueues struct {
	messagequeue.Stores
	process *process
}

func (q sweptQueues) Append(ctx context.Context, messages ...messagequeue.Message) error {
	return q.process.do(ctx, transaction, "Append", func(ctx context.Context) error { return q.Stores.Append(ctx, messages...) })
}

func (q sweptQueues) Subscribe(sub messagequeue.Subscription) messagequeue.Subscriber {
	return sweptSubscriber{q.Stores.Subscribe(sub), q.process, q.process.actor(sub.Topic)}
}

type sweptSubscriber struct {
	messagequeue.Subscriber
	process *process
	actor   *actor
}

func (s sweptSubscriber) Ready() <-chan struct{} { return s.actor.begin }
func (s sweptSubscriber) Lease() time.Duration   { return time.Hour }

func (s sweptSubscriber) Claim(ctx context.Context, _ int, gated bool) ([]*messagequeue.Claim, error) {
	claims, err := ask(s.actor.in(ctx), s.process, claim, "Claim", func(ctx context.Context) ([]*messagequeue.Claim, error) {
		// The stage has a message, which is at most a lease from being due.
		for {
			if claims, err := s.Subscriber.Claim(ctx, 1, gated); err != nil || len(claims) > 0 {
				return claims, err
			}
			time.Sleep(lease)
		}
	})
	if err != nil {
		s.actor.finish()
		return nil, err
	}
	return claims, s.process.run.duplicate(s.actor, claims[0].Message)
}

// Settle turns a delay into a number of turns, so that no clock decides the order.
func (s sweptSubscriber) Settle(ctx context.Context, c *messagequeue.Claim, o messagequeue.Outcome) error {
	return s.process.do(s.actor.in(ctx), settlement, "Settle", func(ctx context.Context) error {
		if o.Action == messagequeue.Hold && o.Delay > 0 {
			s.process.run.rest(s.actor)
		}
		o.Delay = 0
		return s.Subscriber.Settle(ctx, c, o)
	})
}

// swept has each stage's deliveries say whose they are, and when they are over.
func swept[D any](p *process, stages []pipeline.Stage[D]) []pipeline.Stage[D] {
	wrap := func(topic string, build func(D) (consumer.Controller, error)) func(D) (consumer.Controller, error) {
		if build == nil {
			return nil
		}
		return func(deps D) (consumer.Controller, error) {
			controller, err := build(deps)
			return consumer.ControllerFunc(func(ctx context.Context, d consumer.Delivery) error {
				a := p.actor(topic)
				context.AfterFunc(ctx, a.finish) // The engine ends ctx once it has settled.
				return controller.Process(a.in(ctx), d)
			}), err
		}
	}
	stages = slices.Clone(stages)
	for i, s := range stages {
		stages[i].Job = nil // jobs go by the clock, and the sweep schedules only deliveries
		stages[i].New, stages[i].DLQ = wrap(string(s.Key), s.New), wrap(string(s.Key)+"_dlq", s.DLQ)
	}
	return stages
}
