package learned

import (
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// medianOf is enough for a median that one cold cache does not move.
const medianOf = 5

// estimate returns the median duration of the latest passing builds whose targets
// are most like these, or 0 if none has passed. Builds come newest first.
func estimate(builds []entity.Build, targets planner.Targets) time.Duration {
	var (
		best      float64
		durations []time.Duration
	)
	for _, b := range builds {
		if b.Status != entity.BuildPassed || b.Reused() {
			continue
		}
		like := likeness(b.Targets, targets)
		if like > best {
			best, durations = like, nil
		}
		if like == best && len(durations) < medianOf {
			durations = append(durations, b.EndedAt.Sub(b.StartedAt))
		}
	}
	if len(durations) == 0 {
		return 0
	}
	slices.Sort(durations)
	return durations[len(durations)/2]
}

// likeness is the share of the two sets' targets that is in both.
func likeness(a, b planner.Targets) float64 {
	shared := 0
	for _, t := range a {
		if _, found := slices.BinarySearch(b, t); found {
			shared++
		}
	}
	return float64(shared) / float64(len(a)+len(b)-shared)
}
