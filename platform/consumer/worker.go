package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/metric"
)

const (
	maxClaims        = 64
	renewalsPerLease = 4
)

// A worker holds the leases of one subscription. Its own goroutine claims and
// renews, and each claim gets another, so an idle slot costs nothing.
type worker struct {
	Config
	Subscription
	subscriber  messagequeue.Subscriber
	gated       bool // the queue applies the gate
	log         *zap.SugaredLogger
	durations   tally.Timer
	panics      tally.Counter
	inFlight    tally.Gauge
	parked      tally.Gauge
	queueFailed func(error)
	gateFailed  func(error)
	meter       *meter
	finished    chan *messagequeue.Claim

	// Only run's goroutine uses these.
	active    map[*messagequeue.Claim]activeClaim
	busy      int       // active claims that are not parked
	renewedAt time.Time // on the wall clock, which runs on while a laptop sleeps
}

// An activeClaim is a claim that has not been settled.
type activeClaim struct {
	cancel context.CancelCauseFunc
	parked bool
}

// newWorker counts every error of the queue and of the gate, and logs them to sampled.
func newWorker(cfg Config, sub Subscription, meter *meter, sampled *zap.SugaredLogger) *worker {
	reporter := func(message string, counter metric.Counter) func(error) {
		count := counter.In(cfg.Scope, sub.Group, sub.Topic)
		return func(err error) {
			if err != nil {
				count.Inc(1)
				sampled.Warnw(message, "group", sub.Group, "topic", sub.Topic, "error", err)
			}
		}
	}
	deliveriesMetric.Zero(cfg.Scope, sub.Group, sub.Topic)
	_, gated := cfg.Gate.(consumergate.InClaim)
	return &worker{
		Config:       cfg,
		Subscription: sub,
		subscriber: cfg.Queues.Subscribe(messagequeue.Subscription{
			Topic: sub.Topic, Group: sub.Group, Coalesce: sub.Coalesce, Batch: sub.Batch, Gated: gated,
		}),
		gated:       gated,
		log:         cfg.Logger.With("group", sub.Group, "topic", sub.Topic),
		durations:   processTimeMetric.In(cfg.Scope, sub.Group, sub.Topic),
		panics:      panicsMetric.In(cfg.Scope, sub.Group, sub.Topic),
		inFlight:    inFlightMetric.In(cfg.Scope, sub.Group, sub.Topic),
		parked:      parkedMetric.In(cfg.Scope, sub.Group, sub.Topic),
		queueFailed: reporter("message queue failed; retrying", queueErrorsMetric),
		gateFailed:  reporter("consumer gate failed; an unreadable gate counts as open", gateErrorsMetric),
		meter:       meter,
		finished:    make(chan *messagequeue.Claim),
		active:      map[*messagequeue.Claim]activeClaim{},
	}
}

func (w *worker) run(ctx context.Context) {
	defer w.subscriber.Close()
	renewal := time.NewTicker(w.renewEvery())
	defer renewal.Stop()

	stopping := ctx.Done()
	more := false // the last claim may have left due subpartitions behind
	for ctx.Err() == nil || len(w.active) > 0 {
		var ready <-chan struct{}
		if ctx.Err() == nil && w.busy < w.Concurrency {
			if more {
				more = w.claim(ctx)
				continue
			}
			ready = w.subscriber.Ready()
		}
		select {
		case <-ready:
			more = true
		case c := <-w.finished:
			w.finish(c)
		case <-renewal.C:
			w.renew(ctx)
		case <-stopping:
			stopping = nil
		}
	}
}

func (w *worker) renewEvery() time.Duration { return w.subscriber.Lease() / renewalsPerLease }

// claim starts deliveries, and reports whether it got as many as it asked for.
func (w *worker) claim(ctx context.Context) bool {
	// After a freeze or an outage, this worker's leases have run out. Claiming before
	// renewing them would take subpartitions from our own controllers. If the clock has been set
	// back, their age is unknown.
	if time.Since(w.renewedAt).Abs() > 2*w.renewEvery() && !w.renew(ctx) {
		return false
	}
	limit := min(w.Concurrency-w.busy, maxClaims)
	call, done := withStopGrace(ctx)
	defer done()
	claims, err := w.subscriber.Claim(call, limit, w.gated)
	if errors.Is(err, messagequeue.ErrGatesUnreadable) {
		w.gateFailed(err)
		claims, err = w.subscriber.Claim(call, limit, false)
	}
	w.queueFailed(err)
	for _, c := range claims {
		w.start(ctx, c)
	}
	return len(claims) == limit
}

func (w *worker) start(ctx context.Context, c *messagequeue.Claim) {
	entry := consumergate.Entry{
		Group: w.Group, Topic: c.Topic, Partition: c.Partition, Key: c.Key,
		MessageID: c.ID, Payload: c.Payload, ParkedAt: time.Now().UTC(),
	}
	// A parked delivery takes no slot, or one closed partition could starve the rest.
	parked := !w.enter(ctx, entry)
	leased, cancel := context.WithCancelCause(ctx)
	w.active[c] = activeClaim{cancel, parked}
	w.meter.claimed(time.Now(), c, w.subscriber.Lease(), parked)
	if !parked {
		w.busy++
	}
	w.updateGauges()
	go func() {
		if parked {
			w.park(leased, c, entry)
		} else {
			w.deliver(leased, c)
		}
		w.finished <- c
	}()
}

func (w *worker) finish(c *messagequeue.Claim) {
	f := w.active[c]
	f.cancel(nil)
	delete(w.active, c)
	w.meter.settled(time.Now(), c)
	if !f.parked {
		w.busy--
	}
	w.updateGauges()
}

func (w *worker) updateGauges() {
	w.inFlight.Update(float64(w.busy))
	w.parked.Update(float64(len(w.active) - w.busy))
}

// renew reports whether it reached the queue. When it cannot, the controllers
// carry on, since most outages stop every other consumer from claiming too.
func (w *worker) renew(ctx context.Context) bool {
	started := time.Now().Round(0)
	call, done := withStopGrace(ctx)
	defer done()
	lost, err := w.subscriber.Renew(call, slices.Collect(maps.Keys(w.active)))
	for _, c := range lost {
		w.active[c].cancel(messagequeue.ErrLeaseLost)
	}
	if err == nil {
		w.renewedAt = started
		w.meter.renewed(started)
	}
	w.queueFailed(err)
	return err == nil
}
