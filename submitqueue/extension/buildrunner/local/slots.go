package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
)

// Slots limit how many builds run at once, over all the runners that [Share] them.
//
// A free slot goes to the waiting queue that has the fewest running builds, and among equals to
// the one that got a slot longest ago. Within a queue, the build with the lowest number goes first.
type Slots struct {
	size int

	mu      sync.Mutex
	used    int
	granted int64 // counts the slots handed out
	shares  map[shareKey]*share
	waiting []*claim
}

// NewSlots returns room for n builds, or for one if n is less.
func NewSlots(n int) *Slots { return &Slots{size: max(1, n), shares: map[shareKey]*share{}} }

// Share has each build take one of the slots, which other runners may share too. A build's
// timeout does not run while it waits for one.
func Share(slots *Slots) Option { return func(r *Runner) { r.sharedSlots = slots } }

// Parallel limits how many builds run at once, over all the queues that share the
// runner. By default only each queue's own limit holds.
func Parallel(n int) Option { return func(r *Runner) { r.ownSlots = NewSlots(n) } }

// A shareKey includes the runner, so that a stovepipe with a runner of its own counts as another queue.
type shareKey struct {
	runner *Runner
	queue  string
}

// A share is one queue's use of the slots.
type share struct {
	running   int
	lastGrant int64
}

// A claim is one build's request for a slot.
type claim struct {
	share   *share
	build   int64
	granted chan struct{}
}

// takeSlots waits until the runner's limits let the build run.
func (r *Runner) takeSlots(ctx context.Context, spec buildrunner.Spec) (release func(), _ error) {
	releaseOwn, err := r.ownSlots.take(ctx, r, spec)
	if err != nil {
		return nil, err
	}
	releaseShared, err := r.sharedSlots.take(ctx, r, spec)
	if err != nil {
		releaseOwn()
		return nil, err
	}
	spec.ReportWait("")
	return func() {
		releaseShared()
		releaseOwn()
	}, nil
}

// take waits for a slot. Nil Slots have no limit.
func (s *Slots) take(ctx context.Context, r *Runner, spec buildrunner.Spec) (release func(), _ error) {
	if s == nil {
		return func() {}, nil
	}
	c := s.claim(shareKey{r, spec.ID.Queue}, spec.ID.Number)
	select {
	case <-c.granted:
	default:
		spec.ReportWait(fmt.Sprintf("a free slot on the server, where the limit on local builds is %d", s.size))
	}
	select {
	case <-c.granted:
		return func() { s.giveUp(c) }, nil
	case <-ctx.Done():
		s.giveUp(c)
		return nil, context.Cause(ctx)
	}
}

func (s *Slots) claim(key shareKey, build int64) *claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shares[key] == nil {
		s.shares[key] = &share{}
	}
	c := &claim{s.shares[key], build, make(chan struct{})}
	s.waiting = append(s.waiting, c)
	s.grant()
	return c
}

// giveUp withdraws a claim, or frees its slot if it has one.
func (s *Slots) giveUp(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopWaiting(c) {
		s.used, c.share.running = s.used-1, c.share.running-1
		s.grant()
	}
}

func (s *Slots) stopWaiting(c *claim) (wasWaiting bool) {
	i := slices.Index(s.waiting, c)
	if i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
	return i >= 0
}

// grant hands out the free slots.
func (s *Slots) grant() {
	for s.used < s.size && len(s.waiting) > 0 {
		// Of equals, MinFunc returns the first, which has waited longest.
		next := slices.MinFunc(s.waiting, func(a, b *claim) int {
			return cmp.Or(cmp.Compare(a.share.running, b.share.running), cmp.Compare(a.share.lastGrant, b.share.lastGrant))
		})
		for _, c := range s.waiting {
			if c.share == next.share && c.build < next.build {
				next = c
			}
		}
		s.stopWaiting(next)
		s.used, s.granted = s.used+1, s.granted+1
		next.share.running, next.share.lastGrant = next.share.running+1, s.granted
		close(next.granted)
	}
}
