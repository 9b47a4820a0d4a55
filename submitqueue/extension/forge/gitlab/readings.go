package gitlab

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// GitLab lists label events, pushes and approvals only for one merge request at a time. To read
// them all at every poll would pass its rate limit, so they are kept until they may have changed.
//
// The time of a merge request's last update is a poor sign of that. For a minute after it has
// moved, a new label, comment or push does not move it again.
const touchInterval = time.Minute

// A revision is what a list shows of a merge request. If that differs, its events do.
type revision struct {
	updatedAt int64
	head      entity.SHA
	base      string
	labelled  bool
	// settled is set once the minute is over, which forces one more reading. From then on,
	// any event moves updatedAt.
	settled bool
	// order is the newest order, for a reading that depends on it.
	order string
}

func (f *Forge) revisionOf(s summary) revision {
	// Both times may have been cut to the second.
	settled := s.listedAt.Sub(s.UpdatedAt) > touchInterval+time.Second
	return revision{updatedAt: s.UpdatedAt.Unix(), head: s.DiffHeadSHA, base: s.TargetBranch, labelled: f.isAmong(s.Labels.Nodes), settled: settled}
}

// A reading is something that was read of a merge request, after a list showed it at a revision.
type reading[T any] struct {
	at    revision
	value T
}

func newReadings[T any]() *lru.Cache[int64, reading[T]] {
	cache, _ := lru.New[int64, reading[T]](4096) // Only a size below one is an error.
	return cache
}

// recall returns what was read of a merge request at that revision, or else calls read.
func recall[T any](readings *lru.Cache[int64, reading[T]], number int64, at revision, read func() (T, error)) (T, error) {
	if kept, found := readings.Get(number); found && kept.at == at {
		return kept.value, nil
	}
	value, err := read()
	if err == nil {
		readings.Add(number, reading[T]{at, value})
	}
	return value, err
}
