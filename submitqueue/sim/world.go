package sim

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// maxBatch is the queue's setting in every run.
const maxBatch = 16

// A world simulates trunk, CI and the clock around one planner. A change's id is its
// position in the trace, from 1.
type world struct {
	trace  Trace
	opts   Options
	policy planner.Policy
	config planner.Config
	flakes *rand.Rand
	// bareTime is how many seconds a build of trunk alone takes.
	bareTime float64
	// clashes holds each breaks_with pair both ways round.
	clashes map[planner.ChangeID][]planner.ChangeID

	state   planner.State
	now     float64
	arrived int
	onTrunk map[planner.ChangeID]bool
	running []job // sorted by end

	result Result
	// These are in seconds: each landed change's wait, the sum of their durations, and the
	// sum of all builds' running times.
	waits                  []float64
	landedTime, workerTime float64
}

// A job is a running build. Its end and outcome are drawn when it starts.
type job struct {
	id         planner.BuildID
	start, end float64
	outcome    planner.Outcome
}

func newWorld(trace Trace, opts Options, policy planner.Policy) *world {
	w := &world{
		trace: trace, opts: opts, policy: policy, flakes: rand.New(rand.NewPCG(opts.Seed, 0)),
		result:  Result{Policy: opts.Policy, Workers: opts.Workers},
		clashes: map[planner.ChangeID][]planner.ChangeID{}, onTrunk: map[planner.ChangeID]bool{},
	}
	w.state.Trunk.Health, w.bareTime = planner.Green, trace.medianDuration()
	w.config = planner.Config{Workers: opts.Workers, Retries: planner.AutoRetries, MaxBatch: maxBatch, AwaitOwnBuild: true}
	if opts.Policy != Planner {
		// The designs that the baselines stand for retry once, and pay for no control.
		w.config.Retries, w.config.TrustTrunk = 1, true
	}
	ids := make(map[string]planner.ChangeID, len(trace))
	for i, c := range trace {
		ids[c.ID] = planner.ChangeID(i + 1)
	}
	for _, c := range trace {
		for _, name := range c.BreaksWith {
			if a, b := ids[c.ID], ids[name]; b != 0 {
				w.clashes[a], w.clashes[b] = append(w.clashes[a], b), append(w.clashes[b], a)
			}
		}
	}
	return w
}

func (w *world) change(id planner.ChangeID) *Change { return &w.trace[id-1] }

// advance moves the clock to the next arrival or end of a build, and lets the
// planner act on all that happens at that moment.
func (w *world) advance() error {
	w.now = math.Inf(1)
	if w.arrived < len(w.trace) {
		w.now = w.trace[w.arrived].At
	}
	if len(w.running) > 0 {
		w.now = min(w.now, w.running[0].end)
	}
	if math.IsInf(w.now, 1) {
		return errors.New("changes are pending and nothing is being built")
	}
	for len(w.running) > 0 && w.running[0].end <= w.now {
		j := w.running[0]
		w.release(j.id, j.outcome)
		w.state.Apply(planner.Event{Finished: &planner.Result{Build: j.id, Outcome: j.outcome}})
	}
	for w.arrived < len(w.trace) && w.trace[w.arrived].At <= w.now {
		c := w.trace[w.arrived]
		w.arrived++
		w.state.Apply(planner.Event{Admitted: &planner.Admission{Change: planner.Change{
			ID: planner.ChangeID(w.arrived), Targets: c.Targets, Arrived: w.clock(),
			Score: c.Score, Estimate: seconds(c.Estimate),
		}}})
	}
	for {
		d, err := w.state.Plan(w.policy, planner.Input{Now: w.clock(), Config: w.config})
		if err != nil {
			return err
		}
		w.carryOut(d)
		switch {
		case len(d.Land) > 0:
			w.state.Apply(planner.Event{Trunk: planner.Landed})
		case w.state.Trunk.Health == planner.Red && w.state.Trunk.Failures > 0:
			// Flakes have made trunk look red. A server's wait for its recheck is short beside a build.
			w.state.Apply(planner.Event{Trunk: planner.Recheck})
		default:
			return nil
		}
	}
}

func (w *world) carryOut(d planner.Decision) {
	for _, e := range d.Ended {
		ids := []planner.ChangeID{e.Change}
		if !w.breaks(ids, w.change(e.Change).Targets) {
			w.result.Wronged++
		}
		w.result.Rejected++
		w.record(Event{Event: Reject, Changes: w.names(ids)})
	}
	for _, set := range d.Land {
		for _, id := range set.Changes {
			w.onTrunk[id] = true
			w.waits = append(w.waits, w.now-w.change(id).At)
			w.landedTime += w.change(id).Duration
		}
		w.result.Landed += len(set.Changes)
		w.record(Event{Event: Land, Changes: w.names(set.Changes)})
	}
	for _, id := range d.Stop {
		w.release(id, Cancelled)
	}
	for _, b := range d.Start {
		w.start(b)
	}
}

func (w *world) start(b planner.Build) {
	// The planner builds on top of the push in flight, which here has landed.
	applied := slices.DeleteFunc(slices.Clone(b.Applied), func(id planner.ChangeID) bool { return w.onTrunk[id] })
	j := job{id: b.ID, start: w.now, outcome: planner.Passed}
	if b.Bare {
		j.end = w.now + w.bareTime
	}
	for _, id := range b.Scope {
		j.end = max(j.end, w.now+w.change(id).Duration)
	}
	if w.flakes.Float64() < w.opts.Flake || w.breaks(applied, b.Verifies) {
		j.outcome = planner.Failed
	}
	at, _ := slices.BinarySearchFunc(w.running, j, func(a, b job) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.id, b.id))
	})
	w.running = slices.Insert(w.running, at, j)
	w.result.Builds++
	w.record(Event{Event: Start, Build: buildName(b.ID), Applied: w.names(applied), Scope: w.names(b.Scope)})
}

func (w *world) release(id planner.BuildID, outcome planner.Outcome) {
	i := slices.IndexFunc(w.running, func(j job) bool { return j.id == id })
	w.workerTime += w.now - w.running[i].start
	w.running = slices.Delete(w.running, i, i+1)
	w.record(Event{Event: End, Build: buildName(id), Outcome: outcome})
}

// breaks reports whether any of the verified targets is really broken on trunk
// plus the applied changes.
func (w *world) breaks(applied []planner.ChangeID, verified planner.Targets) bool {
	for _, id := range applied {
		c := w.change(id)
		if c.Broken && c.Targets.Overlaps(verified) {
			return true
		}
		for _, other := range w.clashes[id] {
			theirs := w.change(other).Targets
			both := func(t planner.Target) bool { return verified.Touches(t) && c.Targets.Covers(t) && theirs.Covers(t) }
			if (w.onTrunk[other] || slices.Contains(applied, other)) && slices.ContainsFunc(slices.Concat(c.Targets, theirs), both) {
				return true
			}
		}
	}
	return false
}

func (w *world) clock() time.Time { return time.Unix(0, 0).Add(seconds(w.now)) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
