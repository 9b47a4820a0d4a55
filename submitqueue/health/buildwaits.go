package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A WaitingBuild is a build that waits for a machine, so that its timeout is not running.
type WaitingBuild struct {
	ID entity.BuildID
	entity.BuildWait
	// Stovepipe is set for a build of stovepipe's.
	Stovepipe bool
	Timeout   time.Duration
}

// longBuildWait is the wait that raises a warning, unless the build's timeout is shorter.
const longBuildWait = 30 * time.Minute

func (f fleet) buildWaits() finding {
	var found []finding
	longestFirst := func(a, b WaitingBuild) int { return a.Since.Compare(b.Since) }
	for _, b := range slices.SortedFunc(slices.Values(f.waitingBuilds), longestFirst) {
		name, service := "build", "orchestrator"
		if b.Stovepipe {
			name, service = "stovepipe's build", "stovepipe"
		}
		long, waited := min(b.Timeout, longBuildWait), f.now.Sub(b.Since)
		wait := finding{verdict: limits{long, 4 * long}.judge(waited), reason: fmt.Sprintf(
			"%s %d of %s has waited %s for %s", name, b.ID.Number, b.ID.Queue, formatDuration(waited), oneLine(b.For))}
		// While its service is down, nobody notices that the build starts.
		if absence := f.absence(service); absence.reason != "" && absence.verdict != ok {
			wait.follows = cmp.Or(absence.follows, checkServices)
		}
		found = append(found, wait)
	}
	return worst(found, count(len(f.waitingBuilds), "build")+" waiting for a machine")
}
