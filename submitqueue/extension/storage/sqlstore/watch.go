package sqlstore

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

// A watch wakes the goroutines that wait for something stored to change. A commit in this
// process wakes them at once. To learn of commits in other processes, the watch polls for
// all of them together, for as long as any is waiting.
type watch[K comparable] struct {
	pollEvery time.Duration
	// poll returns those of the keys that may have changed.
	poll func(context.Context, []K) []K

	mu          sync.Mutex
	waiters     map[K][]chan struct{}
	stopPolling context.CancelFunc
}

// await calls done now, and again whenever key may have changed, until done returns true
// or fails.
func (w *watch[K]) await(ctx context.Context, key K, done func() (bool, error)) error {
	wake := make(chan struct{}, 1)
	w.add(key, wake)
	defer w.remove(key, wake)
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *watch[K]) add(key K, wake chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiters) == 0 {
		ctx, cancel := context.WithCancel(context.Background())
		w.waiters, w.stopPolling = map[K][]chan struct{}{}, cancel
		go w.keepPolling(ctx)
	}
	w.waiters[key] = append(w.waiters[key], wake)
}

func (w *watch[K]) remove(key K, wake chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiters[key] = slices.DeleteFunc(w.waiters[key], func(other chan struct{}) bool { return other == wake })
	if len(w.waiters[key]) == 0 {
		delete(w.waiters, key)
	}
	if len(w.waiters) == 0 {
		w.stopPolling()
	}
}

func (w *watch[K]) notify(keys ...K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		for _, wake := range w.waiters[key] {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

func (w *watch[K]) keepPolling(ctx context.Context) {
	for lifecycle.Sleep(ctx, w.pollEvery) == nil {
		w.mu.Lock()
		keys := slices.Collect(maps.Keys(w.waiters))
		w.mu.Unlock()
		w.notify(w.poll(ctx, keys)...)
	}
}
