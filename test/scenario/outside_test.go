package scenario

import (
	"testing"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// The outside push comes between a landing and the queue's record of that landing, and no poll finds it.
func TestARequestIsJudgedOnATrunkThatHasEveryEarlierOutsidePush(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// before and after are pushed to trunk on either side of the landing. Only after lets the change pass.
		before, after gittest.Files
	}{
		"a conflict": {before: gittest.Files{"mine": "theirs\n"}, after: gittest.Files{"mine": "mine\n"}},
		"a failure":  {before: gittest.Files{"needed": "no\n"}, after: gittest.Files{"needed": "yes\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{top: []string{"gates: db"}, queue: []string{"poll: 1h"}, command: "! { test -e user && grep -s no needed; }"})
			w.Write("change", gittest.Files{"mine": "mine\n", "user": "user\n"})
			w.Write(gittest.Trunk, c.before)
			w.add("ahead")
			w.closeGate("orchestrator-mergesignal")
			ahead := w.land("ahead")
			w.untilParked("orchestrator-mergesignal")

			w.Write(gittest.Trunk, c.after)
			w.closeGate("runway-mergeconflictcheck")
			id := w.land("change")
			w.untilParked("runway-mergeconflictcheck")
			w.openGate("orchestrator-mergesignal")
			w.ends(ahead, entity.Landed)
			w.openGate("runway-mergeconflictcheck")
			w.ends(id, entity.Landed)
		})
	}
}
