// Package configcheck decides whose config is in force for a queue, when a process
// has another than the one that the stored state was made under.
//
// A process that started after the stored config came into force replaces it. One
// that started before leaves the queue's messages to the processes that agree with
// the stored config. If none of them handles a message for [Patience], it replaces
// the config after all. So a rolling restart changes the config once, and a change
// that is rolled back by stopping the new process strands nothing.
package configcheck

import (
	"cmp"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// Patience is how long a process waits for another that has the config in force.
const Patience = 30 * time.Second

// ErrWait hands a message back, for a process whose config is in force.
var ErrWait = consumer.Hold(250 * time.Millisecond)

// Own is one process's config of a queue.
type Own struct {
	storage.Config
	// Started is when the process took this config up, on its own clock.
	Started time.Time
	// partial is set if Settings may be equal for configs that differ.
	partial bool
}

// New returns the config of a process that builds with this runner and analyzer.
func New(queue string, runner buildrunner.BuildRunner, analyzer conflict.Analyzer, started time.Time) Own {
	builds, analyzes := extension.FingerprintOf(runner), extension.FingerprintOf(analyzer)
	return Own{
		Config:  storage.Config{Settings: entity.DigestOf(queue, string(builds), string(analyzes))},
		Started: started, partial: builds == "" || analyzes == "",
	}
}

// InForce reports whether the process may go on without calling [Own.Judge].
func (o Own) InForce(stored storage.Config) bool {
	return o.matches(stored) && !o.partial && stored.DisputedAt.IsZero()
}

func (o Own) matches(stored storage.Config) bool { return o.Settings == stored.Settings }

// A Verdict is what a process is to do about the stored config.
type Verdict int

// The verdicts.
const (
	// Proceed means that the stored config is the process's own.
	Proceed Verdict = iota
	// Replace means that the process must store its own, and void what the old one showed.
	Replace
	// Wait means that the process must do nothing for the queue.
	Wait
)

// Judge compares the process's config with the stored one, in which it notes any
// dispute. Call it under the queue's lock, with the time on the database's clock.
func (o Own) Judge(stored *storage.Config, now time.Time) Verdict {
	// Each duration is measured on one clock, so the two clocks need not agree.
	startedLater := stored.Settings == "" || time.Since(o.Started) < now.Sub(stored.Since).Abs()
	switch {
	case o.matches(*stored) && (!o.partial || !startedLater):
		stored.DisputedAt = time.Time{}
		return Proceed
	case startedLater:
		return Replace
	}
	if stored.DisputedAt = cmp.Or(stored.DisputedAt, now); now.Sub(stored.DisputedAt).Abs() >= Patience {
		return Replace
	}
	return Wait
}
