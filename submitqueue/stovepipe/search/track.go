package search

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// none is the place of a commit that there is not.
const none = -1

// A track is one target's standing along the line, as places in it.
type track struct {
	line    []Commit
	target  planner.Target
	retries int

	// green is the newest commit at which the target passed. Nothing before it matters.
	green int
	// first and last are the oldest and the newest after it with any failure, and
	// red is the newest whose failure is believed.
	first, last, red int
}

func newTrack(line []Commit, target planner.Target, retries int) track {
	t := track{line: line, target: target, retries: retries, green: none, first: none, last: none, red: none}
	for i, c := range slices.Backward(line) {
		if c.Passed(target) {
			t.green = i
			break
		}
		if c.Tallies[target].Failures > 0 {
			t.first, t.last = i, max(t.last, i)
		}
		if t.believed(i) {
			t.red = max(t.red, i)
		}
	}
	return t
}

func (t track) believed(i int) bool { return t.line[i].Failed(t.target, t.retries) }

func (t track) blocked(i int) bool { return t.line[i].Tallies[t.target].Blocked }

// continues reports whether the request that landed i also landed the next commit.
func (t track) continues(i int) bool {
	return t.line[i].Request != 0 && i+1 < len(t.line) && t.line[i+1].Request == t.line[i].Request
}

// end returns the last of the commits that landed together with i.
func (t track) end(i int) int {
	for t.continues(i) {
		i++
	}
	return i
}

// changed reports whether a commit after from, up to and with to, affects the target.
// Where the line begins, everything is new.
func (t track) changed(from, to int) bool {
	return from < to && (from == none || slices.ContainsFunc(t.line[from+1:to+1], func(c Commit) bool { return c.affects(t.target) }))
}

// newestGreen carries green forward over the commits that leave the target alone.
func (t track) newestGreen() int {
	i := t.green
	for i != none && i+1 < len(t.line) && i+1 != t.first && !t.changed(i, i+1) {
		i++
	}
	return i
}

// culprit needs builds of the commit, its parent and the end of its request. What
// an analyzer says is never enough to blame someone.
func (t track) culprit() int {
	if t.green != none && t.first == t.green+1 && t.believed(t.first) && t.believed(t.end(t.first)) {
		return t.first
	}
	return none
}

// needs reports whether a build at i could still move green or name the culprit.
func (t track) needs(i int) bool {
	return i > t.green && (t.red == none || i <= t.first || i == t.end(t.first) || i > t.red)
}

// doubted returns the failure after red that is nearest to being believed. Were it
// the newest, a stream of commits would leave each one short of its retries.
func (t track) doubted() (nearest []int) {
	most := 0
	for i := t.last; i > max(t.green, t.red); i-- {
		if n := t.line[i].Tallies[t.target].Failures; n > most && !t.blocked(i) {
			nearest, most = []int{i}, n
		}
	}
	return nearest
}

// ahead returns head, if nothing yet speaks for it.
func (t track) ahead(head int) []int {
	if !t.changed(max(t.green, t.last), head) {
		return nil
	}
	return []int{head}
}

// probes returns up to n commits that divide the suspects evenly, none of them blocked.
//
// One failure is enough to narrow the search, and only the one that it ends on is
// tried again. If that passes after all, the search goes on above it.
//
// A request may break in one commit what it mends in the next. So the search is
// among whole requests, and goes inside one only when its end is believed to fail.
func (t track) probes(n int) []int {
	if t.red == none {
		return nil
	}
	var ends, inside []int
	for i := t.green + 1; i < t.first; i++ {
		if t.continues(i) {
			inside = append(inside, i)
		} else {
			ends = append(ends, i)
		}
	}
	var pool []int
	switch end := t.end(t.first); {
	case len(ends) > 0:
		pool = t.likeliest(ends)
	case !t.believed(end):
		pool = t.likeliest([]int{end})
	case len(inside) > 0:
		pool = t.likeliest(inside)
	case !t.believed(t.first):
		pool = t.likeliest([]int{t.first})
	}
	probes := make([]int, min(n, len(pool)))
	for i := range probes {
		probes[i] = pool[(i+1)*(len(pool)+1)/(len(probes)+1)-1]
	}
	return probes
}

// likeliest returns those places that can be built and have a change to the target
// on either side, or failing that all that can be built.
func (t track) likeliest(places []int) []int {
	var all, likely []int
	bounds := slices.Concat([]int{t.green}, places, []int{t.first})
	for n, i := range places {
		if t.blocked(i) {
			continue
		}
		if all = append(all, i); t.changed(bounds[n], bounds[n+2]) {
			likely = append(likely, i)
		}
	}
	if len(likely) > 0 {
		return likely
	}
	return all
}
