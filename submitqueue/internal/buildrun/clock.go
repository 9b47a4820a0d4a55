package buildrun

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
)

// A clock is a context that ends once its build has run for the whole timeout. Time for which
// the clock is paused does not count, so each pause moves the deadline. A clock that is never
// paused has a fixed deadline, as a context from [context.WithTimeout] does.
type clock struct {
	context.Context //nolint:containedctx // it is a context

	cancel   context.CancelCauseFunc
	timedOut error
	timer    *time.Timer

	mu       sync.Mutex
	deadline time.Time
	pausedAt time.Time // zero while the clock runs
}

func startClock(ctx context.Context, timeout time.Duration) *clock {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &clock{Context: ctx, cancel: cancel, deadline: time.Now().Add(timeout), timedOut: fmt.Errorf("timed out after %s: %w", timeout, buildrunner.ErrUnwanted)}
	c.timer = time.AfterFunc(timeout, func() { cancel(c.timedOut) })
	return c
}

// stop ends the context, unless it has ended already.
func (c *clock) stop(cause error) {
	c.timer.Stop()
	c.cancel(cause)
}

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer.Stop() {
		c.pausedAt = time.Now()
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pausedAt.IsZero() {
		c.deadline, c.pausedAt = c.deadline.Add(time.Since(c.pausedAt)), time.Time{}
		c.timer.Reset(time.Until(c.deadline))
	}
}

// left returns how much of the timeout is unused.
func (c *clock) left() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pausedAt.IsZero() {
		return time.Until(c.deadline)
	}
	return c.deadline.Sub(c.pausedAt)
}

func (c *clock) Deadline() (time.Time, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if outer, has := c.Context.Deadline(); !c.pausedAt.IsZero() || has && outer.Before(c.deadline) {
		return outer, has
	}
	return c.deadline, true
}

func (c *clock) Err() error {
	err := c.Context.Err()
	if err != nil && c.ranOut() {
		return context.DeadlineExceeded
	}
	return err
}

func (c *clock) ranOut() bool { return errors.Is(context.Cause(c.Context), c.timedOut) }

// follow returns the function for [buildrunner.Spec].Waiting. It pauses and resumes the clock,
// and passes each change on to record, which may be nil. For a resumed build it passes on the
// first call in any case, since an earlier run may have left a wait on record.
func (c *clock) follow(record func(what string), resumed bool) func(what string) {
	var mu sync.Mutex
	recorded, unknown := "", resumed
	return func(what string) {
		mu.Lock()
		defer mu.Unlock()
		if what == recorded && !unknown {
			return
		}
		recorded, unknown = what, false
		if c.pause(); record != nil {
			record(what)
		}
		if what == "" {
			c.resume()
		}
	}
}
