package storage

import (
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Query selects up to Limit requests. Its other fields may be left out.
type Query struct {
	// Submitter and Change are parts of those names, in any letter case.
	Submitter, Change string
	// Statuses are those that a request may have.
	Statuses []entity.Status
	// Before is a number that theirs are below.
	Before int64
	Limit  int
}

// Matches reports whether q selects r, if the limit allows.
func (q Query) Matches(r entity.Request) bool {
	has := func(name, part string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(part)) }
	return has(r.Submitter, q.Submitter) &&
		(q.Change == "" || slices.ContainsFunc(r.Changes, func(c entity.Change) bool { return has(c.Name, q.Change) })) &&
		(len(q.Statuses) == 0 || slices.Contains(q.Statuses, r.Status)) &&
		(q.Before == 0 || r.ID.Number < q.Before)
}

// Periods are from 1 to 100 spans of time, each beginning where the last one ends.
type Periods struct {
	From  time.Time
	Each  time.Duration
	Count int
}

// Start returns the first moment of period i, counted from 0.
func (p Periods) Start(i int) time.Time { return p.From.Add(time.Duration(i) * p.Each) }

// Landings sums up landed requests.
type Landings struct {
	Count int
	// Wait is the sum of their times from being accepted to landing.
	Wait time.Duration
}

// BuildCount sums up builds that have ended.
type BuildCount struct {
	// Ran leaves out those that an earlier pass made needless, and those that could
	// not be made. Flaky counts some of the rest.
	Ran, Flaky int
}
