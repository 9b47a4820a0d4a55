package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

type edits = map[int]gittest.Files

const (
	// byHint leaves it to Ingest to tell of each push.
	byHint    = "poll: 1h,"
	libAndApp = byHint + `analyzer: {paths: {lib: {files: ["lib/**"]}, app: {files: ["app/**"], deps: [lib]}, doc: {files: ["doc/**"]}}},`
)

func slow(path string) gittest.Files { return gittest.Files{path: "SLOW\n"} }
func fine(path string) gittest.Files { return gittest.Files{path: "fine\n"} }

// One "sq serve stovepipe" on SQLite watches a queue, with no build, for each story.
func TestStovepipeAlone(t *testing.T) {
	t.Parallel()
	hooked := newReceiver(t, 200)
	stories := map[string]struct {
		pipeSetup
		tell func(*testing.T, *pipe)
	}{
		"one-worker":   {pipeSetup{queue: byHint}, func(t *testing.T, p *pipe) { oneOf64(t, p, hooked) }},
		"four-workers": {pipeSetup{queue: byHint, stovepipe: "parallel: 4,"}, fourWorkers},
		"flaky":        {pipeSetup{queue: byHint}, aFlakySuite},
		"two-breaks":   {pipeSetup{queue: byHint}, twoBreakages},
		"mended":       {pipeSetup{queue: byHint}, aBreakMendedInTheRange},
		"merges":       {pipeSetup{queue: "poll: 500ms,"}, mergesFoundByPolling},
		"pulled":       {pipeSetup{queue: byHint, stovepipe: "retries: 0,"}, aPullMerge},
		"born-red":     {pipeSetup{queue: byHint}, redFromTheStart},
		"rewritten":    {pipeSetup{queue: "poll: 500ms,"}, aForcePush},
		"targets":      {pipeSetup{queue: libAndApp, stovepipe: "retries: 0,"}, greenPerTarget},
		"service-down": {pipeSetup{queue: "poll: 100ms, recheck: 100ms,", command: `test ! -e "$TALLY.down" || exit 1; `}, aServiceGoesDown},
		"outages":      {pipeSetup{queue: "poll: 500ms, recheck: 1s,", stovepipe: "retries: 0,"}, outagesAreNotRed},
	}
	w := idleWorld(t)
	// Neither this gate nor the file backend applies to stovepipe.
	w.env = []string{"CONSUMER_GATE_DIR=" + w.dir}
	gittest.Script(t, filepath.Join(w.dir, "gates/stovepipe-process/all"), "")
	w.configure("max_local_builds: 64", "hooks:", hooked.config("chat", "queues: [one-worker]"))
	pipes := map[string]*pipe{}
	for name, s := range stories {
		pipes[name] = w.watch(name, gittest.NewRemote(t), s.pipeSetup)
	}
	pipes["born-red"].push("main", 3, edits{1: slow("x")})
	w.addProcess("stovepipe")
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			p := pipes[name]
			p.dial(t, w.processes[0])
			p.settled()
			s.tell(t, p)
		})
	}
}

// rounds counts the moments at which builds were started, the first build's aside.
func rounds(trunk *pb.TrunkResponse) int {
	starts := map[time.Time]bool{}
	for _, b := range trunk.Builds {
		starts[b.StartedAt.AsTime()] = true
	}
	return len(starts) - 1
}

func oneOf64(t *testing.T, p *pipe, hooked *receiver) {
	commits := p.push("main", 64, edits{41: slow("x")})
	p.ingest()
	trunk := p.settled()
	require.Equal(t, commits[41:42], culprits(trunk))
	assert.Len(t, trunk.Builds, 1+9, "one of the green commit, seven to search and two retries")
	assert.Equal(t, 9, rounds(trunk))
	assert.Equal(t, string(commits[40])+"\n", p.says(0, "green"))
	assert.Contains(t, p.says(0, "trunk"), "Culprit "+commits[41].Short()+" Commit 41\n  by Author 41 <a41@example.com>; pushed from outside")
	assert.Equal(t, "x:SLOW\n", p.says(0, "trunk", "--log", "10"))
	assert.Equal(t, commits[63], p.hears(hooked, hook.TrunkRed).Trunk.Commit)
	culprit := p.hears(hooked, hook.TrunkCulprit).Trunk
	assert.Equal(t, []any{commits[41], "Author 41 <a41@example.com>"}, []any{culprit.Commit, culprit.Author})

	fix := p.push("main", 1, edits{0: fine("x")})[0]
	assert.True(t, p.settled().Culprits[0].Fixed)
	assert.Equal(t, fix, p.green(""))
	assert.Equal(t, fix, p.hears(hooked, hook.TrunkGreen).Trunk.Commit)
	p.promotedSoundly(fix)
	assert.Contains(t, p.says(2, "revert", string(fix)), "does not run the service")
}

func fourWorkers(t *testing.T, p *pipe) {
	commits := p.push("main", 64, edits{41: slow("x")})
	trunk := p.settled()
	assert.Equal(t, commits[41:42], culprits(trunk))
	assert.LessOrEqual(t, rounds(trunk), 8)
	t.Logf("%d builds in %d rounds", len(trunk.Builds)-1, rounds(trunk))
	p.promotedSoundly(commits[40])
}

func aFlakySuite(t *testing.T, p *pipe) {
	tip := p.push("main", 1, edits{0: fine("flaky")})[0]
	trunk := p.settled()
	assert.Equal(t, []string{"green", "passed", "failed"}, []string{trunk.Health, trunk.Builds[0].Status, trunk.Builds[1].Status})
	assert.Equal(t, tip, p.green(""))

	// Every probe now fails at first, whether or not its commit is broken.
	commits := p.push("main", 4, edits{2: slow("x")})
	assert.Equal(t, commits[2:3], culprits(p.settled()))
	p.promotedSoundly(commits[1])
}

func twoBreakages(t *testing.T, p *pipe) {
	commits := p.push("main", 8, edits{2: slow("x"), 5: slow("y")})
	assert.Equal(t, commits[2:3], culprits(p.settled()))

	// The first hid the second, and mending it earns no blame.
	p.push("main", 1, edits{0: fine("x")})
	trunk := p.settled()
	assert.Equal(t, "red", trunk.Health)
	assert.Equal(t, commits[2:3], culprits(trunk))
	assert.Equal(t, commits[1], p.green(""))
	p.promotedSoundly(p.push("main", 1, edits{0: fine("y")})[0])
}

func aBreakMendedInTheRange(t *testing.T, p *pipe) {
	commits := p.push("main", 8, edits{2: slow("x"), 5: fine("x")})
	trunk := p.settled()
	assert.Empty(t, trunk.Culprits)
	assert.Len(t, trunk.Builds, 2)
	assert.Equal(t, commits[7], p.green(""))

	commits = p.push("main", 8, edits{0: slow("x"), 2: {"x": "mended"}, 6: slow("y")})
	assert.Equal(t, commits[6:7], culprits(p.settled()))
	p.promotedSoundly(commits[5])
}

func mergesFoundByPolling(t *testing.T, p *pipe) {
	p.Write("side", slow("x"))
	p.Write("side", fine("z"))
	before := p.Write("next", fine("y")).Head
	merge := p.Commit("next", gittest.Commit{Merge: "side", Files: gittest.Files{"x": "SLOW\n", "z": "fine\n"}}).Head
	p.Write("next", fine("w"))
	p.ForcePush("main", "next")
	trunk := p.settled()
	assert.Equal(t, []entity.SHA{merge}, culprits(trunk))
	assert.Len(t, trunk.Commits, 4, "those of the side branch are not trunk's")
	p.promotedSoundly(before)
}

// The merge has trunk as its second parent, so the green commit leaves the line.
func aPullMerge(t *testing.T, p *pipe) {
	p.Write("mine", fine("x"))
	green := p.push("main", 2, nil)[1]
	p.settled()
	merge := p.Commit("mine", gittest.Commit{Merge: "main", Files: slow("y")}).Head
	p.Write("mine", fine("z"))
	p.ForcePush("main", "mine")
	p.ingest()
	assert.Equal(t, []entity.SHA{merge}, culprits(p.settled()))
	assert.Equal(t, green, p.green(""))
	p.promotedSoundly(p.push("main", 1, edits{0: fine("y")})[0])
}

func redFromTheStart(t *testing.T, p *pipe) {
	trunk := p.settled()
	assert.Equal(t, "red", trunk.Health)
	assert.Len(t, trunk.Commits, 1, "it begins at the tip")
	assert.Contains(t, p.says(1, "green"), "no commit of born-red has been found green yet")
	p.push("main", 2, nil)
	assert.Empty(t, p.settled().Culprits)
	assert.Empty(t, p.Head("verified"))
	p.promotedSoundly(p.push("main", 1, edits{0: fine("x")})[0])
}

func aForcePush(t *testing.T, p *pipe) {
	root := p.Head("main")
	commits := p.push("main", 2, edits{1: slow("x")})
	assert.Equal(t, commits[1:], culprits(p.settled()))

	// Dropping only the culprit needs no build.
	p.ForcePush("main", string(commits[0]))
	trunk := p.settled()
	assert.Equal(t, "green", trunk.Health)
	assert.Empty(t, trunk.Culprits)

	// Dropping what was promoted leaves the branch where it is.
	others := p.push(string(root), 2, edits{0: fine("y"), 1: slow("z")})
	assert.Equal(t, others[1:], culprits(p.settled()))
	assert.Equal(t, others[0], p.green(""))
	p.await("the promotion is refused", func(t *pb.TrunkResponse) bool {
		return strings.Contains(strings.Join(t.Troubles, ""), others[0].Short()+" does not contain, and it only moves forward")
	})
	p.promotedSoundly(commits[0])

	p.Delete("verified")
	p.await("the branch is made again", func(t *pb.TrunkResponse) bool { return len(t.Troubles) == 0 })
	p.promotedSoundly(others[0])
}

func greenPerTarget(t *testing.T, p *pipe) {
	commits := p.push("main", 3, edits{0: fine("lib/a"), 1: slow("app/a"), 2: fine("app/b")})
	trunk := p.settled()
	assert.Equal(t, string(commits[2])+"\n", p.says(0, "green", "--target", "lib"))
	assert.Equal(t, []entity.SHA{commits[0], commits[0]}, []entity.SHA{p.green("app"), p.green("")})
	assert.False(t, slices.ContainsFunc(trunk.Builds, func(b *pb.Build) bool { return b.Targets[0] == "lib" }))
	assert.Contains(t, p.says(2, "green", "--target", "lbi"), "the targets are: app, doc, lib")

	// While app is broken, lib is still verified and doc's own culprit is found.
	more := p.push("main", 3, edits{0: fine("doc/a"), 1: slow("doc/b"), 2: fine("lib/b")})
	assert.Equal(t, []entity.SHA{more[1], commits[1]}, culprits(p.settled()))
	assert.Equal(t, []entity.SHA{more[2], more[0]}, []entity.SHA{p.green("lib"), p.green("doc")})
	p.promotedSoundly(commits[0])
}

func outagesAreNotRed(t *testing.T, p *pipe) {
	root := p.Head("main")
	troubled := func(words string) {
		trunk := p.await("stovepipe "+words, func(t *pb.TrunkResponse) bool { return strings.Contains(strings.Join(t.Troubles, ""), words) })
		assert.Equal(t, []string{"green", string(root)}, []string{trunk.Health, trunk.Green})
	}
	require.NoError(t, os.Rename(p.Dir, p.Dir+".away"))
	troubled("cannot read trunk")
	require.NoError(t, os.Rename(p.Dir+".away", p.Dir))

	doom := filepath.Join(t.TempDir(), "doom")
	require.NoError(t, os.WriteFile(doom, nil, 0o600))
	tip := p.push("main", 1, edits{0: {"doomed": doom}})[0]
	p.await("a build is given up", func(t *pb.TrunkResponse) bool {
		return slices.ContainsFunc(t.Builds, func(b *pb.Build) bool { return b.Status == "impossible" })
	})
	troubled("ended from outside")
	require.NoError(t, os.Remove(doom))
	assert.Empty(t, p.settled().Troubles)
	p.promotedSoundly(tip)
}

func aServiceGoesDown(t *testing.T, p *pipe) {
	down := p.tally + ".down"
	require.NoError(t, os.WriteFile(down, nil, 0o600))
	tip := p.push("main", 3, nil)[2]
	p.await("the control fails", func(t *pb.TrunkResponse) bool {
		return strings.Contains(strings.Join(t.Troubles, ""), "no commit is blamed")
	})
	require.NoError(t, os.Remove(down))
	trunk := p.await("the tip passes", func(t *pb.TrunkResponse) bool { return t.Green == string(tip) })
	assert.Empty(t, trunk.Culprits)
}
