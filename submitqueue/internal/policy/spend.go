package policy

import (
	"math"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// spend hands out the free workers: first so that every change has one build that
// is likely to be of use, then on long shots, then on hedges.
func (q *queue) spend() {
	if q.free <= 0 {
		return
	}
	outside := where(q.changes, func(c *change) bool { return !c.inLine() && !c.held })
	slices.SortFunc(outside, q.byDue)
	wanting := append(where(q.line, func(c *change) bool { return c.cover == nil }), outside...)
	mates := func(i int) []*change { return wanting[i+1 : min(i+1+mateWindow, len(wanting))] }

	// Batches are just large enough to share the demand among the workers.
	demand := len(where(wanting, func(c *change) bool { return !c.probed || !c.aside }))
	size := func() int {
		return min(int(math.Ceil(float64(demand)/(float64(q.free)+soonFree*float64(q.in.Workers)))), q.in.MaxBatch)
	}
	reserve := int(longShotReserve * float64(q.in.Workers))
	for i := 0; i < len(wanting) && q.free > 0; i++ {
		floor := likely
		if q.free > demand+reserve {
			floor = longShot
		}
		served := q.extend(wanting[i], mates(i), size(), floor)
		if served == 0 {
			served = q.probe(wanting[i], mates(i), size())
		}
		demand -= served
	}
	for i := 0; i < len(wanting) && q.free > reserve; i++ {
		q.extend(wanting[i], mates(i), size(), longShot)
	}
	q.hedge()
}

// extend starts a build in the line for c and up to size-1 of mates, if the chance
// of what it has to assume is at least floor. It returns how many changes it took.
func (q *queue) extend(c *change, mates []*change, size int, floor float64) int {
	var base, batch []*change
	take := func(c *change) bool {
		wider, ok := q.widen(base, batch, c)
		if !ok || chance(wider) < floor {
			return false
		}
		if base, batch = wider, append(batch, c); !c.inLine() {
			q.push(c)
			q.forecast(c)
		}
		return true
	}
	if !take(c) {
		return 0
	}
	for _, m := range mates {
		if len(batch) < size && !c.tied && !m.tied && q.suits(batch, m) {
			take(m)
		}
	}
	b := q.start(base, inLineOrder(batch))
	for _, m := range batch {
		m.cover = b
		q.forecast(m)
	}
	return len(batch)
}

// widen returns the base that a build of batch needs if c is added to it, and
// whether c may be.
func (q *queue) widen(base, batch []*change, c *change) ([]*change, bool) {
	if c.cover != nil || (!c.inLine() && (q.barred(c) || q.early(c))) {
		return nil, false
	}
	// A change is left out of the scope only if another build covers it, and the
	// scope has to come last.
	more := where(q.base(c), func(p *change) bool { return !slices.Contains(batch, p) })
	fits := every(more, func(p *change) bool { return p.cover != nil && !slices.ContainsFunc(batch, p.follows) }) &&
		!slices.ContainsFunc(base, func(p *change) bool { return p.follows(c) })
	// Changes that conflict within a batch land together, so the later one must
	// not bring anything more to wait for.
	if slices.ContainsFunc(batch, c.conflicts) {
		fits = fits && every(more, func(p *change) bool { return slices.Contains(base, p) })
	}
	return inLineOrder(append(more, base...)), fits
}

// suits reports whether adding m leaves a batch likely to pass and about as quick.
func (q *queue) suits(batch []*change, m *change) bool {
	first := batch[0]
	if m.cover != nil || m.priority != first.priority || m.Targets.All() != first.Targets.All() {
		return false
	}
	ratio := m.duration.Seconds() / first.duration.Seconds()
	if ratio > slowestMate || (ratio < quickestMate && !slices.ContainsFunc(batch, m.conflicts)) {
		return false
	}
	backlog := min(float64(len(q.changes))/float64(q.in.Workers)/deepBacklog, 1)
	return chance(append(slices.Clip(batch), m)) >= safeBatch+(boldBatch-safeBatch)*backlog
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
