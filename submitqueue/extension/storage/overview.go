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
	// Person is part of the name or address of the submitter or of a commit's author, in any letter case.
	Person string
	// Whose is the whole of the submitter, or of an author's name or address, in any letter case.
	Whose string
	// Named is the whole name of one of the changes, or of its branch.
	Named string
	// Statuses are those that a request may have.
	Statuses []entity.Status
	// Their numbers are above After and below Before.
	After, Before int64
	// OldestFirst reverses the usual order.
	OldestFirst bool
	Limit       int
}

// Matches reports whether q selects r, if the limit allows.
func (q Query) Matches(r entity.Request) bool {
	has := func(name, part string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(part)) }
	return has(r.Submitter, q.Submitter) &&
		(q.Change == "" || slices.ContainsFunc(r.Changes, func(c entity.Change) bool { return has(c.Name, q.Change) || has(c.Branch, q.Change) })) &&
		(q.Named == "" || slices.ContainsFunc(r.Changes, func(c entity.Change) bool { return c.Name == q.Named || c.Branch == q.Named })) &&
		slices.ContainsFunc(r.People(), func(name string) bool { return has(name, q.Person) }) &&
		(q.Whose == "" || r.BelongsTo(q.Whose)) &&
		(len(q.Statuses) == 0 || slices.Contains(q.Statuses, r.Status)) &&
		r.ID.Number > q.After && (q.Before == 0 || r.ID.Number < q.Before)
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
	// Wait is the sum of their waits, as [entity.Request.Waited] gives them.
	Wait time.Duration
}

// BuildCount sums up builds that have ended.
type BuildCount struct {
	// Ran leaves out those of tries, those that an earlier pass made needless, and those
	// that could not be made. Flaky counts those of the rest that [entity.Build.Flaked].
	Ran, Flaky int
}

// A Span is the time from Since up to, but not including, Until.
type Span struct{ Since, Until time.Time }

// Contains reports whether t lies in the span.
func (s Span) Contains(t time.Time) bool { return !t.Before(s.Since) && t.Before(s.Until) }

// RequestStats sums up the requests that ended in a [Span].
type RequestStats struct {
	// Ended counts the requests to land, and Tries the tries, however they ended.
	Ended map[entity.Status]int
	Tries int
	// WaitP50 and WaitP95 are the shortest waits that half, and 95%, of the landed requests kept within.
	WaitP50, WaitP95 time.Duration
	// Reviewed counts the landed requests that have a ReviewWait, and ReviewWait is their sum.
	Reviewed   int
	ReviewWait time.Duration
}

// BuildStats sums up the builds that ended in a [Span].
type BuildStats struct {
	BuildCount
	// Time is how long they ran in all, and FlakyTime is the flaky ones' part of that.
	Time, FlakyTime time.Duration
	// TryTime is how long the builds of tries ran. They count in nothing else.
	TryTime time.Duration
}
