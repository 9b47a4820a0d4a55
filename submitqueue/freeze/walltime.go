package freeze

import (
	"fmt"
	"strings"
	"time"
)

const day, week = 24 * time.Hour, 7 * 24 * time.Hour

// A wallTime is a time that a zone's clocks show, such as "Fri 16:00". A reading of the
// clocks is held as a time in UTC, where every day has 24 hours.
type wallTime struct {
	// first is its first reading. It comes again after each period, unless that is 0.
	first  time.Time
	period time.Duration
}

// firstSunday is the day from which the wall times that repeat are counted.
var firstSunday = time.Date(1970, time.January, 4, 0, 0, 0, 0, time.UTC)

func parseWallTime(text string) (wallTime, error) {
	invalid := fmt.Errorf(`%.64q is not a time; write it like "18:00", "Fri 16:00" or "2030-12-24 12:00"`, text)
	words := strings.Fields(strings.ToLower(text))
	if len(words) == 0 || len(words) > 2 {
		return wallTime{}, invalid
	}
	clock, err := time.Parse("15:04", words[len(words)-1])
	if err != nil {
		return wallTime{}, invalid
	}
	sinceMidnight := time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute
	if len(words) == 1 {
		return wallTime{firstSunday.Add(sinceMidnight), day}, nil
	}
	if date, err := time.Parse(time.DateOnly, words[0]); err == nil {
		return wallTime{first: date.Add(sinceMidnight)}, nil
	}
	for weekday := range 7 {
		if name := strings.ToLower(time.Weekday(weekday).String()); len(words[0]) >= 3 && strings.HasPrefix(name, words[0]) {
			return wallTime{firstSunday.AddDate(0, 0, weekday).Add(sinceMidnight), week}, nil
		}
	}
	return wallTime{}, invalid
}

// around returns, in order, the readings of w that are nearest to what the clocks of t's zone
// show at t. There are enough on both sides to allow for the clocks being set forward or back.
func (w wallTime) around(t time.Time) (readings []time.Time) {
	if w.period == 0 {
		return []time.Time{w.first}
	}
	_, offset := t.Zone()
	periods := t.Add(time.Duration(offset)*time.Second).Sub(w.first) / w.period
	for n := periods - 1; n <= periods+2; n++ {
		readings = append(readings, w.first.Add(n*w.period))
	}
	return readings
}

// instants returns the first and the last instant at which a zone's clocks show a reading. They
// differ only in an hour that is repeated. If the clocks skip the reading, both are the instant
// of the jump. [time.Date] does not say which it picks in either case.
func instants(reading time.Time, zone *time.Location) (first, last time.Time) {
	withOffsetAt := func(near time.Time) (_ time.Time, shown bool) {
		_, assumed := near.In(zone).Zone()
		t := reading.Add(-time.Duration(assumed) * time.Second).In(zone)
		_, actual := t.Zone()
		return t, actual == assumed
	}
	old, shownBefore := withOffsetAt(reading.Add(-day))
	later, shownAfter := withOffsetAt(reading.Add(day))
	switch {
	case shownBefore && shownAfter:
		return old, later
	case shownBefore:
		return old, old
	case shownAfter:
		return later, later
	}
	jump, _ := old.ZoneBounds()
	return jump, jump
}

// ParseEnd returns when a freeze that begins now is to end, given a time in one of the forms
// that [NewRule] takes, on the clocks of now's zone. "Mon 08:00" is the next such time.
func ParseEnd(text string, now time.Time) (end time.Time, _ error) {
	w, err := parseWallTime(text)
	if err != nil {
		return end, err
	}
	for _, reading := range w.around(now) {
		if _, end = instants(reading, now.Location()); end.After(now) {
			break
		}
	}
	return end, nil
}
