package entity

import "time"

// A BuildWait says that a live build is not running, because it waits for a machine.
type BuildWait struct {
	// For names what it waits for, such as "an agent on Buildkite".
	For   string    `json:"for"`
	Since time.Time `json:"since"`
}

// BuildWaits has the live builds of one queue that are waiting, by number.
type BuildWaits map[int64]BuildWait

// Set notes that b waits for something from now on, or, if what is empty, that it runs. When
// a wait ends, b.StartedAt moves later by the length of the wait.
func (waits *BuildWaits) Set(b *Build, what string, now time.Time) {
	wait, waiting := (*waits)[b.ID.Number]
	switch {
	case what == "" && waiting:
		b.StartedAt = b.StartedAt.Add(now.Sub(wait.Since))
		delete(*waits, b.ID.Number)
	case what == "":
	case waiting:
		(*waits)[b.ID.Number] = BuildWait{what, wait.Since}
	case *waits == nil:
		*waits = BuildWaits{b.ID.Number: {what, now}}
	default:
		(*waits)[b.ID.Number] = BuildWait{what, now}
	}
}
