// Package flakes learns from a service's builds which tests are flaky, what they have cost, and
// whether a quarantined test has become steady.
//
// A test is certainly flaky if it has failed and passed on the same content: in two builds of one
// tree, or in one build that ran it again. A busy queue seldom builds a tree twice, because it
// splits a failed batch while trunk moves on. So a failure also counts if all of its requests then
// pass together, on other content. Something else may have mended the test in between, so it
// takes several such failures, with passes between them, to call the test flaky.
package flakes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// A Store is that of the orchestrator, or of stovepipe.
type Store interface {
	storage.TestRecords
	LatestBuilds(ctx context.Context, queue string, limit int) ([]entity.Build, error)
	SaveBuild(ctx context.Context, b entity.Build) error
}

// A Learner keeps one service's records of tests.
type Learner struct {
	Store       Store
	Quarantines storage.Quarantines
	// Request is needed only for builds that have requests.
	Request func(context.Context, entity.RequestID) (storage.Request, error)
}

// lookBack is how many recent builds a build is compared with.
const lookBack = 256

// Learn updates the records from a build that has just ended, and that is not stored yet.
// Call it once, in the transaction that stores the build. It drops the tests of a build
// that passed, so that what is stored does not grow with each pass.
func (l Learner) Learn(ctx context.Context, b *entity.Build) error {
	if b.Tests == nil {
		return nil
	}
	recent, recentErr := l.Store.LatestBuilds(ctx, b.ID.Queue, lookBack)
	stored, storedErr := l.Store.TestRecords(ctx, b.ID.Queue)
	quarantined, quarantinedErr := l.Quarantines.Quarantined(ctx, b.ID.Queue)
	if err := cmp.Or(recentErr, storedErr, quarantinedErr); err != nil {
		return err
	}
	// The runner's results stay as they are, in case the transaction is repeated.
	tests := *b.Tests
	tests.Failed, b.Tests = slices.Clone(tests.Failed), &tests

	u := newUpdate(*b, recent, stored)
	if err := l.compare(ctx, u); err != nil {
		return err
	}
	u.countReruns()
	u.noteHarmlessFailures()
	u.extendStreaks(quarantined)
	if b.Status == entity.BuildPassed {
		b.Tests = nil
	}
	if len(u.changed) == 0 {
		return nil
	}
	return l.Store.SaveTestRecords(ctx, b.ID.Queue, slices.Collect(maps.Values(u.changed)))
}

// compare looks for flakes in the earlier failures, from the last to end to the first.
func (l Learner) compare(ctx context.Context, u *update) error {
	failures := slices.DeleteFunc(slices.Clone(u.recent), func(b entity.Build) bool {
		return b.Status != entity.BuildFailed || b.Tests == nil || !covers(u.build, b)
	})
	slices.SortFunc(failures, func(a, b entity.Build) int { return b.EndedAt.Compare(a.EndedAt) })
	for _, failure := range failures {
		certain := sameContent(u.build, failure)
		if certain && u.build.Status == entity.BuildFailed {
			u.charge(u.build, failure, true, 0)
		}
		if !certain {
			if cleared, err := l.clears(ctx, u.build, failure); err != nil {
				return err
			} else if !cleared {
				continue
			}
		}
		if u.charge(failure, u.build, certain, u.waitSince(failure)) {
			if err := l.Store.SaveBuild(ctx, failure); err != nil {
				return err
			}
		}
	}
	return nil
}

// clears reports whether a build passed with all the requests of a failed one, either in it or on its trunk.
func (l Learner) clears(ctx context.Context, b, failure entity.Build) (bool, error) {
	others := slices.DeleteFunc(slices.Clone(failure.Requests), func(n int64) bool { return slices.Contains(b.Requests, n) })
	if b.Status != entity.BuildPassed || len(others) == len(failure.Requests) {
		return false, nil
	}
	for _, number := range others {
		r, err := l.Request(ctx, entity.RequestID{Queue: b.ID.Queue, Number: number})
		if errors.Is(err, entity.ErrNotFound) {
			return false, nil // it has been pruned
		}
		if err != nil || r.Status != entity.Landed || r.UpdatedAt.After(b.StartedAt) {
			return false, err
		}
	}
	return true, nil
}

// covers reports whether a build ran all that another did.
func covers(b, other entity.Build) bool {
	return b.Settings == other.Settings && (b.Targets.All() || slices.Equal(b.Targets, other.Targets))
}

func sameContent(a, b entity.Build) bool {
	if len(a.Requests)+len(b.Requests) == 0 { // a build of trunk alone has no Tree
		return a.Trunk == b.Trunk
	}
	return a.Tree != "" && a.Tree == b.Tree
}

// Quarantined returns the names of a queue's quarantined tests.
func Quarantined(ctx context.Context, store storage.Quarantines, queue string) (names []entity.TestName, _ error) {
	quarantines, err := store.Quarantined(ctx, queue)
	for _, q := range quarantines {
		names = append(names, q.Test)
	}
	return names, err
}

// NeverFlaky returns, by name, the tests that made a build fail and that have never been
// quarantined, suspected of flaking, or listed as failed by a build that passed.
func NeverFlaky(ctx context.Context, store storage.TestRecords, b entity.Build) (names []entity.TestName, _ error) {
	if b.Tests == nil || b.Tests.Blocking == 0 {
		return nil, nil
	}
	records, err := store.TestRecords(ctx, b.ID.Queue)
	for _, test := range b.Tests.Failed {
		if test.Blocking() && !slices.ContainsFunc(records, func(r entity.TestRecord) bool { return r.Test == test.Name }) {
			names = append(names, test.Name)
		}
	}
	slices.Sort(names)
	return names, err
}
