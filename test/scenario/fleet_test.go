package scenario

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// The same story, with a kill -9 of everything in the middle of its builds, on
// each way of deploying the queue.
func TestAMixedQueueSurvivesKill9(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*testing.T) setup{
		"one process on SQLite":                    func(*testing.T) setup { return setup{} },
		"one process, with the remote on its disk": func(*testing.T) setup { return setup{byPath: true} },
		"three processes on MySQL": func(t *testing.T) setup {
			return setup{services: apart(), top: []string{"database: " + dbtest.MySQLURL(t)}}
		},
		"three processes, with storage and queues apart, and candidate branches": func(t *testing.T) setup {
			return setup{services: apart(), top: []string{"database: " + dbtest.MySQLURL(t), "queue_database: " + dbtest.MySQLURL(t)},
				build: []string{"candidate_branch: true"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := deploy(t)
			s.manual, s.command = true, "! git grep BROKEN && ! { test -e left && test -e right; }"
			w := newWorld(t, s)
			w.add("good")
			w.Commit("stacked", gittest.Commit{Base: "good", Files: gittest.Files{"stacked": "x"}})
			w.addBroken("broken")
			w.Write("edit", gittest.Files{"README.md": "one way\n"})
			w.Write("clash", gittest.Files{"README.md": "another\n"})
			w.add("left")
			w.add("right")
			w.add("withdrawn")
			w.add("last")
			ids := w.landEach("good", "stacked", "broken", "edit", "clash", "left", "right", "withdrawn")
			builds := w.buildsOf("good", "stacked")
			w.cancel(ids[7])
			last := w.land("last")

			w.crash()
			for _, b := range builds {
				b.awaitEnd()
			}
			w.finishBuilds()
			w.restart()

			w.allLand(ids[0], ids[1], last)
			w.ends(ids[2], entity.Rejected, "failed")
			w.ends(ids[7], entity.Cancelled)
			w.oneLands(ids[3], ids[4], "README.md")
			side := w.oneLands(ids[5], ids[6], "failed")
			w.onceEach("Change good", "Change stacked", "Change last")
			w.trunkHas("good", "stacked", "last", side)
			w.eventually("no candidate branch is left", func() bool { return len(w.candidateBranches()) == 0 })
			for _, p := range w.processes {
				p.stop()
			}
		})
	}
}

// oneLands expects one of two requests to be rejected with these words, and
// returns the branch of the other.
func (w *world) oneLands(a, b, words string) string {
	w.t.Helper()
	if entity.Status(w.ended(a).Status) != entity.Landed {
		a, b = b, a
	}
	w.ends(b, entity.Rejected, words)
	return w.ends(a, entity.Landed).Changes[0].Name
}

func TestSIGTERMEndsBuildsWithoutBlamingThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, build: []string{"retries: 0"}})
	w.add("a")
	id := w.land("a")
	interrupted := w.nextBuild()
	w.processes[0].stop()
	interrupted.awaitEnd()

	w.finishBuilds()
	w.restart()
	w.ends(id, entity.Landed)
	assert.Len(t, w.listBuilds(), 1)
	w.trunkHas("a")
}

// A runway that is frozen in the middle of a push loses its lease to another, and
// then carries on as if it had not.
func TestAFrozenRunwayLandsNothingTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{services: apart(), top: []string{"database: " + dbtest.MySQLURL(t)}})
	pushes := w.holdPushes("pre-receive")
	w.add("a")
	w.Write(gittest.Trunk, gittest.Files{"README.md": "no fast-forward"})
	id := w.land("a")
	late := pushes.next()
	frozen := w.processes[2]
	frozen.signal(syscall.SIGSTOP)

	pushes.letAllThrough()
	w.addProcess("runway")
	w.ends(id, entity.Landed)
	late.proceed()
	frozen.signal(syscall.SIGCONT)

	w.add("b")
	w.ends(w.land("b"), entity.Landed)
	w.onceEach("Change a", "Change b")
	w.trunkHas("a", "b")
}

func TestARequestSaysWhichServiceIsDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{services: apart(), top: []string{"database: " + dbtest.MySQLURL(t)}})
	runway := w.processes[2]
	runway.stop()
	w.add("a")
	id := w.land("a")
	assert.NotContains(t, w.get(id).Reason, "no orchestrator")
	assert.Contains(t, w.get(id).Reason, "no runway is running")

	runway.start()
	w.allLand(id)
	w.trunkHas("a")
}
