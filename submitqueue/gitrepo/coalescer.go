package gitrepo

import (
	"context"
	"sync"
)

// A coalescer serves several callers with one call of a function. A caller joins only a
// call that has not started yet, so its result is never older than its request.
type coalescer[Input, Result any] struct {
	run func(context.Context, []Input) (Result, error)
	// running holds a token for each call in progress.
	running chan struct{}

	mu   sync.Mutex
	next *sharedCall[Input, Result]
}

type sharedCall[Input, Result any] struct {
	inputs []Input

	done   chan struct{}
	result Result
	err    error
	// cancelled means that the context of the caller who ran it ended. The other callers
	// then try again.
	cancelled bool
}

// newCoalescer allows up to limit calls of run at a time.
func newCoalescer[I, R any](limit int, run func(context.Context, []I) (R, error)) *coalescer[I, R] {
	return &coalescer[I, R]{run: run, running: make(chan struct{}, limit)}
}

// Do returns the result of a call that was given inputs, and perhaps other callers' too.
func (c *coalescer[I, R]) Do(ctx context.Context, inputs []I) (result R, err error) {
	for {
		call, first := c.join(inputs)
		if first {
			c.execute(ctx, call)
			return call.result, call.err
		}
		select {
		case <-call.done:
		case <-ctx.Done():
			return result, context.Cause(ctx)
		}
		if !call.cancelled {
			return call.result, call.err
		}
	}
}

// join adds inputs to the next call. The first caller to join must execute it.
func (c *coalescer[I, R]) join(inputs []I) (call *sharedCall[I, R], first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first = c.next == nil; first {
		c.next = &sharedCall[I, R]{done: make(chan struct{})}
	}
	c.next.inputs = append(c.next.inputs, inputs...)
	return c.next, first
}

func (c *coalescer[I, R]) execute(ctx context.Context, call *sharedCall[I, R]) {
	defer close(call.done)
	select {
	case c.running <- struct{}{}:
		defer func() { <-c.running }()
	case <-ctx.Done():
	}
	c.mu.Lock()
	c.next = nil
	c.mu.Unlock()
	call.result, call.err = c.run(ctx, call.inputs)
	call.cancelled = ctx.Err() != nil
}
