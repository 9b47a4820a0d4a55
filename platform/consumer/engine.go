package consumer

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

const (
	defaultConcurrency = 16

	// errorLogInterval keeps an outage of the queue or the gate from flooding the log.
	errorLogInterval = 30 * time.Second

	// stopGrace is how long a stopping engine waits for the queue before it
	// leaves a lease to expire.
	stopGrace = 2 * time.Second
)

// Config is what the subscriptions of an engine share. Queues, Gate, Logger
// and Scope are required.
type Config struct {
	Queues      messagequeue.Stores
	Gate        consumergate.Gate
	Publisher   Publisher
	Logger      *zap.SugaredLogger
	Scope       tally.Scope
	Retry       RetryPolicy
	Classifiers []errs.Classifier
}

// A Subscription binds a controller to a topic, by its physical name.
type Subscription struct {
	Topic, Group string
	Controller   Controller
	Concurrency  int // subpartitions at once; 16 if not positive
	Coalesce     bool
	Batch        int // messages in one delivery; 1 if not positive

	// DeadLetterTopic is sent the messages that fail permanently or run out of
	// attempts. Without one, attempts never run out.
	DeadLetterTopic string

	// NeverGiveUp retries even a permanent error.
	NeverGiveUp bool
}

// New returns an engine that consumes the subscriptions. Starting it does not
// need the queue to be up. Stopping it cancels the controllers, waits for
// them, and hands their subpartitions back at once.
func New(cfg Config, subscriptions ...Subscription) *Engine {
	cfg.Retry = cfg.Retry.withDefaults()
	sampled := cfg.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, errorLogInterval, 1, 0)
	}))
	e := &Engine{}
	for _, sub := range subscriptions {
		if sub.Concurrency <= 0 {
			sub.Concurrency = defaultConcurrency
		}
		e.subscriptions, e.meters = append(e.subscriptions, sub), append(e.meters, newMeter(sub.Concurrency))
	}
	e.Component = lifecycle.Loop(func(ctx context.Context) {
		var workers sync.WaitGroup
		for i, sub := range e.subscriptions {
			workers.Go(func() { newWorker(cfg, sub, e.meters[i], sampled).run(ctx) })
		}
		workers.Wait()
	}, nil)
	return e
}

// An Engine is the component that feeds some subscriptions' controllers.
type Engine struct {
	lifecycle.Component
	subscriptions []Subscription
	meters        []*meter
}

// Loads yields each subscription with its load now. It does not touch the queue.
func (e *Engine) Loads() iter.Seq2[Subscription, Load] {
	return func(yield func(Subscription, Load) bool) {
		for i, sub := range e.subscriptions {
			if !yield(sub, e.meters[i].read(time.Now())) {
				return
			}
		}
	}
}

// withStopGrace returns a context for a call to the queue. It ends stopGrace after
// ctx does, or after now if that is later, so that a stop seldom leaves a
// lease in doubt and never hangs on a dead database.
func withStopGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = lifecycle.Sleep(extended, stopGrace) // it ends early only if the call has returned
		cancel()
	})
	return extended, func() { stop(); cancel() }
}
