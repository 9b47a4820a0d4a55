package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Loop returns a component that calls run in a goroutine, with a context of
// its own that only Stop cancels.
//
// Stop first calls flush, which may be nil, so that final state is written
// while run is still alive. It then cancels run's context and waits for run
// to return.
func Loop(run func(ctx context.Context), flush func(ctx context.Context) error) Component {
	return &loop{run: run, flush: flush}
}

// Sleep returns nil after d, or ctx's error if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type loop struct {
	run   func(context.Context)
	flush func(context.Context) error

	mu     sync.Mutex
	cancel context.CancelFunc // nil unless running and not yet told to stop
	done   chan struct{}      // nil unless run may still be executing
}

func (l *loop) Start(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.done != nil {
		return ErrRunning
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	l.done = done
	go func() {
		defer close(done)
		l.run(ctx)
	}()
	return nil
}

func (l *loop) Stop(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.done == nil {
		return nil
	}
	var err error
	if l.cancel != nil {
		if l.flush != nil {
			err = l.flush(ctx)
		}
		l.cancel()
		l.cancel = nil
	}
	select {
	case <-l.done:
		l.done = nil
		return err
	case <-ctx.Done():
		return errors.Join(err, fmt.Errorf("gave up waiting for a component to stop: %w", ctx.Err()))
	}
}
