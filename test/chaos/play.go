package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// An action is something that a user does, or a fault. It has dice of its own, so
// that what it draws does not depend on how it interleaves with others.
type action func(ctx context.Context, r *rand.Rand) error

func dice(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

// play starts an action about once a pace for so long, and waits for them all. It goes
// through the whole deck before it shuffles again, and hurries to do so in a short run.
func play(ctx context.Context, duration, pace time.Duration, r *rand.Rand, deck []action) error {
	var (
		running  sync.WaitGroup
		mu       sync.Mutex
		failures []error
	)
	end, pace := time.Now().Add(duration), min(pace, max(duration/time.Duration(len(deck)), time.Millisecond))
	for i := 0; (i < len(deck) || time.Now().Before(end)) && ctx.Err() == nil; i++ {
		if i%len(deck) == 0 {
			r.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		act, own := deck[i%len(deck)], dice(r.Uint64(), 0)
		running.Go(func() {
			err := act(ctx, own)
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, err)
		})
		sleep(ctx, between(r, pace/2, 3*pace/2))
	}
	running.Wait()
	return errors.Join(failures...)
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// persist calls try until it succeeds, and gives its last error if patience runs out.
func persist(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if sleep(ctx, 500*time.Millisecond); ctx.Err() != nil {
			return err
		}
	}
}

// A tally counts things by kind.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) count(kind string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[kind] += n
}

// checkNoneMissing fails if some kind has a count of zero.
func (t *tally) checkNoneMissing() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for kind, n := range t.counts {
		if n == 0 {
			err = errors.Join(err, fmt.Errorf("it never came to this: %s", kind))
		}
	}
	return err
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines strings.Builder
	total := 0
	for _, kind := range slices.Sorted(maps.Keys(t.counts)) {
		total += t.counts[kind]
		fmt.Fprintf(&lines, "\n%7d  %s", t.counts[kind], kind)
	}
	return fmt.Sprint(total, lines.String())
}

// A longest keeps the longest of some spans of time. It shows how near a run came to losing
// patience, and whether a slow machine was the cause.
type longest struct {
	mu   sync.Mutex
	what string
	took time.Duration
}

// note records a span that began at start and ends now.
func (l *longest) note(what string, start time.Time) {
	took := time.Since(start)
	l.mu.Lock()
	defer l.mu.Unlock()
	if took > l.took {
		l.what, l.took = what, took
	}
}

func (l *longest) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("%s (%s)", l.took.Round(time.Second), l.what)
}
