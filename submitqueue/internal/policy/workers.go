package policy

import (
	"math"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// assignWorkers gives builds to the free workers, in three rounds. First each change gets
// one build that is likely to be of use, in the sequence or as an isolated build. Workers
// that are left get builds in the sequence whose base is less likely to pass, and then
// hedges.
func (q *queue) assignWorkers() {
	q.assignAmong(func(c *change) bool { return !c.Urgent })
	q.hedge()
}

// assignAmong makes the first two of those rounds, for the changes that are chosen.
func (q *queue) assignAmong(chosen func(*change) bool) {
	if q.free <= 0 {
		return
	}
	outside := where(q.changes, func(c *change) bool { return chosen(c) && !c.inSequence() && !c.held })
	slices.SortFunc(outside, q.byDue)
	q.likeliestFirst(outside)
	q.overrunsLast(outside)
	needBuild := append(where(q.sequence, func(c *change) bool { return chosen(c) && c.sequenceBuild == nil }), outside...)
	others := func(i int) []*change { return needBuild[i+1 : min(i+1+batchWindow, len(needBuild))] }

	// Batches are just large enough to share the demand among the workers.
	demand := len(where(needBuild, func(c *change) bool { return !c.isolated || !c.excluded }))
	size := func() int {
		return min(int(math.Ceil(float64(demand)/(float64(q.free)+soonFree*float64(q.in.Workers)))), q.in.MaxBatch)
	}
	reserve := int(idleReserve * float64(q.in.Workers))
	for i := 0; i < len(needBuild) && q.free > 0; i++ {
		floor := minChance
		if q.free > demand+reserve {
			floor = minIdleChance
		}
		served := q.buildInSequence(needBuild[i], others(i), size(), floor)
		if served == 0 {
			served = q.isolate(needBuild[i], others(i), size())
		}
		demand -= served
	}
	for i := 0; i < len(needBuild) && q.free > reserve; i++ {
		q.buildInSequence(needBuild[i], others(i), size(), minIdleChance)
	}
}

// buildInSequence starts a build in the sequence of c and up to size-1 of others, if the
// chance that its base is good is at least floor. It returns how many changes are in
// the build's scope, or 0 if it started none.
func (q *queue) buildInSequence(c *change, others []*change, size int, floor float64) int {
	var base, batch []*change
	take := func(c *change) bool {
		wider, ok := q.baseWith(base, batch, c)
		if !ok || chanceAllGood(wider) < floor {
			return false
		}
		if base, batch = wider, append(batch, c); !c.inSequence() {
			q.appendToSequence(c)
			q.updateETA(c)
		}
		return true
	}
	if !take(c) {
		return 0
	}
	for _, m := range others {
		if len(batch) < size && !c.needsOwnBuild && !m.needsOwnBuild && q.fitsBatch(batch, m) {
			take(m)
		}
	}
	b := q.start(base, sortedByPlace(batch))
	for _, m := range batch {
		m.sequenceBuild = b
		q.updateETA(m)
	}
	return len(batch)
}

// baseWith returns the base that a build of batch needs if c is added to it, and
// whether c may be added.
func (q *queue) baseWith(base, batch []*change, c *change) ([]*change, bool) {
	if c.sequenceBuild != nil || (!c.inSequence() && (q.mayNotJoin(c) || q.tooEarlyToJoin(c))) {
		return nil, false
	}
	// Each change in the base must have a build of its own. The batch is applied after
	// the base, so no change in the base may have to land after one in the batch.
	more := where(q.base(c), func(p *change) bool { return !slices.Contains(batch, p) })
	fits := every(more, func(p *change) bool { return p.sequenceBuild != nil && !slices.ContainsFunc(batch, p.follows) }) &&
		!slices.ContainsFunc(base, func(p *change) bool { return p.follows(c) })
	// Changes that conflict within a batch land together, so the later one must
	// not bring anything more to wait for.
	if slices.ContainsFunc(batch, c.conflicts) {
		fits = fits && every(more, func(p *change) bool { return slices.Contains(base, p) })
	}
	return sortedByPlace(append(more, base...)), fits
}

// fitsBatch reports whether the batch, with m added, is still likely to pass and takes
// about as long.
func (q *queue) fitsBatch(batch []*change, m *change) bool {
	first := batch[0]
	if m.sequenceBuild != nil || m.priority != first.priority || m.Targets.All() != first.Targets.All() || m.hasOverrun() || first.hasOverrun() {
		return false
	}
	ratio := m.duration.Seconds() / first.duration.Seconds()
	if ratio > maxDurationRatio || (ratio < minDurationRatio && !slices.ContainsFunc(batch, m.conflicts)) {
		return false
	}
	backlog := min(float64(q.crowd)/float64(q.in.Workers)/deepBacklog, 1)
	return chanceAllGood(append(slices.Clip(batch), m)) >= minBatchChance+(minBatchChanceInBacklog-minBatchChance)*backlog
}

func (q *queue) start(base, scope []*change) *build {
	q.free--
	q.out.Start = append(q.out.Start, planner.Proposal{Applied: idsOf(slices.Concat(base, scope)), Scope: len(scope)})
	b := &build{Build: &planner.Build{Started: q.in.Now}}
	for _, c := range scope {
		b.remaining = max(b.remaining, c.duration)
	}
	return b
}
