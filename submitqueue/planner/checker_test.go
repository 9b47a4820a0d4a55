package planner_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// namedTargets are those that changes name. A red trunk is red in the first.
var namedTargets = planner.Targets{"a", "b", "c", "d"}

// A subject is a change with the truth about it.
type subject struct {
	planner.Change
	broken bool
	fatal  planner.Outcome // how it cuts short every build that tests it, if it does
	hangs  bool            // no build that tests it ever ends
	stale  bool            // does not apply to trunk
	fixes  bool            // makes a red trunk green
	// It fails with breaksWith, does not apply with collidesWith, and fails
	// without needs.
	breaksWith, collidesWith, needs planner.ChangeID
}

func (c *subject) affects(t planner.Target) bool {
	return slices.Contains(c.Targets, t) || slices.Contains(c.Targets, planner.Everything)
}

// A tree is the whole history of some content: the targets of every outside push, and
// every change that has ever been put on trunk or on top of it.
type tree struct {
	pushes []planner.Targets
	// broke is how the pushes have made a build of the first target end, if they broke it.
	broke   planner.Outcome
	changes []planner.ChangeID
}

func (t tree) with(ids []planner.ChangeID) tree {
	t.changes = slices.Clone(t.changes)
	for _, id := range ids {
		if !slices.Contains(t.changes, id) {
			t.changes = append(t.changes, id)
		}
	}
	return t
}

type attempt struct {
	planner.Build
	tree    tree
	outcome planner.Outcome
	// began and ended are lengths of the story, which put events in order.
	began, ended int
	// reused is set if it passed without being run.
	reused  bool
	overran bool
	// metOutage is set if the outage was on at some moment while it ran.
	metOutage bool
}

// A checker restates the promises in the slowest and plainest way. It keeps all
// history and shares no logic with the planner.
type checker struct {
	cfg      planner.Config
	changes  map[planner.ChangeID]*subject
	pending  []planner.ChangeID
	pushing  []planner.ChangeID
	trunk    tree
	trunks   []tree // every trunk that there has been
	attempts []*attempt
	running  []*attempt
	// outage holds the targets that cannot pass just now, because a service is down.
	outage planner.Targets
	// mayFlake is false if nothing but one outage ever fails a build of good changes.
	mayFlake bool
	story    strings.Builder
}

type violation struct{ complaint, story string }

func (v violation) Error() string { return v.story + v.complaint }

func newChecker(cfg planner.Config) *checker {
	k := &checker{cfg: cfg, changes: map[planner.ChangeID]*subject{}, trunks: []tree{{}}}
	k.note("%+v", cfg)
	return k
}

func (k *checker) note(format string, args ...any) { fmt.Fprintf(&k.story, format+"\n", args...) }

func (k *checker) expect(ok bool, format string, args ...any) {
	if !ok {
		panic(violation{fmt.Sprintf(format, args...), k.story.String()})
	}
}

// expand turns Everything into every target, with one that no change names.
func expand(targets planner.Targets) planner.Targets {
	if slices.Contains(targets, planner.Everything) {
		return append(slices.Clone(namedTargets), "rest")
	}
	return targets
}

func (k *checker) fingerprint(t tree, target planner.Target) string {
	others := func(id planner.ChangeID) bool { return !k.changes[id].affects(target) }
	elsewhere := func(push planner.Targets) bool { return !slices.Contains(expand(push), target) }
	return fmt.Sprint(len(slices.DeleteFunc(slices.Clone(t.pushes), elsewhere)), slices.DeleteFunc(slices.Clone(t.changes), others))
}

func (k *checker) red(t tree) bool {
	return t.broke != "" && !slices.ContainsFunc(t.changes, func(id planner.ChangeID) bool { return k.changes[id].fixes })
}

// truth returns how a build ends if nothing flakes.
func (k *checker) truth(b *attempt) (planner.Outcome, planner.ChangeID) {
	for i, id := range b.tree.changes {
		collides := func(other planner.ChangeID) bool {
			return k.changes[id].collidesWith == other || k.changes[other].collidesWith == id
		}
		if slices.Contains(b.Applied, id) && (k.changes[id].stale || slices.ContainsFunc(b.tree.changes[:i], collides)) {
			return planner.Unbuildable, id
		}
	}
	if b.metOutage {
		return planner.Failed, 0
	}
	for _, t := range expand(b.Verifies) {
		if t == namedTargets[0] && k.red(b.tree) {
			return b.tree.broke, 0
		}
		present := func(id planner.ChangeID) bool { return slices.Contains(b.tree.changes, id) && k.changes[id].affects(t) }
		for _, id := range b.tree.changes {
			c := k.changes[id]
			lacks := c.needs != 0 && k.changes[c.needs].affects(t) && !present(c.needs)
			if c.affects(t) && c.fatal != "" {
				return c.fatal, 0
			}
			if c.affects(t) && (c.broken || lacks || present(c.breaksWith)) {
				return planner.Failed, 0
			}
		}
	}
	return planner.Passed, 0
}

func (k *checker) check(d planner.Decision, paused bool) {
	for _, e := range d.Ended {
		k.note("  end %+v", e)
		k.checkEnding(e)
		k.end(e.Change)
	}
	k.expect(len(d.Land) == 0 || (!paused && k.pushing == nil), "a push while paused or pushing")
	for _, set := range d.Land {
		k.note("  land %+v", set)
		k.checkLanding(set)
		k.pushing = append(k.pushing, set.Changes...)
	}
	for _, id := range d.Stop {
		k.note("  stop %d", id)
		k.running = slices.DeleteFunc(k.running, func(b *attempt) bool { return b.ID == id })
	}
	for _, b := range d.Start {
		k.note("  start %d: %v scope %v", b.ID, b.Applied, b.Scope)
		for _, id := range b.Applied {
			k.expect(slices.Contains(k.pending, id), "build %d holds change %d, which has ended", b.ID, id)
		}
		k.expect(len(b.Scope) <= k.cfg.MaxBatch, "build %d is more than a batch", b.ID)
		a := &attempt{Build: b, tree: k.trunk.with(b.Applied), began: k.story.Len(), metOutage: k.outage.Overlaps(b.Verifies)}
		k.attempts, k.running = append(k.attempts, a), append(k.running, a)
	}
	k.expect(len(d.Start) == 0 || len(k.running) <= k.cfg.Workers, "%d builds run at once", len(k.running))
}

func (k *checker) pendingHotfixes() []planner.ChangeID {
	return slices.DeleteFunc(slices.Clone(k.pending), func(id planner.ChangeID) bool { return !k.changes[id].Hotfix })
}

func (k *checker) stacked(id planner.ChangeID) bool {
	return slices.ContainsFunc(k.changes[id].StackedOn, func(below planner.ChangeID) bool { return slices.Contains(k.pending, below) })
}

// checkHotfixes is called after check.
func (k *checker) checkHotfixes(d planner.Decision, frozen bool) {
	for _, id := range planner.Flatten(d.Land) {
		k.expect(!frozen || k.changes[id].Hotfix, "change %d lands during a freeze", id)
	}
	hotfixes := k.pendingHotfixes()
	if len(hotfixes) != 1 || k.stacked(hotfixes[0]) {
		return
	}
	id := hotfixes[0]
	hasResult := func(b *attempt) bool {
		return (b.outcome != planner.Running || b.overran) && slices.Contains(b.Applied, id)
	}
	inTheWay := func(other planner.ChangeID) bool {
		held := frozen && other != id && slices.Contains(k.pending, other) && !slices.Contains(k.pushing, other)
		return held && k.changes[other].Targets.Overlaps(k.changes[id].Targets)
	}
	builds := func(b *attempt) bool {
		return slices.Contains(b.Scope, id) && !slices.ContainsFunc(b.Applied, inTheWay)
	}
	// Nothing can be built on top of changes that do not apply together, until their push has failed.
	unbuildable := func(b *attempt) bool { return b.outcome == planner.Unbuildable && k.pushing != nil }
	k.expect(slices.ContainsFunc(k.running, builds) || slices.ContainsFunc(k.attempts, hasResult) || slices.ContainsFunc(k.attempts, unbuildable),
		"hotfix %d has no worker", id)
}

// checkNoHotfixIsLeft is called when a frozen queue has come to rest.
func (k *checker) checkNoHotfixIsLeft() {
	for _, id := range k.pendingHotfixes() {
		c := k.changes[id]
		// One that passes only on top of an ordinary change may wait for that.
		k.expect(k.stacked(id) || k.red(k.trunk) || c.needs != 0, "hotfix %d waits for the freeze to end", id)
	}
}

func (k *checker) checkLanding(set planner.LandingSet) {
	k.expect(len(set.Changes) <= k.cfg.MaxBatch, "%v is more than a batch", set.Changes)
	after := k.trunk.with(k.pushing).with(set.Changes)
	for _, id := range set.Changes {
		k.expect(slices.Contains(k.pending, id) && !slices.Contains(k.pushing, id), "change %d lands after its end", id)
		before := after.changes[:slices.Index(after.changes, id)]
		for _, below := range k.changes[id].StackedOn {
			k.expect(slices.Contains(before, below), "change %d lands before %d, on which it is stacked", id, below)
		}
		for _, t := range expand(k.changes[id].Targets) {
			k.expect(slices.ContainsFunc(k.attempts, func(b *attempt) bool {
				return b.outcome == planner.Passed && slices.Contains(set.Evidence, b.ID) &&
					slices.Contains(expand(b.Verifies), t) && k.fingerprint(b.tree, t) == k.fingerprint(after, t)
			}), "change %d lands without evidence for %s", id, t)
		}
	}
}

func (k *checker) checkEnding(e planner.Ending) {
	c := k.changes[e.Change]
	k.expect(slices.Contains(k.pending, c.ID) && !slices.Contains(k.pushing, c.ID), "change %d ends twice", c.ID)
	if e.StackedOn != 0 {
		gone := !slices.Contains(k.pending, e.StackedOn) && !slices.Contains(k.trunk.changes, e.StackedOn)
		k.expect(gone && slices.Contains(c.StackedOn, e.StackedOn), "change %d ends with %d: not its fault", c.ID, e.StackedOn)
		return
	}
	if c.stale || slices.ContainsFunc(k.trunk.changes, func(id planner.ChangeID) bool {
		return c.collidesWith == id || k.changes[id].collidesWith == c.ID
	}) {
		return
	}
	var strikes []*attempt
	for _, b := range k.attempts {
		alone := func(trunk tree) bool {
			return !k.red(trunk) && !slices.ContainsFunc(expand(b.Verifies), func(t planner.Target) bool {
				return k.fingerprint(b.tree, t) != k.fingerprint(trunk.with([]planner.ChangeID{c.ID}), t)
			})
		}
		failed := slices.Contains([]planner.Outcome{planner.Failed, planner.CutShort, planner.Crashed}, b.outcome)
		if failed && (b.outcome == planner.Failed || b.Trial) && slices.Contains(b.Applied, c.ID) && slices.ContainsFunc(k.trunks, alone) {
			strikes = append(strikes, b)
		}
	}
	k.expect(len(strikes) > max(k.cfg.Retries, 0), "change %d is rejected after %d failures alone on a green trunk: not its fault", c.ID, len(strikes))
	if k.cfg.Retries == 0 && slices.ContainsFunc(strikes, func(b *attempt) bool { return b.outcome == planner.Failed }) {
		return
	}
	k.expect(k.controlled(c.ID, strikes), "change %d is rejected without a control", c.ID)
	k.expect(k.mayFlake || slices.ContainsFunc(strikes, func(b *attempt) bool { return !b.metOutage }), "change %d is rejected for an outage", c.ID)
}

// controlled reports whether a build without a change was run from start to end between two
// of its failures, and passed on all the targets of the first.
func (k *checker) controlled(id planner.ChangeID, failures []*attempt) bool {
	for _, control := range k.attempts {
		before := func(b *attempt) bool {
			lacks := func(t planner.Target) bool { return !slices.Contains(expand(control.Verifies), t) }
			return b.ended < control.began && !slices.ContainsFunc(expand(b.Verifies), lacks)
		}
		after := func(b *attempt) bool { return control.ended < b.began }
		if control.outcome == planner.Passed && !control.reused && !slices.Contains(control.Applied, id) &&
			slices.ContainsFunc(failures, before) && slices.ContainsFunc(failures, after) {
			return true
		}
	}
	return false
}

// setOutage starts an outage of these targets, or ends it if there are none.
func (k *checker) setOutage(targets planner.Targets) {
	k.note("outage of %v", targets)
	k.outage = targets
	for _, b := range k.running {
		b.metOutage = b.metOutage || targets.Overlaps(b.Verifies)
	}
}

func (k *checker) end(id planner.ChangeID) {
	k.pending = slices.DeleteFunc(k.pending, func(other planner.ChangeID) bool { return other == id })
}

func (k *checker) finished(b *attempt, outcome planner.Outcome) {
	b.outcome, b.ended = outcome, k.story.Len()
	k.running = slices.DeleteFunc(k.running, func(other *attempt) bool { return other == b })
}

func (k *checker) landed() {
	for _, id := range k.pushing {
		k.moveTrunk(k.trunk.with([]planner.ChangeID{id}))
		k.end(id)
	}
	k.pushing = nil
}

// outsidePush breaks or mends trunk, if it affects the first target.
func (k *checker) outsidePush(targets planner.Targets, breaks planner.Outcome) {
	if !slices.Contains(expand(targets), namedTargets[0]) {
		breaks = k.trunk.broke
	}
	k.note("outside push to %v, leaving trunk broken: %q", targets, breaks)
	k.moveTrunk(tree{pushes: append(slices.Clip(k.trunk.pushes), targets), broke: breaks, changes: k.trunk.changes})
}

func (k *checker) moveTrunk(to tree) { k.trunk, k.trunks = to, append(k.trunks, to) }
