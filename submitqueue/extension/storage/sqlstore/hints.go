package sqlstore

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A commit in this process wakes its waiters at once. One by a replica is found by
// polling, which slows down while nothing happens.
const (
	firstPoll = 100 * time.Millisecond
	lastPoll  = 400 * time.Millisecond
)

// A subject is something to wait on: the events of a queue, or of one of its requests.
type subject struct {
	queue   string
	request int64
}

// hints wakes those who wait on a subject.
type hints struct {
	mu      sync.Mutex
	waiters map[subject][]chan struct{}
	// newest is the last event that this process has added to each queue. Its
	// sequence is 0 if that is not known.
	newest map[string]entity.Event
}

func newHints() *hints {
	return &hints{waiters: map[subject][]chan struct{}{}, newest: map[string]entity.Event{}}
}

func (h *hints) notify(s subject) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, wake := range h.waiters[s] {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func (h *hints) notifyEvent(e entity.Event) {
	id := e.Request.ID
	h.mu.Lock()
	h.newest[id.Queue] = e
	h.mu.Unlock()
	h.notify(subject{queue: id.Queue})
	h.notify(subject{queue: id.Queue, request: id.Number})
}

// next returns the event with the sequence after seen, if it is at hand.
func (h *hints) next(queue string, seen int64) (entity.Event, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e := h.newest[queue]
	return e, e.Sequence > 0 && e.Sequence == seen+1
}

// await calls done, after each hint and each poll, until it returns true or fails.
// It also calls it at once, unless the caller has seen this process's newest event.
func (h *hints) await(ctx context.Context, s subject, seen int64, done func() (bool, error)) error {
	wake := make(chan struct{}, 1)
	h.mu.Lock()
	h.waiters[s] = append(h.waiters[s], wake)
	if seen == 0 || seen != h.newest[s.queue].Sequence {
		wake <- struct{}{}
	}
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.waiters[s] = slices.DeleteFunc(h.waiters[s], func(other chan struct{}) bool { return other == wake }); len(h.waiters[s]) == 0 {
			delete(h.waiters, s)
		}
	}()

	for poll := firstPoll; ; {
		select {
		case <-wake:
		case <-time.After(poll):
			poll = min(poll*3/2, lastPoll)
		case <-ctx.Done():
			return ctx.Err()
		}
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
}
