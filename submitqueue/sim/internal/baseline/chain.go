package baseline

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// Chain builds each batch of changes on top of all those ahead that it conflicts
// with, in the hope that they will land. A batch that fails is halved. When one
// change fails, those behind it start again at once without it, and it is
// retried when it reaches the head of the queue.
type Chain struct {
	inOrder
	// Batch is the most changes that a build takes on. With 1, it is a plain chain.
	Batch int
	// Serial uses one worker however many there are, so the chain never speculates.
	Serial bool
}

// Schedule implements [planner.Policy].
func (p Chain) Schedule(s *planner.State, in planner.Input) planner.Schedule {
	if p.Serial {
		in.Workers = 1
	}
	b := newScheduler(s, in.Config)
	assumed, all := lanes{}, lanes{}
	queue := make([]planner.ChangeID, len(s.Changes))
	for i, c := range s.Changes {
		queue[i] = c.ID
	}
	for len(queue) > 0 && b.free > 0 {
		batch := p.nextBatch(b, assumed, queue)
		queue = queue[len(batch):]
		targets := s.TargetsOf(batch)
		base := assumed.conflicting(targets)
		passed, failures, _ := b.tries(base, batch)
		failed := failures > 0 && passed == 0
		if !failed || len(all.conflicting(targets)) == 0 {
			b.want(base, batch)
		}
		for _, id := range batch {
			if all.add(s.Change(id)); !failed {
				assumed.add(s.Change(id))
			}
		}
	}
	return b.schedule()
}

// nextBatch returns the changes at the front of queue that are built together:
// those that already are, or half of those that have failed together, or as many
// as fit.
func (p Chain) nextBatch(b *scheduler, assumed lanes, queue []planner.ChangeID) []planner.ChangeID {
	size := min(p.Batch, len(queue))
	for _, build := range b.builds[queue[0]] {
		n := len(build.Scope)
		if n > len(queue) || !slices.Equal(build.Scope, queue[:n]) ||
			!slices.Equal(build.Applied[:len(build.Applied)-n], assumed.conflicting(b.state.TargetsOf(build.Scope))) {
			continue
		}
		if build.Outcome != planner.Failed {
			return build.Scope
		}
		size = min(size, (n+1)/2)
	}
	// A half must not run into the next batch, or all behind would be cut anew.
	for i, id := range queue[1:size] {
		if slices.ContainsFunc(b.builds[id], func(build *planner.Build) bool { return build.Outcome != planner.Failed }) {
			return queue[:i+1]
		}
	}
	return queue[:size]
}
