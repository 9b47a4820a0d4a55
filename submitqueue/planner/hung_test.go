package planner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// hangs reports whether b can be made, and tests a change that hangs.
func (k *checker) hangs(b *attempt) bool {
	outcome, _ := k.truth(b)
	return outcome != planner.Unbuildable && slices.ContainsFunc(b.Applied, func(id planner.ChangeID) bool {
		return k.changes[id].hangs && k.changes[id].Targets.Overlaps(b.Verifies)
	})
}

// dependsOnHung reports whether a pending change hangs, or cannot be judged before one that does.
func (k *checker) dependsOnHung(id planner.ChangeID) bool {
	if !slices.Contains(k.pending, id) {
		return false
	}
	c := k.changes[id]
	return c.hangs || slices.ContainsFunc(c.StackedOn, k.dependsOnHung)
}

// outlastHangs stirs the queue, and then lets every build end that can. The others overrun.
// When nothing more can happen, only the changes that hang may be left.
func (r *run) outlastHangs() {
	r.stir()
	r.setOutage(nil)
	if r.red(r.trunk) || r.outages > 0 || r.mayFlake {
		r.pushFromOutside(planner.Targets{planner.Everything}, "") // which mends trunk, and shows that
	}
	r.pause(false)
	for steps := 0; ; steps++ {
		r.expect(steps < 50+30*len(r.changes), "the queue does not come to rest")
		r.in.Now = r.in.Now.Add(time.Minute)
		r.plan()
		ending := slices.DeleteFunc(slices.Clone(r.running), r.hangs)
		unreported := slices.DeleteFunc(slices.Clone(r.running), func(b *attempt) bool { return b.overran || !r.hangs(b) })
		switch {
		case r.pushing != nil:
			r.answerPush(true)
		case len(ending) > 0 && (len(unreported) == 0 || !r.oneIn(4)):
			r.finish(ending[r.pick(len(ending))])
		case len(unreported) > 0:
			r.overrun(unreported[r.pick(len(unreported))])
		default:
			heldUp := slices.DeleteFunc(slices.Clone(r.pending), r.dependsOnHung)
			// Outside pushes can make a good change's builds look as slow as those of a hung one.
			looksHung := func(id planner.ChangeID) bool { return r.state.Change(id).OwnOverruns() > 0 }
			r.expect(len(heldUp) == 0 || (len(r.running) >= r.cfg.Workers && slices.ContainsFunc(heldUp, looksHung)), "changes %v wait for a hung one", heldUp)
			return
		}
	}
}

func TestHungChangesHoldUpNoOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRun(dice(rapid.Uint64().Draw(t, "seed")))
		r.hanging, r.incidents = true, false // a hotfix keeps its worker until its timeout
		require.NoError(t, r.firstViolation(r.outlastHangs))
	})
}
