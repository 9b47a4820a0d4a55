package policy

import "time"

// These were set by simulating many generated traces of each kind, and one set
// serves them all. None bears on whether a landing is safe.

// Risk.
const (
	// defaultScore stands in for a change that has none.
	defaultScore = 0.9
	// leastRisk keeps a scorer's certainty open to correction by results.
	leastRisk = 0.001
	// clashRisk is what remains after a pass: the change may break with another.
	clashRisk = 0.01
	// evictionRisk is the risk above which a change gives up its place in line.
	// Where all share one lane, a bad change spoils no other, so more is borne.
	evictionRisk, oneLaneEvictionRisk = 0.35, 0.7
	// followerDelay is the part of a build that a bad change in the line costs
	// each change that follows it. No more than mostFollowers count, and their
	// other lanes multiply the harm by no more than mostSpread squared.
	followerDelay, mostFollowers, mostSpread = 0.3, 40, 3
	// crowdedDelay replaces followerDelay in one lane that has more changes than
	// workers, since a build that must start again then also waits its turn.
	crowdedDelay = 0.7
)

// Order.
const (
	// headStart is how much earlier each level of priority makes a change due. As
	// it is finite, no stream of urgent changes starves the rest. FIFO is the
	// exception: it promises strict order by priority, so it ignores due times.
	headStart = 24 * time.Hour
	// patience is how many build times a change may wait before nobody overtakes
	// it any more.
	patience = 24
	// overtakingMargin is how many times its estimated cost overtaking must gain.
	overtakingMargin = 2
	// wastePrice is how many seconds of wait a second of discarded work is worth.
	wastePrice = 0.3
	// laneSlack is how many build times one lane may be made to wait for another.
	laneSlack = 0.3
)

// Speculation.
const (
	// likely is the chance of its assumptions that a build in the line needs, and
	// longShot is what it needs if the worker would otherwise be idle.
	likely, longShot = 0.6, 0.05
	// telling is the chance of its assumptions that a moot build needs to go on as
	// a probe.
	telling = 0.4
	// shaky is the chance of its assumptions below which a build is hedged with a
	// probe, unless more than the fresh part of it has run.
	shaky, fresh = 0.7, 0.3
	// These shares of the workers are kept from long shots and from hedges, for
	// the changes that are yet to come.
	longShotReserve, hedgeReserve = 0.1, 0.2
)

// Batches.
const (
	// A batch grows while its chance of passing is at least safeBatch. That falls
	// to boldBatch, near the even chance at which a result tells most, as the
	// backlog rises to deepBacklog changes a worker.
	safeBatch, boldBatch, deepBacklog = 0.7, 0.45, 10
	// soonFree is the share of the workers that will be free soon enough to count.
	soonFree = 0.1
	// A batch takes as long as its slowest member. A change joins only if its
	// duration is within these multiples of the first's. One that conflicts would
	// wait for the batch anyway, so it may be any quicker.
	quickestMate, slowestMate = 0.6, 1.3
	// mateWindow is how far down the queue a batch looks for members.
	mateWindow = 128
)
