package freeze

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // for machines that have no zone files, such as a bare container
)

// A Schedule lists the rules by which a queue freezes.
type Schedule []Rule

// A Rule freezes a queue every day, every week or once. Make one with [NewRule].
type Rule struct {
	from, to wallTime
	zone     *time.Location
	reason   string
}

// NewRule returns the rule for a freeze between two times on the clocks of a zone, such as
// Europe/Berlin. Both have the same form: "18:00" for every day, "Fri 16:00" for every
// week, or "2030-12-24 12:00" for once.
//
// The queue is frozen whenever those clocks show a time from the first up to the second. So if
// a change of daylight saving skips either time, it takes effect when the clocks jump. If a time
// comes twice, a freeze begins at the first and ends at the second.
func NewRule(from, to, zone, reason string) (Rule, error) {
	begins, fromErr := parseWallTime(from)
	ends, toErr := parseWallTime(to)
	location, zoneErr := time.LoadLocation(zone)
	if zoneErr != nil || zone == "" || zone == "Local" || zone == "localtime" { // the nodes of a fleet may differ in what is local
		zoneErr = fmt.Errorf("%.64q is not a time zone; write its IANA name, in the same letter case, such as Europe/Berlin or UTC", zone)
	}
	switch err := cmp.Or(fromErr, toErr, zoneErr); {
	case err != nil:
		return Rule{}, err
	case begins.period != ends.period:
		return Rule{}, fmt.Errorf("%q and %q must have the same form: both with a weekday, both with a date, or both with neither", from, to)
	case begins.first.Equal(ends.first):
		return Rule{}, fmt.Errorf("the freeze begins and ends at %q", from)
	case ends.first.Before(begins.first) && ends.period == 0:
		return Rule{}, fmt.Errorf("the freeze ends at %q, before it begins at %q", to, from)
	case ends.first.Before(begins.first):
		ends.first = ends.first.Add(ends.period)
	}
	return Rule{begins, ends, location, reason}, nil
}

// around returns the rule's freezes near t, in order. They include any that covers t, and the next to begin.
func (r Rule) around(t time.Time) []Freeze {
	if r.zone == nil {
		return nil
	}
	var found []Freeze
	length := r.to.first.Sub(r.from.first)
	for _, reading := range r.from.around(t.In(r.zone)) {
		from, _ := instants(reading, r.zone)
		_, until := instants(reading.Add(length), r.zone)
		if from.Before(until) { // the clocks may skip all of it
			found = append(found, Freeze{Reason: r.reason, Scheduled: true, From: from, Until: until})
		}
	}
	return found
}

func (s Schedule) around(t time.Time) (found []Freeze) {
	for _, r := range s {
		found = append(found, r.around(t)...)
	}
	return found
}

func (s Schedule) covering(t time.Time) []Freeze {
	return slices.DeleteFunc(s.around(t), func(f Freeze) bool { return t.Before(f.From) || !t.Before(f.Until) })
}

// Next returns the first freeze that begins after now, or nil.
func (s Schedule) Next(now time.Time) *Freeze {
	coming := slices.DeleteFunc(s.around(now), func(f Freeze) bool { return !f.From.After(now) })
	if len(coming) == 0 {
		return nil
	}
	return new(slices.MinFunc(coming, func(a, b Freeze) int { return a.From.Compare(b.From) }))
}
