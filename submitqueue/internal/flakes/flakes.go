// Package flakes learns from a service's builds which tests are flaky, what they have cost, and
// whether a quarantined test has become steady.
//
// A test is flaky if it has failed and passed on the same content: in two builds of one tree,
// or in one build that ran it again.
package flakes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// A Store is that of the orchestrator, or of stovepipe.
type Store interface {
	storage.TestRecords
	LatestBuilds(ctx context.Context, queue string, limit int) ([]entity.Build, error)
}

// lookBack is how many recent builds are searched for failures of the content that has passed.
const lookBack = 256

// Quarantined returns the names of a queue's quarantined tests.
func Quarantined(ctx context.Context, store storage.Quarantines, queue string) (names []entity.TestName, _ error) {
	quarantines, err := store.Quarantined(ctx, queue)
	for _, q := range quarantines {
		names = append(names, q.Test)
	}
	return names, err
}

// Learn updates the records of tests from a build that has just ended, and that is not stored yet.
// Call it once, in the transaction that stores the build. It drops the tests of a build
// that passed, so that what is stored does not grow with each pass.
func Learn(ctx context.Context, store Store, quarantines storage.Quarantines, b *entity.Build) error {
	tests := b.Tests
	if tests == nil {
		return nil
	}
	var earlier []entity.Build
	if b.Status == entity.BuildPassed {
		recent, err := store.LatestBuilds(ctx, b.ID.Queue, lookBack)
		if err != nil {
			return err
		}
		b.Tests, earlier = nil, failuresBefore(*b, recent)
	}
	if len(earlier)+len(tests.Failed)+len(tests.QuarantinedPassed) == 0 {
		return nil
	}
	stored, storedErr := store.TestRecords(ctx, b.ID.Queue)
	quarantined, quarantinedErr := quarantines.Quarantined(ctx, b.ID.Queue)
	if err := cmp.Or(storedErr, quarantinedErr); err != nil {
		return err
	}
	u := update{stored: byName(stored), changed: map[entity.TestName]entity.TestRecord{}, now: b.EndedAt}
	u.chargeFailures(earlier, *b, tests)
	for _, test := range tests.Failed {
		if test.PassedOnRerun {
			u.countFlake(test, 0, 0)
		}
	}
	for _, q := range quarantined {
		if passed, ran := tests.QuarantinedPassed[q.Test]; ran {
			u.extendStreak(q, passed)
		}
	}
	if len(u.changed) == 0 {
		return nil
	}
	return store.SaveTestRecords(ctx, b.ID.Queue, slices.Collect(maps.Values(u.changed)))
}

// failuresBefore returns the failed builds of what has now passed, from the first to end to the
// last. It leaves out those that an earlier pass has already shown to be flakes.
func failuresBefore(pass entity.Build, recent []entity.Build) (failures []entity.Build) {
	var lastPass time.Time
	for _, b := range recent {
		if b.Status == entity.BuildPassed && !b.Reused() && repeats(pass, b) && b.EndedAt.After(lastPass) {
			lastPass = b.EndedAt
		}
	}
	for _, b := range recent {
		if b.Status == entity.BuildFailed && b.Tests != nil && repeats(pass, b) && b.EndedAt.After(lastPass) {
			failures = append(failures, b)
		}
	}
	slices.SortFunc(failures, func(a, b entity.Build) int { return a.EndedAt.Compare(b.EndedAt) })
	return failures
}

// repeats reports whether a build ran all that an earlier one did, on the same content.
func repeats(b, earlier entity.Build) bool {
	sameContent := b.Tree != "" && b.Tree == earlier.Tree
	if len(b.Requests)+len(earlier.Requests) == 0 { // a build of trunk alone has no Tree
		sameContent = b.Trunk == earlier.Trunk
	}
	return sameContent && b.Settings == earlier.Settings && (b.Targets.All() || slices.Equal(b.Targets, earlier.Targets))
}

// An update collects the changes that one build makes to the records.
type update struct {
	stored, changed map[entity.TestName]entity.TestRecord
	now             time.Time
}

func (u update) edit(name entity.TestName, change func(*entity.TestRecord)) {
	record := u.stored[name]
	record.Test, record.UpdatedAt = name, u.now
	change(&record)
	u.stored[name], u.changed[name] = record, record
}

// chargeFailures counts a flake for each test that made one of the builds fail. A build cost its
// own time, and kept the requests that have now passed waiting until the next one ended.
func (u update) chargeFailures(failures []entity.Build, pass entity.Build, passTests *entity.TestResults) {
	for i, b := range failures {
		next := pass
		if i+1 < len(failures) {
			next = failures[i+1]
		}
		ciTime, waiting := b.EndedAt.Sub(b.StartedAt), next.EndedAt.Sub(b.EndedAt)*time.Duration(len(pass.Requests))
		// A build may have passed in spite of a test, as when sq test excused it.
		causes := slices.DeleteFunc(slices.Clone(b.Tests.Failed), func(test entity.FailedTest) bool {
			return test.PassedOnRerun || b.Tests.Blocking > 0 && !test.Blocking() || failedIn(passTests, test.Name)
		})
		shares := time.Duration(max(len(causes), b.Tests.Blocking))
		for _, test := range causes {
			u.countFlake(test, ciTime/shares, waiting/shares)
		}
	}
}

func failedIn(tests *entity.TestResults, name entity.TestName) bool {
	passed, ran := tests.QuarantinedPassed[name]
	return ran && !passed || slices.ContainsFunc(tests.Failed, func(test entity.FailedTest) bool { return test.Name == name && !test.PassedOnRerun })
}

func (u update) countFlake(test entity.FailedTest, ciTime, waiting time.Duration) {
	u.edit(test.Name, func(r *entity.TestRecord) {
		r.Flakes, r.CITime, r.Waiting = r.Flakes+1, r.CITime+ciTime, r.Waiting+waiting
		r.LastFlake, r.Message = u.now, test.Message
	})
}

func (u update) extendStreak(q entity.Quarantine, passed bool) {
	u.edit(q.Test, func(r *entity.TestRecord) {
		if !passed || !r.QuarantinedAt.Equal(q.Since) {
			r.Streak, r.QuarantinedAt = 0, q.Since
		}
		if passed {
			r.Streak++
		}
	})
}

// NeverFlaky returns, by name, the tests that made a build fail and that have no record of
// being flaky or in quarantine.
func NeverFlaky(ctx context.Context, store storage.TestRecords, b entity.Build) (names []entity.TestName, _ error) {
	if b.Tests == nil || b.Tests.Blocking == 0 {
		return nil, nil
	}
	records, err := store.TestRecords(ctx, b.ID.Queue)
	known := byName(records)
	for _, test := range b.Tests.Failed {
		if _, suspect := known[test.Name]; test.Blocking() && !suspect {
			names = append(names, test.Name)
		}
	}
	slices.Sort(names)
	return names, err
}

func byName(records []entity.TestRecord) map[entity.TestName]entity.TestRecord {
	index := make(map[entity.TestName]entity.TestRecord, len(records))
	for _, record := range records {
		index[record.Test] = record
	}
	return index
}
