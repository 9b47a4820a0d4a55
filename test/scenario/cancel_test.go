package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Each row catches a request at one stage, with a second request behind it, and
// cancels it there.
func TestCancelAtEveryStage(t *testing.T) {
	t.Parallel()
	stages := []struct {
		// group is where the request is caught; with none, it is in a running build.
		group string
		// built says whether it can have reached a build by then.
		built   bool
		tooLate bool
	}{
		{group: "orchestrator-start"},
		{group: "orchestrator-validate"},
		{group: "runway-mergeconflictcheck"},
		{group: "orchestrator-mergeconflictsignal"},
		{group: "orchestrator-batch"},
		{group: "orchestrator-speculate"},
		{group: "runway-prepare", built: true},
		{group: "orchestrator-preparesignal", built: true},
		{group: "orchestrator-build", built: true},
		{built: true},
		{group: "orchestrator-revalidate", built: true},
		{group: "runway-merge", built: true, tooLate: true},
		{group: "orchestrator-mergesignal", built: true, tooLate: true},
	}
	for backend, s := range map[string]setup{"file": {fileGates: true}, "db": {top: []string{"gates: db"}}} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			// Only a branch that has the file "hold" waits in its build.
			s.holdOn = "hold"
			w := newWorld(t, s)
			// A cancel has the ticket renewed, which can fail a later push. A cancel that came too
			// late for that push would then hold after all.
			w.closeGate("runway-sweep")
			var onTrunk []string
			for i, at := range stages {
				caught, behind := fmt.Sprint("caught-", i), fmt.Sprint("behind-", i)
				t.Logf("%s: at %s", caught, cmp.Or(at.group, "a running build"))
				w.add(caught)
				w.add(behind)
				var (
					ids    []string
					builds []build
				)
				if at.group == "" {
					w.Write(caught, gittest.Files{"hold": ""})
					ids = w.landEach(caught, behind)
					builds = w.buildsOf(caught, behind)
				} else {
					w.closeGate(at.group)
					ids = w.landEach(caught)
					w.untilParked(at.group)
					w.eventually("its status names the gate", func() bool {
						return strings.Contains(w.get(ids[0]).Reason, at.group+", closed by tester: a test")
					})
					ids = append(ids, w.land(behind))
					if at.built {
						w.untilSays(ids[1], "build")
					}
				}

				verdict := "pending"
				w.eventually("the cancel has its verdict", func() bool {
					verdict = w.cancel(ids[0])
					return verdict != "pending"
				})
				if at.group != "" {
					w.openGate(at.group)
				}
				for _, b := range builds {
					b.awaitEnd()
				}

				w.ends(ids[1], entity.Landed)
				onTrunk = append(onTrunk, behind)
				if at.tooLate {
					assert.Equal(t, "too_late", verdict)
					w.ends(ids[0], entity.Landed)
					onTrunk = append(onTrunk, caught)
				} else {
					assert.Equal(t, "cancelled", verdict)
					w.ends(ids[0], entity.Cancelled)
				}
				built := slices.ContainsFunc(w.listBuilds(), func(b *pb.Build) bool { return slices.Contains(b.Requests, ids[0]) })
				assert.Equal(t, at.built, built, "whether it was ever in a build")
				w.trunkHas(onTrunk...)
			}
			w.openGate("runway-sweep")
		})
	}
}

func TestACancelThatCameTooLateHoldsIfThePushFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{top: []string{"gates: db"}})
	w.add("a")
	w.closeGate("runway-merge")
	id := w.land("a")
	w.untilParked("runway-merge")
	w.cancel(id)
	w.until(id, func(r *pb.Request) bool { return r.TooLate })

	w.Write(gittest.Trunk, gittest.Files{"outside": "x"})
	w.openGate("runway-merge")
	w.ends(id, entity.Cancelled)
	w.trunkHas("outside")
}

func TestACancelIsPendingWhileTheOrchestratorCannotAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, top: []string{"gates: db"}})
	w.add("a")
	id := w.land("a")
	w.closeGate("orchestrator-cancel")
	assert.Equal(t, "pending", w.cancel(id))

	w.openGate("orchestrator-cancel")
	w.ends(id, entity.Cancelled)
	w.trunkHas()
}

func TestAPausedQueueBuildsButDoesNotLand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{top: []string{"gates: db"}})
	w.add("a")
	w.add("b")
	// The pause catches a push that is already proposed.
	w.closeGate("orchestrator-revalidate")
	ids := w.landEach("a", "b")
	w.untilParked("orchestrator-revalidate")
	w.eventually("a request says that it has passed", func() bool {
		return slices.ContainsFunc(ids, func(id string) bool { return strings.HasSuffix(w.get(id).Reason, "is about to land") })
	})
	w.pause()
	w.openGate("orchestrator-revalidate")
	for _, id := range ids {
		w.untilSays(id, "when the queue is resumed")
	}

	w.crash()
	w.restart()
	assert.Contains(t, w.get(ids[0]).Reason, "paused by tester: an incident")
	w.cancel(ids[0])
	w.ends(ids[0], entity.Cancelled)
	assert.Equal(t, []string{"README.md"}, w.Paths(gittest.Trunk))
	w.resume()
	w.ends(ids[1], entity.Landed)
	w.trunkHas("b")
}
