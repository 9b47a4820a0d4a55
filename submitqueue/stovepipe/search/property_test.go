package search_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

const whole = planner.Everything

var targets = planner.Targets{"a", "b", "c"}

// A world is a trunk whose truth is known, and a naive checker of what the search
// makes of it. It keeps every result for ever, and scans.
type world struct {
	t      *testing.T
	random *rand.Rand
	config search.Config
	state  search.State

	trunk   []commit
	all     map[entity.SHA]commit
	green   entity.SHA
	made    int
	running []search.Build
	results []result
	blamed  []entity.SHA
	undone  []entity.SHA
	red     bool

	// outage is set while a service that the suite needs is down. metOutage has the builds that
	// have run during it, and began has the number of results when each build started.
	outage, flaky bool
	metOutage     map[int64]bool
	began         map[int64]int
}

type commit struct {
	id      entity.SHA
	affects planner.Targets
	broken  map[planner.Target]bool
	request int64
	rejoins bool
	parents []entity.SHA
}

func (c commit) fails(t planner.Target) bool {
	return slices.ContainsFunc(targets, func(u planner.Target) bool { return c.broken[u] && (t == u || t == whole) })
}

type result struct {
	search.Build
	passed bool
}

func (w *world) at(id entity.SHA) int {
	return slices.IndexFunc(w.trunk, func(c commit) bool { return c.id == id })
}

func (w *world) contains(id, old entity.SHA) bool {
	seen := map[entity.SHA]bool{}
	for next := []entity.SHA{id}; len(next) > 0; next = next[1:] {
		if !seen[next[0]] {
			seen[next[0]], next = true, append(next, w.all[next[0]].parents...)
		}
	}
	return seen[old]
}

// lacking reports whether a merge after i brought back commits that i does not have.
func (w *world) lacking(i int) bool {
	return slices.ContainsFunc(w.trunk[i+1:], func(c commit) bool { return c.rejoins })
}

func (w *world) count(i int, t planner.Target, passed bool) (n int) {
	for _, r := range w.results {
		if r.Commit == w.trunk[i].id && r.passed == passed && (r.Target == t || passed && r.Target == whole) {
			n++
		}
	}
	return n
}

// push drops commits from trunk, and adds one for each of flips: the target that it
// breaks or mends, or "". If pulled, one of them merges the old tip.
func (w *world) push(drop int, pulled bool, flips ...planner.Target) {
	old, merge, request := w.state.Tip(), -1, int64(0)
	switch {
	case pulled:
		merge = w.random.IntN(len(flips))
	case drop > 0:
		w.green = ""
	case w.random.IntN(2) == 0:
		request = int64(w.made + 1)
	}
	w.trunk = w.trunk[:len(w.trunk)-drop]
	var parent commit
	if len(w.trunk) > 0 {
		parent = w.trunk[len(w.trunk)-1]
	}
	var added []search.Commit
	last := parent
	for i, flip := range flips {
		w.made++
		c := commit{id: entity.SHA(fmt.Sprint(w.made)), broken: map[planner.Target]bool{}, request: request, parents: []entity.SHA{last.id}}
		if c.rejoins = i == merge; c.rejoins {
			c.parents = append(c.parents, old)
		}
		for _, t := range targets {
			if c.broken[t] = last.broken[t] != (t == flip); t == flip || w.random.IntN(3) == 0 {
				c.affects = append(c.affects, t)
			}
		}
		w.all[c.id] = c
		w.trunk, added, last = append(w.trunk, c), append(added, search.Commit{ID: c.id, Affects: c.affects, Request: request, PullMerge: c.rejoins}), c
	}
	w.state.Follow(parent.id, added, drop > 0 && !pulled)
	w.pass()
}

// finish ends a build. A flake is a failure that a retry would mend.
func (w *world) finish(b search.Build, flaky bool) {
	i := w.at(b.Commit)
	passed := !w.trunk[i].fails(b.Target) && !w.metOutage[b.Number] && (!flaky || w.count(i, b.Target, false) >= w.retries())
	w.results = append(w.results, result{b, passed})
	w.end(b, map[bool]search.Outcome{true: search.Passed, false: search.Failed}[passed])
}

// retries returns how many retries it takes to confirm a failure.
func (w *world) retries() int {
	if w.config.Retries == planner.AutoRetries {
		return 1
	}
	return w.config.Retries
}

// controlled reports whether an older commit was built from start to end between two failures
// of commit i, and passed.
func (w *world) controlled(i int, target planner.Target) bool {
	failure := func(r result) bool { return r.Commit == w.trunk[i].id && r.Target == target && !r.passed }
	for n, control := range w.results {
		older := control.Commit != w.trunk[i].id && w.contains(w.trunk[i].id, control.Commit)
		if control.passed && (control.Target == target || control.Target == whole) && older &&
			slices.ContainsFunc(w.results[:w.began[control.Number]], failure) &&
			slices.ContainsFunc(w.results, func(r result) bool { return failure(r) && w.began[r.Number] > n }) {
			return true
		}
	}
	return false
}

func (w *world) hadOutage() bool {
	return slices.Contains(slices.Collect(maps.Values(w.metOutage)), true)
}

func (w *world) setOutage(on bool) {
	w.outage = on
	for _, b := range w.running {
		w.metOutage[b.Number] = w.metOutage[b.Number] || on
	}
}

func (w *world) end(b search.Build, outcome search.Outcome) {
	w.running = slices.DeleteFunc(w.running, func(other search.Build) bool { return other == b })
	w.state.Finish(b.Number, outcome)
	w.state.Finish(b.Number, search.Failed) // a repeat changes nothing
	w.pass()
}

func (w *world) pass() {
	t, d := w.t, w.state.Plan(w.config)
	w.running = slices.DeleteFunc(w.running, func(b search.Build) bool { return slices.Contains(d.Stop, b) })
	for _, o := range d.Start {
		i := w.at(o.Commit)
		if w.count(i, o.Target, true) > 0 {
			doubted := func(r result) bool { return !r.passed && r.Target == o.Target && w.at(r.Commit) > i }
			require.True(t, w.config.Retries != 0 && slices.ContainsFunc(w.results, doubted), "%v has passed already, and is no control", o)
		}
		w.began[o.Number], w.metOutage[o.Number] = len(w.results), w.outage
		require.False(t, slices.ContainsFunc(w.running, func(b search.Build) bool { return b.Commit == o.Commit && b.Target == o.Target }))
		w.running = append(w.running, o)
	}
	require.LessOrEqual(t, len(w.running), w.config.Workers)

	if d.Red != nil {
		require.True(t, !w.red && (w.trunk[w.at(d.Red.ID)].fails(whole) || w.hadOutage()))
		w.red = true
	}
	if d.Recovered != nil {
		require.True(t, w.red && !w.trunk[w.at(d.Recovered.ID)].fails(whole))
		require.False(t, w.lacking(w.at(d.Recovered.ID)), "%s does not have all of trunk", d.Recovered.ID)
		w.red = false
	}
	for _, c := range d.Culprits {
		i, target := w.at(c.ID), c.Blame.Target
		require.True(t, w.trunk[i].fails(target), "%s is innocent", c.ID)
		require.Greater(t, w.count(i, target, false), w.retries())
		require.True(t, w.config.Retries == 0 || w.controlled(i, target), "%s is blamed without a control", c.ID)
		require.Positive(t, w.count(i-1, target, true))
		for c.Request != 0 && i+1 < len(w.trunk) && w.trunk[i+1].request == c.Request {
			i++
		}
		require.True(t, w.trunk[i].fails(target), "the request of %s is sound", c.ID)
		require.Greater(t, w.count(i, target, false), w.retries())
		require.NotContains(t, w.blamed, c.ID)
		w.blamed = append(w.blamed, c.ID)
	}
	for _, c := range d.Reverts {
		require.Contains(t, w.blamed, c.ID)
		require.NotContains(t, w.undone, c.ID)
		require.False(t, w.all[c.ID].rejoins)
		w.undone = append(w.undone, c.ID)
	}

	var newest entity.SHA
	for i, c := range w.trunk {
		if w.count(i, whole, true) > 0 {
			newest = c.id
		}
	}
	green, lacking := w.state.GreenFor(whole), w.lacking(w.at(newest))
	require.True(t, green == newest || lacking && green == w.green, "green is %s, and the newest to pass is %s", green, newest)
	require.True(t, w.green == "" || w.contains(green, w.green), "green went back from %s to %s", w.green, green)
	w.green = green
	require.Equal(t, green, w.state.GreenFor("misspelt"))
	for _, target := range targets {
		if id := w.state.GreenFor(target); id != "" {
			require.False(t, w.all[id].fails(target), "%s is not green at %s", target, id)
		}
		require.True(t, lacking || w.at(w.state.GreenFor(target)) >= w.at(newest))
	}
}

// settle runs all builds, a round at a time, and returns the number of rounds.
func (w *world) settle() (rounds int) {
	for ; len(w.running) > 0; rounds++ {
		require.Less(w.t, rounds, 200, "the search does not end")
		for _, b := range slices.Clone(w.running) {
			if slices.Contains(w.running, b) {
				w.finish(b, false)
			}
		}
	}
	return rounds
}

func (w *world) stir() {
	switch n := w.random.IntN(20); {
	case n < 4 || len(w.trunk) == 0:
		flips := make([]planner.Target, 1+w.random.IntN(6))
		for i := range flips {
			if w.random.IntN(6) == 0 {
				flips[i] = targets[w.random.IntN(len(targets))]
			}
		}
		if len(w.trunk) > 1 && w.random.IntN(6) == 0 {
			w.push(1+w.random.IntN(min(8, len(w.trunk)-1)), true, flips...)
		} else {
			w.push(0, false, flips...)
		}
	case n == 4 && len(w.trunk) > 1:
		w.push(1+w.random.IntN(len(w.trunk)-1), false, make([]planner.Target, w.random.IntN(3))...)
	case n == 5:
		stored, err := json.Marshal(w.state)
		require.NoError(w.t, err)
		w.state = search.State{}
		require.NoError(w.t, json.Unmarshal(stored, &w.state))
		require.Zero(w.t, w.state.Plan(w.config), "a second pass has nothing to add")
	case n == 7:
		w.state.RetryBlocked()
		w.pass()
	case len(w.running) == 0:
	case n == 6:
		w.end(w.running[0], search.Impossible)
	default:
		// A flake and an outage together can fail a good commit on both sides of a control.
		w.finish(w.running[w.random.IntN(len(w.running))], w.random.IntN(4) == 0 && w.flaky)
	}
}

// rest settles the search, and lets each blocked build be tried again until none is left.
func (w *world) rest() {
	for idle := false; !idle; {
		w.state.RetryBlocked()
		w.pass()
		idle = w.settle() == 0
	}
}

func newWorld(t *testing.T, seed uint64, retries ...int) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	return &world{
		t: t, random: random, all: map[entity.SHA]commit{}, metOutage: map[int64]bool{}, began: map[int64]int{},
		config: search.Config{Workers: 1 + random.IntN(4), Retries: retries[random.IntN(len(retries))], Targets: targets, AutoRevert: true},
	}
}

// The checker in pass objects to an innocent culprit.
func TestNoOutageGetsAnInnocentCommitBlamed(t *testing.T) {
	var culprits int
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed, planner.AutoRetries, 1, 2)
			for _, outage := range []bool{false, true, false} {
				w.setOutage(outage)
				for range w.random.IntN(30) {
					w.stir()
				}
			}
			w.rest()
			culprits += len(w.blamed)
		})
	}
	assert.Greater(t, culprits, 50, "the histories are too tame")
}

func TestAnyHistoryEndsInTheTruth(t *testing.T) {
	var culprits, splits int
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed, planner.AutoRetries, 0, 1, 2)
			w.flaky = true
			for range 50 {
				w.stir()
			}
			w.rest()

			tip := w.trunk[len(w.trunk)-1]
			assert.Equal(t, tip.fails(whole), w.red)
			for _, target := range append(planner.Targets{whole}, targets...) {
				green := w.at(w.state.GreenFor(target))
				assert.Equal(t, !tip.fails(target), green == len(w.trunk)-1, "%s at the tip", target)
				if tip.fails(target) && green >= 0 {
					culprit := w.trunk[green+1]
					assert.Contains(t, w.blamed, culprit.id, "the culprit of %s", target)
					assert.Equal(t, !culprit.rejoins, slices.Contains(w.undone, culprit.id), "the revert of %s", culprit.id)
				} else if !tip.fails(target) && w.red {
					splits++
				}
			}
			culprits += len(w.blamed)
		})
	}
	assert.Greater(t, min(culprits, splits), 100, "the histories are too tame")
}

func TestOneOf64IsFoundInFewBuildsWhereverItIs(t *testing.T) {
	for bad := range 64 {
		var rounds []int
		for _, workers := range []int{1, 4} {
			var s search.State
			config, id := search.Config{Workers: workers, Retries: 1}, func(i int) entity.SHA { return entity.SHA(fmt.Sprint(i)) }
			s.Follow("", []search.Commit{{ID: "base"}}, false)
			s.Finish(s.Plan(config).Start[0].Number, search.Passed)
			for i := range 64 {
				s.Follow(s.Tip(), []search.Commit{{ID: id(i)}}, false)
			}
			n, d := 0, s.Plan(config)
			for ; len(d.Start) > 0; n, d = n+1, s.Plan(config) {
				for _, o := range d.Start {
					s.Finish(o.Number, map[bool]search.Outcome{true: search.Failed, false: search.Passed}[s.Index(o.Commit) > bad])
				}
			}
			require.Len(t, d.Culprits, 1)
			assert.Equal(t, id(bad), d.Culprits[0].ID)
			rounds = append(rounds, n)
		}
		assert.LessOrEqual(t, rounds[0], 10, "builds with one worker, retries and the control included")
		assert.LessOrEqual(t, rounds[1], 7, "rounds with four")
	}
}

func TestTheStateStaysWithinItsWindow(t *testing.T) {
	var s search.State
	config := search.Config{Workers: 1}
	s.Follow("", []search.Commit{{ID: "green"}}, false)
	s.Finish(s.Plan(config).Start[0].Number, search.Passed)
	s.Plan(config)
	flood := make([]search.Commit, 2*search.Window)
	for i := range flood {
		flood[i].ID = entity.SHA(fmt.Sprint(i))
	}
	s.Follow("green", flood, false)
	for d := s.Plan(config); len(d.Start) > 0; {
		s.Finish(d.Start[0].Number, search.Failed)
		d = s.Plan(config)
		assert.Empty(t, d.Culprits, "the culprit is out of sight")
	}
	assert.Len(t, s.Commits, search.Window)
	assert.EqualValues(t, "green", s.GreenFor(whole))

	s.Follow(s.Tip(), []search.Commit{{ID: "fix"}}, false)
	s.Finish(s.Plan(config).Start[0].Number, search.Passed)
	assert.NotNil(t, s.Plan(config).Recovered)
	assert.Less(t, len(s.Commits), 200)
}
