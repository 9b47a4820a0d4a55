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
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// Patience is how long a process waits for another that has the config in force.
const Patience = 30 * time.Second

// HandBack is the result that leaves a message to a process whose config is in force.
//
// The message queue gives a message that was held for less than two seconds back to the
// same process. After a longer hold it goes to whichever process polls first, and the
// random part keeps that from being the same one every time.
func HandBack() error { return consumer.Hold(2*time.Second + rand.N(time.Second/4)) }

// NoBuild is the settings digest of a queue that is not configured to land changes.
const NoBuild entity.Digest = "none"

// RolloutLimit is how long a request waits for a service to be given its queue. The
// gateway may get a new config first, but it may also be the last to lose an old queue.
const RolloutLimit = 24 * time.Hour

// UnknownQueue is the result that makes a message wait, without using an attempt, until
// a process of the service has the queue.
func UnknownQueue(service, queue string) error {
	return errs.Outage(fmt.Errorf("the config of the %s has no queue %q that lands changes; reload or restart it with the gateway's config", service, queue))
}

// TakenUp returns when a process took up its config of a queue: at its start, or when it
// last changed the queue. changedAt may be nil.
func TakenUp(queue string, started time.Time, changedAt func(queue string) time.Time) time.Time {
	if changedAt == nil {
		return started
	}
	return slices.MaxFunc([]time.Time{started, changedAt(queue)}, time.Time.Compare)
}

// Own is one process's config of a queue.
type Own struct {
	storage.Config
	// Started is when the process took this config up, on its own clock.
	Started time.Time
	// partial is set if the runner or the analyzer has no fingerprint, so that two configs
	// that differ may have equal Settings.
	partial bool
	locator queueconfig.Locator
}

// New returns the config of a process that builds with this runner and analyzer.
func New(queue string, locator queueconfig.Locator, runner buildrunner.BuildRunner, analyzer conflict.Analyzer, started time.Time) Own {
	builds, analyzes := buildrunner.CapabilitiesOf(runner).Fingerprint, extension.FingerprintOf(analyzer)
	o := Own{Started: started, partial: builds == "" || analyzes == "", locator: locator}
	o.Settings = entity.DigestOf(queue, string(builds), string(analyzes))
	o.Destination, o.FollowsDefault = locator.Destination()
	return o
}

// WithoutSettings returns the config with unknown settings, as version 1 stored them.
func (o Own) WithoutSettings() Own {
	o.Settings, o.partial = "", false
	return o
}

// FindDefault asks the remote for its default branch, if the queue follows that.
func (o *Own) FindDefault(ctx context.Context) error {
	if !o.FollowsDefault {
		return nil
	}
	err := o.locator.FindDefault(ctx, time.Now())
	o.Destination, _ = o.locator.Destination()
	return err
}

// DefaultMoved reports whether the process and the store have seen different default
// branches. Either may be out of date, so call [Own.FindDefault] before [Own.Judge].
func (o Own) DefaultMoved(stored storage.Config) bool {
	return o.FollowsDefault && stored.FollowsDefault &&
		o.Destination.Repository == stored.Destination.Repository && o.Destination.Contradicts(stored.Destination)
}

// InForce reports whether the process may go on without calling [Own.Judge].
func (o Own) InForce(stored storage.Config) bool {
	return o.matches(stored) && !o.partial && stored.DisputedAt.IsZero() &&
		o.FollowsDefault == stored.FollowsDefault && stored.Destination.Or(o.Destination) == stored.Destination
}

// SameSettings reports whether the process is known to build as the stored config does.
func (o Own) SameSettings(stored storage.Config) bool {
	return o.Settings == stored.Settings && !o.partial
}

func (o Own) matches(stored storage.Config) bool {
	return o.Settings == stored.Settings && !o.Destination.Contradicts(stored.Destination)
}

// Replacing returns what to store in place of a config, after the verdict [Replace].
func (o Own) Replacing(stored storage.Config, now time.Time) storage.Config {
	return storage.Config{Settings: o.Settings, Destination: o.Destination.Or(stored.Destination), FollowsDefault: o.FollowsDefault, Since: now}
}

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

// Judge compares the process's config with the stored one. It records in stored since when
// the two have differed, or fills in the parts of the destination that stored lacks.
// Call it under the queue's lock, with the time on the database's clock.
func (o Own) Judge(stored *storage.Config, now time.Time) Verdict {
	// Each duration is measured on one clock, so the two clocks need not agree.
	startedLater := time.Since(o.Started) < now.Sub(stored.Since).Abs()
	switch {
	case o.matches(*stored) && (!o.partial || !startedLater):
		stored.Destination, stored.FollowsDefault, stored.DisputedAt = stored.Destination.Or(o.Destination), o.FollowsDefault, time.Time{}
		return Proceed
	case startedLater, o.Settings == stored.Settings && o.DefaultMoved(*stored):
		return Replace
	}
	if stored.DisputedAt = cmp.Or(stored.DisputedAt, now); now.Sub(stored.DisputedAt).Abs() >= Patience {
		return Replace
	}
	return Wait
}
