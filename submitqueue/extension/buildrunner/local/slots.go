package local

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
)

// Slots limit how many builds run at once, over all the runners that [Share] them.
//
// A free slot goes to the waiting queue that has the fewest running builds, and among equals to
// the one that got a slot longest ago. Within a queue, the build with the lowest number goes first.
//
// An urgent build goes before all others. If no slot is free, a build that is not urgent is
// stopped with [buildrunner.ErrDisplaced], and waits for a slot again.
type Slots struct {
	mu      sync.Mutex
	size    int
	granted int64 // counts the slots handed out
	shares  map[shareKey]*share
	waiting []*claim
	// running is in the order in which the slots were granted.
	running []*claim
}

// NewSlots returns room for n builds, or for one if n is less.
func NewSlots(n int) *Slots { return &Slots{size: max(1, n), shares: map[shareKey]*share{}} }

// Resize changes the limit. Builds that are over a lower one run to their end.
func (s *Slots) Resize(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = max(1, n)
	// A host resizes when it reloads, and may have dropped the runners of the idle shares.
	maps.DeleteFunc(s.shares, func(_ shareKey, idle *share) bool {
		return idle.running == 0 && !slices.ContainsFunc(s.waiting, func(c *claim) bool { return c.share == idle })
	})
	s.grant()
}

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
	urgent  bool
	granted chan struct{}
	// stopped is closed once the build has been told to stop, and stop tells it to.
	stopped <-chan struct{}
	stop    context.CancelCauseFunc
}

func (c *claim) stopping() bool {
	select {
	case <-c.stopped:
		return true
	default:
		return false
	}
}

// takeSlots waits until the runner's limits let the build run. The context that it returns
// ends if the build is displaced.
func (r *Runner) takeSlots(ctx context.Context, spec buildrunner.Spec) (_ context.Context, release func(), _ error) {
	ctx, stop := context.WithCancelCause(ctx)
	releaseOwn, err := r.ownSlots.take(ctx, stop, r, spec)
	if err != nil {
		return nil, nil, err
	}
	releaseShared, err := r.sharedSlots.take(ctx, stop, r, spec)
	if err != nil {
		releaseOwn()
		return nil, nil, err
	}
	spec.ReportWait("")
	return ctx, func() {
		releaseShared()
		releaseOwn()
		stop(nil)
	}, nil
}

// take waits for a slot. Nil Slots have no limit.
func (s *Slots) take(ctx context.Context, stop context.CancelCauseFunc, r *Runner, spec buildrunner.Spec) (release func(), _ error) {
	if s == nil {
		return func() {}, nil
	}
	c := &claim{build: spec.ID.Number, urgent: spec.Urgent, granted: make(chan struct{}), stopped: ctx.Done(), stop: stop}
	size := s.add(c, shareKey{r, spec.ID.Queue})
	select {
	case <-c.granted:
	default:
		spec.ReportWait(fmt.Sprintf("a free slot on the server, where the limit on local builds is %d", size))
	}
	select {
	case <-c.granted:
		return func() { s.giveUp(c) }, nil
	case <-ctx.Done():
		s.giveUp(c)
		return nil, context.Cause(ctx)
	}
}

func (s *Slots) add(c *claim, key shareKey) (size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shares[key] == nil {
		s.shares[key] = &share{}
	}
	c.share = s.shares[key]
	s.waiting = append(s.waiting, c)
	s.grant()
	return s.size
}

// giveUp withdraws a claim, or frees its slot if it has one.
func (s *Slots) giveUp(c *claim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopWaiting(c) {
		s.running = slices.DeleteFunc(s.running, func(other *claim) bool { return other == c })
		c.share.running--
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
	for len(s.running) < s.size && len(s.waiting) > 0 {
		// Of equals, MinFunc returns the first, which has waited longest.
		next := slices.MinFunc(s.waiting, func(a, b *claim) int {
			return cmp.Or(cmp.Compare(a.share.running, b.share.running), cmp.Compare(a.share.lastGrant, b.share.lastGrant))
		})
		for _, c := range s.waiting {
			if c.share == next.share && c.build < next.build {
				next = c
			}
		}
		if i := slices.IndexFunc(s.waiting, func(c *claim) bool { return c.urgent }); i >= 0 {
			next = s.waiting[i]
		}
		s.stopWaiting(next)
		s.running, s.granted = append(s.running, next), s.granted+1
		next.share.running, next.share.lastGrant = next.share.running+1, s.granted
		close(next.granted)
	}
	s.displace()
}

// displace stops a build for each urgent one that waits, unless a build that is stopping anyway
// will free a slot. It takes the newest of the same queue, and otherwise the last to have started.
func (s *Slots) displace() {
	stoppable := slices.DeleteFunc(slices.Clone(s.running), (*claim).stopping)
	soonFree := s.size - len(stoppable)
	stoppable = slices.DeleteFunc(stoppable, func(c *claim) bool { return c.urgent })
	for _, waiter := range s.waiting {
		if !waiter.urgent {
			continue
		}
		if soonFree--; soonFree >= 0 || len(stoppable) == 0 {
			continue
		}
		victim := stoppable[len(stoppable)-1]
		for _, c := range stoppable {
			if c.share == waiter.share && (victim.share != waiter.share || c.build > victim.build) {
				victim = c
			}
		}
		victim.stop(buildrunner.ErrDisplaced)
		stoppable = slices.DeleteFunc(stoppable, (*claim).stopping)
	}
}
