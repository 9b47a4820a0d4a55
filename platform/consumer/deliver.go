package consumer

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// settleRetry is the pause between tries to record an outcome during an outage.
const settleRetry = 250 * time.Millisecond

// deliver runs the controller on a claim and records the outcome.
func (w *worker) deliver(ctx context.Context, c *messagequeue.Claim) {
	d := Delivery{
		ID: c.ID, Partition: c.Partition, Key: c.Key, Payload: c.Payload,
		Attempt: c.Attempts + 1, FailingFor: c.FailingFor, Cause: c.Cause, Publisher: w.Publisher, claim: c,
	}
	d.Logger = w.log.WithLazy("partition", d.Partition, "key", d.Key, "message", d.ID, "attempt", d.Attempt)

	started := time.Now()
	err := w.processAll(ctx, c, d)
	w.durations.Record(time.Since(started))

	o := w.outcome(ctx, c, err)
	result := string(o.Action)
	switch err := w.settle(ctx, c, o); {
	case errors.Is(err, messagequeue.ErrLeaseLost):
		result = "lease_lost"
		d.Logger.Warn("another consumer took the message over")
	case err != nil:
		result = "unsettled"
	default:
		logOutcome(d.Logger, o)
	}
	deliveriesMetric.In(w.Scope, w.Group, w.Topic, result).Inc(int64(1 + len(c.Behind)))
}

// processAll gives the controller all the messages that c holds. A failure may be any one
// message's, so it tries half as many until they pass or the head fails alone. The
// messages that it cuts from c stay in the subpartition.
func (w *worker) processAll(ctx context.Context, c *messagequeue.Claim, d Delivery) error {
	for {
		d.Behind = c.Behind
		err := w.process(ctx, d)
		if _, held := HoldDelay(err); err == nil || held || len(c.Behind) == 0 || ctx.Err() != nil || errs.IsOutage(w.classify(err)) {
			return err
		}
		c.Behind = c.Behind[:len(c.Behind)/2]
	}
}

func (w *worker) process(ctx context.Context, d Delivery) (err error) {
	defer func() {
		if r := recover(); r != nil {
			w.panics.Inc(1)
			d.Logger.Errorw("controller panicked", "panic", r, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.Controller.Process(ctx, d)
}

func logOutcome(log *zap.SugaredLogger, o messagequeue.Outcome) {
	switch {
	case o.Action == messagequeue.Bury:
		log.Errorw("message dead-lettered", "error", o.Cause)
	case o.Cause != "":
		log.Warnw("delivery failed; retrying", "error", o.Cause, "after", o.Delay, "outage", o.Action == messagequeue.Wait)
	default:
		log.Debugw("delivered", "result", o.Action)
	}
}

// settle waits out an outage, so that finished work is not done again. If it
// fails even so, the lease expires and the message is redelivered.
func (w *worker) settle(ctx context.Context, c *messagequeue.Claim, o messagequeue.Outcome) error {
	call, done := withStopGrace(ctx)
	defer done()
	for {
		err := w.subscriber.Settle(call, c, o)
		if !errors.Is(err, messagequeue.ErrLeaseLost) {
			w.queueFailed(err)
		}
		if !errs.IsOutage(err) || lifecycle.Sleep(ctx, settleRetry) != nil {
			return err
		}
	}
}

func (w *worker) enter(ctx context.Context, entry consumergate.Entry) bool {
	open, err := w.Gate.Enter(ctx, entry)
	w.gateFailed(err)
	return open
}

// park keeps the lease on a subpartition until its gate opens or ctx ends. It then releases
// the subpartition, which is claimed again like any other.
func (w *worker) park(ctx context.Context, c *messagequeue.Claim, entry consumergate.Entry) {
	for open := false; !open; open = w.enter(ctx, entry) {
		if lifecycle.Sleep(ctx, consumergate.Recheck) != nil {
			w.gateFailed(w.Gate.Leave(context.WithoutCancel(ctx), entry))
			break
		}
	}
	_ = w.settle(ctx, c, messagequeue.Outcome{Action: messagequeue.Release}) // settle has reported it
}
