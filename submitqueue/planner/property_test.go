package planner_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A run drives one planner through random events, under the eye of a checker.
type run struct {
	*checker
	state *planner.State
	in    planner.Input
	pick  func(n int) int
	// flaky lets builds fail, abort and be cut short for no reason.
	flaky bool
	// incidents lets hotfixes arrive, freezes begin and priorities change.
	incidents bool
	// hanging lets changes arrive that hang. Then only their builds overrun.
	hanging bool
	// outages counts those that have begun.
	outages int
	// tamper, if set, corrupts the state before each pass.
	tamper func(*planner.State)
}

func drawConfig(pick func(n int) int, retries int) planner.Config {
	return planner.Config{
		Workers: []int{1, 2, 4, 12}[pick(4)], Retries: retries,
		MaxBatch: []int{16, 1, 2, 3}[pick(4)], FIFO: pick(4) == 3,
	}
}

func newRun(pick func(n int) int) *run {
	cfg := drawConfig(pick, []int{planner.AutoRetries, planner.AutoRetries, 0, 1, 2}[pick(5)])
	r := &run{
		checker: newChecker(cfg), state: &planner.State{}, pick: pick, flaky: pick(2) == 1, incidents: pick(2) == 1,
		in: planner.Input{Config: cfg, Now: time.Unix(0, 0)},
	}
	r.mayFlake = r.flaky
	return r
}

func (r *run) oneIn(n int) bool { return r.pick(n) == n-1 }

func (r *run) apply(e planner.Event) {
	if text, err := json.Marshal(e); err == nil {
		r.note("%s", text)
	}
	r.state.Apply(e)
}

func (r *run) plan() {
	if r.tamper != nil {
		r.tamper(r.state)
	}
	d, err := r.state.Plan(policy.Policy{}, r.in)
	r.expect(err == nil, "Plan failed: %v", err)
	r.check(d, r.in.Paused)
	r.checkHotfixes(d, r.in.Frozen)
	if len(r.pending) > 0 {
		id := r.pending[r.pick(len(r.pending))]
		why, ok := r.state.Explain(id, r.in)
		r.expect(ok && why.Reason != "", "change %d is not explained", id)
	}
	if r.oneIn(8) {
		saved, err := json.Marshal(r.state)
		r.state = &planner.State{}
		r.expect(err == nil && json.Unmarshal(saved, r.state) == nil, "the state did not survive a restart")
	}
}

func (r *run) arrive(layout int) {
	c := &subject{Change: planner.Change{
		ID: planner.ChangeID(len(r.changes) + 1), Arrived: r.in.Now,
		Score:    []float64{0, 0.99, 0.7, 0.2, 1}[r.pick(5)],
		Estimate: []time.Duration{0, time.Minute, 5 * time.Minute, time.Hour}[r.pick(4)],
	}}
	c.Targets = planner.Targets{planner.Everything}
	if layout == 1 || (layout == 2 && !r.oneIn(4)) {
		c.Targets = planner.NewTargets(namedTargets[r.pick(4)], namedTargets[r.pick(4)])
	}
	if r.oneIn(8) {
		c.Priority = r.pick(4) - 1
	}
	c.Hotfix = r.incidents && r.oneIn(6)
	if len(r.pending) > 0 {
		other := r.pending[r.pick(len(r.pending))]
		switch r.pick(12) {
		case 7, 8:
			c.StackedOn = []planner.ChangeID{other}
		case 9:
			c.breaksWith = other
		case 10:
			c.collidesWith = other
		case 11:
			c.needs = other
		}
	}
	c.broken, c.stale = r.oneIn(6), r.oneIn(20)
	c.hangs = r.hanging && r.oneIn(8)
	if r.oneIn(15) {
		c.fatal = r.drawCutShort()
	}
	r.admit(c)
}

func (r *run) drawCutShort() planner.Outcome {
	return []planner.Outcome{planner.CutShort, planner.Crashed}[r.pick(2)]
}

func (r *run) admit(c *subject) {
	r.changes[c.ID], r.pending = c, append(r.pending, c.ID)
	r.note("change %d: broken %v, hangs %v, fatal %q, stale %v, fixes %v, breaks with %d, collides with %d, needs %d",
		c.ID, c.broken, c.hangs, c.fatal, c.stale, c.fixes, c.breaksWith, c.collidesWith, c.needs)
	r.apply(planner.Event{Admitted: &planner.Admission{Change: c.Change}})
}

// finishBuild ends a build, or has it overrun if it hangs.
func (r *run) finishBuild() {
	if b := r.running[r.pick(len(r.running))]; r.hangs(b) && (!r.flaky || !r.oneIn(4)) {
		r.overrun(b)
	} else {
		r.finish(b)
	}
}

func (r *run) overrun(b *attempt) {
	b.overran = true
	r.apply(planner.Event{Overran: b.ID})
}

func (r *run) finish(b *attempt) {
	result := planner.Result{Build: b.ID}
	result.Outcome, result.At = r.truth(b)
	switch {
	case r.hangs(b):
		result.Outcome = r.drawCutShort()
	case result.Outcome == planner.Unbuildable && r.oneIn(4) && len(b.Applied) == 1:
		result.At = 0
	case r.flaky && r.oneIn(12):
		result.Outcome, result.At = planner.Aborted, 0
	case r.flaky && r.oneIn(8):
		result.Outcome, result.At = r.drawCutShort(), 0
	case r.flaky && result.Outcome == planner.Passed && r.oneIn(8):
		result.Outcome = planner.Failed
	case r.flaky && result.Outcome == planner.Passed && !b.Bare && r.oneIn(8):
		result.Reused, b.reused = true, true
	case result.Outcome == planner.Failed && r.oneIn(2):
		result.SteadyTests = []planner.TestName{"steady"}
	}
	r.finished(b, result.Outcome)
	r.apply(planner.Event{Finished: &result})
}

func (r *run) answerPush(landed bool) {
	if landed {
		r.landed()
		r.apply(planner.Event{Trunk: planner.Landed})
		return
	}
	r.pushing = nil
	r.apply(planner.Event{Trunk: planner.NotLanded})
}

func (r *run) pause(paused bool) {
	r.in.Paused = paused
	r.note("paused: %v", paused)
}

func (r *run) freeze(frozen bool) {
	r.in.Frozen = frozen
	r.note("frozen: %v", frozen)
}

func (r *run) reprioritize() {
	c := r.changes[r.pending[r.pick(len(r.pending))]]
	c.Priority, c.Hotfix = r.pick(4)-1, r.oneIn(2)
	r.apply(planner.Event{Reprioritized: &planner.Reprioritization{Change: c.ID, Priority: c.Priority, Hotfix: c.Hotfix}})
}

// disturb makes one random thing happen.
func (r *run) disturb(layout int) {
	r.in.Now = r.in.Now.Add(time.Duration(r.pick(4)) * time.Minute)
	switch n := r.pick(50); {
	case r.incidents && r.oneIn(16):
		r.freeze(!r.in.Frozen)
	case r.incidents && r.oneIn(16) && len(r.pending) > 0:
		r.reprioritize()
	case n < 14:
		r.arrive(layout)
	case n < 28 && len(r.running) > 0:
		r.finishBuild()
	case n < 35 && r.pushing != nil:
		r.answerPush(!r.oneIn(8))
	case n == 35 && len(r.pending) > 0:
		if id := r.pending[r.pick(len(r.pending))]; !slices.Contains(r.pushing, id) {
			r.end(id)
			r.apply(planner.Event{Withdrawn: id})
		}
	case n == 36:
		r.pushFromOutside(planner.Targets{planner.Everything}, r.drawBreakage())
	case n == 37:
		r.pause(!r.in.Paused)
	case n == 38:
		r.apply(planner.Event{Trunk: planner.Recheck})
	case n == 39:
		r.cfg = drawConfig(r.pick, r.cfg.Retries)
		r.in.Config = r.cfg
		r.note("%+v", r.cfg)
	case n == 40 || n == 41:
		r.pushFromOutside(planner.Targets{namedTargets[r.pick(4)]}, r.drawBreakage())
	case n > 45 && r.outage != nil:
		r.setOutage(nil)
	case n > 45 && (r.flaky || r.outages == 0):
		r.outages++
		r.setOutage([]planner.Targets{{planner.Everything}, {namedTargets[r.pick(4)]}}[r.pick(2)])
	case n > 41 && len(r.running) > 0 && !r.hanging:
		r.overrun(r.running[r.pick(len(r.running))])
	}
}

func (r *run) drawBreakage() planner.Outcome {
	return []planner.Outcome{"", "", planner.Failed, planner.CutShort}[r.pick(4)]
}

func (r *run) pushFromOutside(targets planner.Targets, breaks planner.Outcome) {
	if r.pushing != nil {
		r.answerPush(false)
	}
	r.outsidePush(targets, breaks)
	r.apply(planner.Event{Outside: &planner.OutsidePush{Targets: targets}})
}

// settle answers builds and pushes until there are none, with no other event and
// no passing of time to help the planner along.
func (r *run) settle() {
	for steps := 0; len(r.running) > 0 || r.pushing != nil; steps++ {
		r.expect(steps < 50+30*len(r.changes), "the queue does not come to rest")
		if r.pushing != nil && (len(r.running) == 0 || !r.oneIn(3)) {
			r.answerPush(true)
		} else {
			r.finishBuild()
		}
		r.plan()
	}
}

// rest settles the queue, half of the time under a pause first.
func (r *run) rest() {
	for _, paused := range []bool{r.oneIn(2), false} {
		r.pause(paused)
		r.plan()
		r.settle()
	}
}

// restFrozen settles the queue during a freeze, and then ends the freeze.
func (r *run) restFrozen() {
	r.freeze(true)
	r.rest()
	r.checkNoHotfixIsLeft()
	passed := slices.DeleteFunc(slices.Clone(r.pending), func(id planner.ChangeID) bool { return r.state.Change(id).Wait.Reason != planner.ForUnfreeze })
	r.freeze(false)
	r.plan()
	for _, id := range passed {
		// A hotfix that the freeze held may now overtake it.
		r.expect(slices.Contains(r.pushing, id) || len(r.pendingHotfixes()) > 0, "change %d had passed, and is not pushed when the freeze ends", id)
	}
}

// firstViolation returns the first promise that is broken in a story, with what led to it.
func (r *run) firstViolation(story func()) (err error) {
	defer func() {
		switch v := recover().(type) {
		case nil:
		case violation:
			err = v
		default:
			panic(fmt.Sprintf("%v\n%s", v, r.story.String()))
		}
	}()
	story()
	return nil
}

// stir makes random things happen for a while, and then ends the flakes. It returns the
// layout of targets that it chose.
func (r *run) stir() (layout int) {
	layout = r.pick(3)
	for range r.pick(90) {
		if r.disturb(layout); !r.oneIn(4) {
			r.plan()
		}
	}
	r.flaky = false
	return layout
}

// play stirs the queue, and expects it to empty afterwards.
func (r *run) play() {
	layout := r.stir()
	if r.outage != nil {
		// This outage lasts for as long as the queue has anything to try.
		r.rest()
		r.setOutage(nil)
	}
	for slices.ContainsFunc(r.running, func(b *attempt) bool { return b.metOutage }) {
		r.finishBuild()
		r.plan()
	}
	// A flake or an outage may have made a green trunk look red.
	r.apply(planner.Event{Trunk: planner.Recheck})
	if r.incidents {
		r.restFrozen()
	}
	r.rest()
	if r.red(r.trunk) {
		fix := &subject{fixes: true, Change: planner.Change{
			ID: planner.ChangeID(len(r.changes) + 1), Targets: planner.Targets{planner.Everything}, Arrived: r.in.Now,
		}}
		if layout == 1 {
			fix.Targets = namedTargets[:1]
		}
		r.admit(fix)
		r.rest()
		r.expect(slices.Contains(r.trunk.changes, fix.ID), "the fix for a red trunk did not land")
	}
	r.expect(len(r.pending) == 0, "changes %v never ended", r.pending)
	r.expect(len(r.state.Builds)+len(r.state.Unexplained)+len(r.state.Changes) == 0, "an empty queue keeps %+v", r.state)
}

// TestMain fixes the seed, so that every run tests the same. Pass -rapid.seed for others.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestPromisesHoldUnderRandomEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The run draws from a seed, since rapid's own draws lean to small values and
		// would make most of them dull.
		r := newRun(dice(rapid.Uint64().Draw(t, "seed")))
		require.NoError(t, r.firstViolation(r.play))
	})
}

// Each of these lies makes the rule wrong in one way. The checker must notice.
func TestCheckerCatchesABrokenRule(t *testing.T) {
	lies := map[string]struct {
		tell      func(*planner.State, *planner.Build)
		complaint string
	}{
		"a failure is evidence": {func(_ *planner.State, b *planner.Build) {
			if b.Outcome == planner.Failed {
				b.Outcome = planner.Passed
			}
		}, "without evidence"},
		"evidence never goes stale": {func(_ *planner.State, b *planner.Build) { b.EvidenceFor = b.Verifies }, "without evidence"},
		"a shared failure is the last change's": {func(_ *planner.State, b *planner.Build) {
			if b.Outcome == planner.Failed && len(b.Applied) > 1 {
				b.Applied = b.Applied[len(b.Applied)-1:]
				b.Scope = b.Applied
			}
		}, "not its fault"},
		"every failure has a control": {func(_ *planner.State, b *planner.Build) {
			b.Control = planner.Control{Build: b.ID, EndedAfter: b.ID}
		}, "without a control"},
		"every change is a hotfix": {func(s *planner.State, b *planner.Build) {
			for _, id := range b.Scope {
				s.Change(id).Hotfix = true
			}
		}, "during a freeze"},
		"no change is a hotfix": {func(s *planner.State, _ *planner.Build) {
			for _, c := range s.Changes {
				c.Hotfix = false
			}
		}, "has no worker"},
		"a hotfix that has passed is not one": {func(s *planner.State, b *planner.Build) {
			for _, id := range b.Scope {
				s.Change(id).Hotfix = s.Change(id).Hotfix && b.Outcome != planner.Passed
			}
		}, "waits for the freeze"},
		"a control may start before the failure ends": {func(_ *planner.State, b *planner.Build) { b.EndedAfter = b.ID }, "without a control"},
		"a failure may start before the control ends": {func(_ *planner.State, b *planner.Build) { b.Control.EndedAfter = b.ID }, "without a control"},
		"trunk is always green":                       {func(s *planner.State, _ *planner.Build) { s.Trunk.Health, s.GreenAt = planner.Green, s.OutsidePushes }, "not its fault"},
	}
	for name, lie := range lies {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(500) {
				r := newRun(dice(seed))
				r.tamper = func(s *planner.State) {
					for i := range s.Builds {
						lie.tell(s, &s.Builds[i])
					}
				}
				if v, caught := errors.AsType[violation](r.firstViolation(r.play)); caught && strings.Contains(v.complaint, lie.complaint) {
					return
				}
			}
			t.Fatalf("no run complained of %q", lie.complaint)
		})
	}
}

func dice(seed uint64) func(n int) int { return rand.New(rand.NewPCG(seed, 0)).IntN }

func TestAChangeStackedOnOneThatHasJustEndedEndsToo(t *testing.T) {
	var state planner.State
	admit := func(id planner.ChangeID, on ...planner.ChangeID) {
		state.Apply(planner.Event{Admitted: &planner.Admission{Change: planner.Change{ID: id, StackedOn: on}}})
	}
	admit(1)
	admit(2, 1)
	state.Apply(planner.Event{Withdrawn: 1})
	admit(3, 2)
	decision, err := state.Plan(policy.Policy{}, planner.Input{Config: planner.Config{Workers: 1, MaxBatch: 1}})
	require.NoError(t, err)
	require.Equal(t, []planner.Ending{{Change: 2, StackedOn: 1}, {Change: 3, StackedOn: 2}}, decision.Ended)
}
