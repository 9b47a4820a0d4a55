package policy

import "time"

// These were set by simulating generated traces of each kind and the histories of real
// projects, and one set serves them all. None bears on whether a landing is safe.

// Risk.
const (
	// minRisk keeps a risk away from 0 and 1, so that results can correct a scorer that
	// was certain.
	minRisk = 0.001
	// riskAfterPass is the risk of a change that has passed. It may still break together
	// with another.
	riskAfterPass = 0.01
	// evictionRisk is the risk above which a change loses its place in the sequence. The
	// limit is higher with one lane, where a bad change cannot delay other lanes.
	evictionRisk, oneLaneEvictionRisk = 0.35, 0.6
	// followerDelay is the fraction of a build time that a bad change in the sequence costs
	// each change behind it. At most maxFollowers of those count. The cost is multiplied
	// by the square of their mean number of targets, up to maxSpread.
	followerDelay, maxFollowers, maxSpread = 0.3, 40, 3
	// crowdedDelay replaces followerDelay in one lane that has more changes than
	// workers, since a build that must start again then also waits its turn.
	crowdedDelay = 0.5
	// earlyRetryRisk is the risk up to which a change that awaits a control is retried meanwhile.
	earlyRetryRisk = 0.95
)

// Which change goes first.
const (
	// headStart is how much earlier each level of priority makes a change due. It is
	// finite, so a stream of urgent changes cannot starve the rest. FIFO ignores due
	// times, because it promises strict order by priority.
	headStart = 24 * time.Hour
	// overdueAfter is how many build times a change may wait before nobody overtakes
	// it any more.
	overdueAfter = 24
	// rankWindow is how far down the queue a scarce worker looks for a likelier change.
	rankWindow = 256
	// overtakingMargin is how many times greater than its estimated cost the gain must
	// be for an isolated build to land ahead of the sequence.
	overtakingMargin = 2
	// wastePrice is how many seconds of wait a second of discarded work is worth.
	wastePrice = 0.3
	// laneSlack is how many build times one lane may be made to wait for another.
	laneSlack = 0.3
)

// Speculation.
const (
	// A build starts in the sequence if the chance that its base is good is at least
	// minChance, or minIdleChance if the worker would otherwise be idle.
	minChance, minIdleChance = 0.6, 0.05
	// A moot build goes on as an isolated build only if the chance that its base is good is
	// above minMootChance.
	minMootChance = 0.4
	// A build is hedged if the chance that its base is good is below hedgeBelowChance,
	// and it has run for less than the fraction hedgeWithin of its expected time.
	hedgeBelowChance, hedgeWithin = 0.62, 0.5
	// These fractions of the workers are kept free for changes that have yet to arrive:
	// idleReserve from builds below minChance, and hedgeReserve from hedges.
	idleReserve, hedgeReserve = 0.1, 0.2
)

// Batches.
const (
	// A batch grows while its chance of passing is at least minBatchChance. As the
	// backlog rises to deepBacklog changes for each worker, that limit falls to
	// minBatchChanceInBacklog. A result tells most when its chance is near a half.
	minBatchChance, minBatchChanceInBacklog, deepBacklog = 0.7, 0.45, 10
	// soonFree is the share of the workers that will be free soon enough to count.
	soonFree = 0.1
	// A batch takes as long as its slowest member, so a change joins only if its
	// duration is within these multiples of the first member's. The lower limit does not
	// apply to a change that conflicts with the batch, and would wait for it anyway.
	minDurationRatio, maxDurationRatio = 0.6, 1.3
	// batchWindow is how far down the queue a batch looks for members.
	batchWindow = 128
)
