package scenario

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestSquashedCommitsHoldOnlyTheirOwnChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{queue: []string{"strategy: squash"}})
	w.add("a")
	w.add("b")
	w.Write(gittest.Trunk, gittest.Files{"later": "trunk moved on\n"})

	for i, id := range w.landTogether("a", "b") {
		commit := w.ends(id, entity.Landed).Commit
		assert.Equal(t, "A\t"+[]string{"a", "b"}[i], w.Git("diff", "--name-status", commit+"^", commit))
	}
	w.trunkHas("later", "a", "b")
}

func TestARepeatedDiffAndAnEmptyCommitLandWithoutDuplicates(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	w.Write("first", gittest.Files{"same": "text\n"})
	w.Write("second", gittest.Files{"same": "text\n"})
	w.Commit("empty", gittest.Commit{})
	w.add("behind")

	w.allLand(w.landTogether("first", "second", "empty", "behind")...)
	assert.Len(t, strings.Fields(w.Git("rev-list", "--full-history", gittest.Trunk, "--", "same")), 1)
	assert.NotContains(t, w.Log(gittest.Trunk), "Change second")

	// Landing them again adds nothing.
	trunk := w.Head(gittest.Trunk)
	w.allLand(w.landEach("first", "second", "empty", "behind")...)
	assert.Equal(t, trunk, w.Head(gittest.Trunk))
	w.trunkHas("same", "behind")
}

func TestAForcePushedBranchIsCancelled(t *testing.T) {
	t.Parallel()
	for name, poll := range map[string]string{"seen during the build": "50ms", "seen just before landing": "1h"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{manual: true, queue: []string{"poll: " + poll}})
			w.add("a")
			id := w.land("a")
			b := w.nextBuild()
			head := w.Commit("a", gittest.Commit{Base: gittest.Trunk, Files: gittest.Files{"unreviewed": "x"}}).Head
			if poll == "1h" {
				b.proceed()
			}
			w.ends(id, entity.Cancelled, head.Short())
			b.awaitEnd()
			w.trunkHas()
		})
	}
}

func TestAFollowUpCommitReplacesItsRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, queue: []string{"poll: 1h"}})
	w.add("a")
	old := w.land("a")
	first := w.nextBuild()
	w.Write("a", gittest.Files{"more": "more\n"})
	replacement := w.land("a")
	w.finishBuilds(append(w.buildsOf("more"), first)...)

	w.ends(old, entity.Cancelled)
	w.ends(replacement, entity.Landed)
	w.trunkHas("a", "more")
}

func TestAnOutsidePushSurvivesAndIsBuiltOn(t *testing.T) {
	t.Parallel()
	// Each lets the first build pass and calls push at its own moment.
	for name, story := range map[string]func(w *world, first build, push func()){
		"during the build": func(_ *world, first build, push func()) {
			push()
			first.proceed()
		},
		"before runway looks": func(w *world, first build, push func()) {
			w.closeGate("runway-merge")
			first.proceed()
			w.untilParked("runway-merge")
			push()
			w.openGate("runway-merge")
		},
		"while the push is on the wire": func(w *world, first build, push func()) {
			pushes := w.holdPushes("pre-receive")
			first.proceed()
			ours := pushes.next()
			push()
			ours.proceed()
			pushes.letAllThrough()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{manual: true, top: []string{"gates: db"}, queue: []string{"poll: 1h"}})
			w.add("a")
			id := w.land("a")
			var outside entity.SHA
			story(w, w.nextBuild(), func() { outside = w.Write(gittest.Trunk, gittest.Files{"outside": "x"}).Head })

			second := w.nextBuild()
			assert.Equal(t, []string{"a", "outside"}, second.files)
			assert.Equal(t, outside, w.Head(gittest.Trunk), "nothing lands until it is built on the push")
			w.finishBuilds(second)
			assert.Equal(t, second.commit, w.ends(id, entity.Landed).Commit)
			w.trunkHas("a", "outside")
		})
	}
}

func TestOfTwoEditsToOneLineTheSecondIsRejected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	for _, branch := range []string{"a", "b", "c"} {
		w.Write(branch, gittest.Files{"README.md": "from " + branch})
	}
	a := w.land("a")
	building := w.nextBuild()
	b := w.land("b")
	w.untilSays(b, "build")
	building.proceed()
	w.ends(a, entity.Landed)
	w.finishBuilds()
	w.ends(b, entity.Rejected, "README.md", a)

	// The same goes for one that comes after the landing.
	w.ends(w.land("c"), entity.Rejected, "README.md", a)
	assert.Equal(t, "from a", w.Read(gittest.Trunk, "README.md"))
	w.trunkHas()
}

func TestOfTwoEditsToOneLineTheSecondLandsIfTheFirstFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.Write("a", gittest.Files{"README.md": "BROKEN"})
	w.Write("b", gittest.Files{"README.md": "from b"})
	a := w.land("a")
	building := w.nextBuild()
	b := w.land("b")
	w.untilSays(b, "build")
	w.finishBuilds(building)

	w.ends(a, entity.Rejected)
	w.ends(b, entity.Landed)
	assert.Equal(t, "from b", w.Read(gittest.Trunk, "README.md"))
	w.trunkHas()
}

func TestAStackLandsEachCommitOnce(t *testing.T) {
	t.Parallel()
	for _, lower := range []string{"rebase", "squash", "merge"} {
		t.Run(lower, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{})
			var files []string
			for _, upper := range []string{"rebase", "squash", "merge"} {
				a, b := "a-"+upper, "b-"+upper
				w.add(a)
				w.Commit(b, gittest.Commit{Base: a, Files: gittest.Files{a: "edited\n", b: "b\n"}})
				w.Write(gittest.Trunk, gittest.Files{"README.md": "no fast-forward for " + a})
				w.allLand(
					w.submit(&pb.LandRequest{Changes: []string{a}, Strategy: lower}),
					w.submit(&pb.LandRequest{Changes: []string{b}, Strategy: upper}),
				)
				w.onceEach("Change "+a, "Change "+b)
				assert.Equal(t, "edited\n", w.Read(gittest.Trunk, a))
				files = append(files, a, b)
			}
			w.trunkHas(files...)
		})
	}
}

func TestAStackFallsWithItsBase(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, content string) *world {
		t.Parallel()
		w := newWorld(t, setup{top: []string{"gates: db"}})
		w.Write("a", gittest.Files{"a": content})
		w.Commit("b", gittest.Commit{Base: "a", Files: gittest.Files{"b": "b\n"}})
		return w
	}
	t.Run("rejected by a build", func(t *testing.T) {
		w := start(t, "BROKEN\n")
		w.closeGate("orchestrator-start")
		ids := w.landEach("a", "b")
		w.openGate("orchestrator-start")
		w.ends(ids[0], entity.Rejected)
		w.ends(ids[1], entity.Cancelled, ids[0])
		w.trunkHas()
	})
	t.Run("rejected for a conflict", func(t *testing.T) {
		w := start(t, "ours\n")
		w.Write(gittest.Trunk, gittest.Files{"a": "theirs\n"})
		w.closeGate("orchestrator-start")
		ids := w.landEach("a", "b")
		w.openGate("orchestrator-start")
		w.ends(ids[0], entity.Rejected)
		w.ends(ids[1], entity.Cancelled, ids[0])
		w.trunkHas("a")
	})
	t.Run("cancelled before either is checked", func(t *testing.T) {
		w := start(t, "a\n")
		w.closeGate("orchestrator-start")
		ids := w.landEach("a", "b")
		w.cancel(ids[0])
		w.ends(ids[0], entity.Cancelled)
		w.openGate("orchestrator-start")
		w.ends(ids[1], entity.Cancelled, ids[0])
		w.trunkHas()
	})
	t.Run("cancelled after both passed, the base submitted last", func(t *testing.T) {
		w := start(t, "a\n")
		w.pause()
		ids := w.landEach("b", "a")
		w.untilSays(ids[1], "when the queue is resumed")
		w.cancel(ids[1])
		w.ends(ids[0], entity.Cancelled, ids[1])
		w.resume()
		w.trunkHas()
	})
}

func TestASquashCreditsEveryAuthor(t *testing.T) {
	t.Parallel()
	const first, second = "First Author <first@example.com>", "Second Author <second@example.com>"
	w := newWorld(t, setup{queue: []string{"strategy: squash"}})
	w.Commit("a", gittest.Commit{Author: first, Message: "Add one\n\nBecause of this.", Files: gittest.Files{"one": "1"}})
	w.Commit("a", gittest.Commit{Author: second, Message: "Add two", Files: gittest.Files{"two": "2"}})

	commit := w.ends(w.land("a"), entity.Landed).Commit
	show := func(format string) string { return w.Git("show", "--no-patch", "--format="+format, commit) }
	assert.Equal(t, first, show("%an <%ae>"))
	assert.Equal(t, "SubmitQueue", show("%cn"))
	assert.Equal(t, second, strings.TrimSpace(show("%(trailers:key=Co-authored-by,valueonly)")))
	for _, words := range []string{"Add one", "Because of this.", "Add two"} {
		assert.Contains(t, show("%B"), words)
	}
	assert.Len(t, w.Log(gittest.Trunk), 2)
	w.trunkHas("one", "two")
}

func TestRefsAndPathsStayData(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{})
	canary := filepath.Join(w.dir, "canary")
	files := []string{"--help", "$(touch canary)", " naïve \"quoted\"\nsecond line", "*"}
	branches := []string{"--upload-pack=touch${IFS}" + canary, "$(touch${IFS}" + canary + ")", "a;b|c&'d\"`id`", "HEAD"}
	var ids []string
	for i, branch := range branches {
		w.Write(branch, gittest.Files{files[i]: "data\n"})
		ids = append(ids, w.land(branch))
	}
	w.allLand(ids...)

	w.Commit("clash", gittest.Commit{Base: w.Git("rev-list", "--max-parents=0", gittest.Trunk), Files: gittest.Files{files[0]: "other\n"}})
	out, code := w.sq("land", "--wait", "--", "clash")
	assert.Equal(t, 1, code)
	assert.Contains(t, out, files[0])
	assert.NoFileExists(t, canary)
	w.trunkHas(files...)
}

func TestADeletedBranchIsCancelled(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	w.add("a")
	w.add("b")
	ids := w.landEach("a", "b")
	builds := w.buildsOf("a", "b")
	w.Delete("a")
	w.finishBuilds(builds...)

	w.ends(ids[0], entity.Cancelled, "deleted")
	w.ends(ids[1], entity.Landed)
	w.trunkHas("b")
}

func TestABranchMergedByHandAndDeletedHasLanded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true})
	head := w.add("a").Head
	id := w.land("a")
	b := w.nextBuild()
	w.ForcePush(gittest.Trunk, "a")
	w.Delete("a")
	w.finishBuilds(b)

	assert.EqualValues(t, head, w.ends(id, entity.Landed).Commit)
	assert.Equal(t, head, w.Head(gittest.Trunk))
	w.trunkHas("a")
}

func TestACandidateBranchNamesOneCommitWhileItsBuildLives(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{manual: true, top: []string{"gates: db"}, build: []string{"retries: 0", "candidate_branch: true"}})
	w.add("a")
	w.add("b")
	a := w.land("a")
	first := w.nextBuild()
	b := w.land("b")
	second := w.nextBuild()
	require.Equal(t, []string{"a", "b"}, second.files)

	// The plan moves on, and the second build fails before anyone can stop it.
	w.closeGate("orchestrator-speculate")
	w.cancel(a)
	w.ends(a, entity.Cancelled)
	second.order("exit 1")
	second.awaitEnd()
	w.openGate("orchestrator-speculate")

	third := w.nextBuild()
	assert.Equal(t, []string{"b"}, third.files)
	w.eventually("only the live build has a branch", func() bool { return slices.Equal(w.candidateBranches(), []string{third.branch}) })
	assert.NotContains(t, []string{first.branch, second.branch}, third.branch)
	assert.EqualValues(t, third.commit, w.Head(third.branch))
	w.finishBuilds(third)
	w.ends(b, entity.Landed)
	w.trunkHas("b")
}
