package flakes

import (
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// An update collects the changes that one build makes to the records.
type update struct {
	build           entity.Build
	recent          []entity.Build
	stored, changed map[entity.TestName]entity.TestRecord
	// waitedUntil has, for each of the build's requests, the end of the wait that is not yet charged.
	waitedUntil map[int64]time.Time
}

func newUpdate(b entity.Build, recent []entity.Build, records []entity.TestRecord) *update {
	u := &update{
		build: b, recent: recent, waitedUntil: map[int64]time.Time{},
		stored: map[entity.TestName]entity.TestRecord{}, changed: map[entity.TestName]entity.TestRecord{},
	}
	for _, record := range records {
		u.stored[record.Test] = record
	}
	for _, request := range b.Requests {
		u.waitedUntil[request] = b.EndedAt
	}
	return u
}

func (u *update) edit(name entity.TestName, change func(*entity.TestRecord)) {
	record := u.stored[name]
	record.Test, record.UpdatedAt = name, u.build.EndedAt
	change(&record)
	u.stored[name], u.changed[name] = record, record
}

// waitSince returns how long the build's requests have waited since a failure that they were in,
// or until their next one. It must be given the later failures first.
func (u *update) waitSince(failure entity.Build) (waiting time.Duration) {
	for _, request := range failure.Requests {
		if until, ok := u.waitedUntil[request]; ok {
			waiting, u.waitedUntil[request] = waiting+until.Sub(failure.EndedAt), failure.EndedAt
		}
	}
	return waiting
}

// charge counts a flake for each test that made one build fail and that passed in another.
// It marks those tests in the failed build, so that none is counted twice, and reports whether there were any.
func (u *update) charge(failure, other entity.Build, certain bool, waiting time.Duration) bool {
	// A failed build may have stopped early, and then a test that it does not list may not have run.
	if o := other.Tests; other.Status == entity.BuildFailed && (o.Problem != "" || o.Ran < failure.Tests.Ran || len(o.Failed) == entity.MaxFailedTests) {
		return false
	}
	var flaked []*entity.FailedTest
	causes, ciTime := 0, failure.EndedAt.Sub(failure.StartedAt)
	for i := range failure.Tests.Failed {
		test := &failure.Tests.Failed[i]
		if test.PassedOnRerun || test.Quarantined && failure.Tests.Blocking > 0 {
			continue
		}
		if causes++; failedIn(other.Tests, test.Name) {
			ciTime, waiting = 0, 0 // the build would have failed anyway
		} else if !test.Counted {
			flaked = append(flaked, test)
		}
	}
	shares := time.Duration(max(causes, failure.Tests.Blocking))
	for _, test := range flaked {
		test.Counted = true
		u.edit(test.Name, func(r *entity.TestRecord) {
			r.CITime, r.Waiting = r.CITime+ciTime/shares, r.Waiting+waiting/shares
			u.countFlake(r, failure, test.Message, certain)
		})
	}
	return len(flaked) > 0
}

// failedIn reports whether a test failed in a build, which may have passed in spite of it.
func failedIn(tests *entity.TestResults, name entity.TestName) bool {
	passed, ran := tests.QuarantinedPassed[name]
	return ran && !passed || slices.ContainsFunc(tests.Failed, func(test entity.FailedTest) bool { return test.Name == name && !test.PassedOnRerun })
}

func (u *update) countFlake(r *entity.TestRecord, failure entity.Build, message string, certain bool) {
	passedBetween := func(b entity.Build) bool {
		return b.Status == entity.BuildPassed && b.SameAs == 0 && covers(b, failure) && !b.StartedAt.Before(r.LastFlake) && !b.EndedAt.After(failure.StartedAt)
	}
	if r.Flakes == 0 || slices.ContainsFunc(u.recent, passedBetween) {
		r.Occasions++
	}
	r.Flakes, r.Certain = r.Flakes+1, r.Certain || certain
	if failure.EndedAt.After(r.LastFlake) {
		r.LastFlake, r.Message = failure.EndedAt, message
	}
}

// countReruns counts a flake for each test that the build ran again, and that then passed.
func (u *update) countReruns() {
	for _, test := range u.build.Tests.Failed {
		if test.PassedOnRerun {
			u.edit(test.Name, func(r *entity.TestRecord) { u.countFlake(r, u.build, test.Message, true) })
		}
	}
}

// noteHarmlessFailures keeps a record of each test that a passing build lists as failed, so that
// [NeverFlaky] does not take its failure as a sign of a bad change. It may be from a job that is
// allowed to fail, or from a committed report that an outside CI uploads every time.
func (u *update) noteHarmlessFailures() {
	for _, test := range u.build.Tests.Failed {
		if u.build.Status == entity.BuildPassed && test.Blocking() {
			u.edit(test.Name, func(*entity.TestRecord) {})
		}
	}
}

// extendStreaks counts the build towards the streak of each quarantined test that ran.
func (u *update) extendStreaks(quarantined []entity.Quarantine) {
	for _, q := range quarantined {
		passed, ran := u.build.Tests.QuarantinedPassed[q.Test]
		if !ran {
			continue
		}
		u.edit(q.Test, func(r *entity.TestRecord) {
			if !passed || !r.QuarantinedAt.Equal(q.Since) {
				r.Streak, r.QuarantinedAt = 0, q.Since
			}
			if passed {
				r.Streak++
			}
		})
	}
}
