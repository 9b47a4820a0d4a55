package scenario

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// refuseCandidates makes the remote refuse every push to a branch under sq/.
func (w *world) refuseCandidates() {
	w.Hook("update", `case "$1" in refs/heads/sq/*) echo no candidate branches here; exit 1; esac`)
}

func TestALocalBuildPushesNoCandidateBranch(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*testing.T) setup{
		"in one process": func(*testing.T) setup { return setup{} },
		"with runway apart": func(t *testing.T) setup {
			return setup{services: apart(), top: []string{"database: " + dbtest.MySQLURL(t)}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := deploy(t)
			s.manual = true
			w := newWorld(t, s)
			w.refuseCandidates()
			w.add("a")
			w.Write(gittest.Trunk, gittest.Files{"README.md": "moved on, so a must be copied\n"})
			id := w.land("a")
			b := w.nextBuild()
			w.finishBuilds(b)
			assert.Equal(t, b.commit, w.ends(id, entity.Landed).Commit)
		})
	}
}

func TestALocalBuildsCommitIsMadeAgainIfItIsLost(t *testing.T) {
	t.Parallel()
	key := gittest.NewSigningKey(t, "ed25519")
	w := newWorld(t, setup{manual: true, queue: []string{"committer: {name: First}"}})
	w.refuseCandidates()
	w.add("a")
	w.Write(gittest.Trunk, gittest.Files{"README.md": "moved on, so a must be copied\n"})
	id := w.land("a")
	first := w.nextBuild()

	// The next process has neither the commit nor the committer that made it.
	w.crash()
	first.awaitEnd()
	w.removeCache(filepath.Join(w.processes[0].dataDir, "git"))
	w.editConfig("name: First", fmt.Sprintf("name: Second, signing_key: %q", key.Path))
	w.restart()
	again := w.nextBuild()
	assert.Equal(t, first.branch, again.branch, "it is the same build")
	assert.NotEqual(t, first.commit, again.commit)
	w.finishBuilds(again)
	w.ends(id, entity.Landed)
	w.trunkHas("a")
}

func TestCandidateBranchesGoWhenTheyAreNoLongerAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{holdOn: "a", build: []string{"candidate_branch: true"}})
	w.add("a")
	id := w.land("a")
	require.Equal(t, []string{w.nextBuild().branch}, w.candidateBranches())
	w.crash()
	w.finishBuilds()
	w.editConfig("candidate_branch: true", "candidate_branch: false")
	w.restart()
	w.ends(id, entity.Landed)
	w.eventually("no candidate branch is left", func() bool { return len(w.candidateBranches()) == 0 })
}
