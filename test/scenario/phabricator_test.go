package scenario

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/phabtest"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// newPhabricatorWorld gives the server its token in a variable whose name does
// not look secret, and a git that records its arguments in the file gitArgs.
func newPhabricatorWorld(t *testing.T, s setup) (w *world, phab *phabtest.Server, gitArgs string) {
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	bin := t.TempDir()
	gitArgs = filepath.Join(bin, "git-args")
	gittest.Script(t, filepath.Join(bin, "git"), fmt.Sprintf(`echo "$@" >>%q; exec %q "$@"`, gitArgs, git))
	s.prepare = func(w *world, s *setup) {
		phab = phabtest.New(t, w.Remote)
		w.env = append(w.env, "CONDUIT="+phabtest.Token, "PATH="+bin+":"+os.Getenv("PATH"))
		s.queue = append(s.queue, "phabricator:",
			"  url: "+phab.URL, "  token: ${CONDUIT}", "  repository: "+phabtest.Repository, "  staging: "+newGitHost(phab.Staging).url)
	}
	w = newWorld(t, s)
	return w, phab, gitArgs
}

func TestRevisionsLandByEitherRouteOnSeparateProcesses(t *testing.T) {
	t.Parallel()
	w, phab, _ := newPhabricatorWorld(t, setup{
		services: apart(), top: []string{"database: " + dbtest.MySQLURL(t), "gates: db"}, queue: []string{"analyzer: fileoverlap"},
	})
	patched := phab.Propose("patched", gittest.Files{"patched": "\x00binary"}, phabtest.Diff{})
	staged := phab.Propose("staged", gittest.Files{"staged": "\x00only in staging"}, phabtest.Diff{Staged: true, SkipBinaries: true})
	lower := phab.Propose("stack", gittest.Files{"stack": "lower\n"}, phabtest.Diff{Staged: true})
	upper := phab.Propose("stack", gittest.Files{"stack": "upper\n"}, phabtest.Diff{})
	w.add("branch")

	// Only the gateway has these commits while their revisions change.
	w.closeGate("orchestrator-start")
	ids := []string{w.land(patched), w.land(phab.URL + "/" + staged), w.land(lower, upper), w.land("branch")}
	phab.Edit(patched, func(r *phabtest.Revision) { r.Title = "Edited since" })
	phab.Stage(lower, "")
	phab.Stage(upper, "stack")
	assert.Equal(t, ids[0], w.land(patched), "the same diff is the same request")
	w.openGate("orchestrator-start")

	w.allLand(ids...)
	w.trunkHas("patched", "staged", "stack", "branch")
	assert.Equal(t, "\x00binary", w.Read(gittest.Trunk, "patched"))
	assert.Equal(t, "\x00only in staging", w.Read(gittest.Trunk, "staged"))
	assert.Equal(t, "upper\n", w.Read(gittest.Trunk, "stack"))
	assert.Equal(t, gittest.Author+"\npatched\n\nReviewed By: reviewer\n\nDifferential Revision: "+phab.URL+"/D1\n",
		w.Git("log", "-1", "--format=%an <%ae>%n%B", w.get(ids[0]).Commit))
	assert.NotContains(t, w.processes[1].output(), "failed", "the orchestrator could not read a revision")
}

func TestARevisionIsCheckedAgainBeforeItLands(t *testing.T) {
	t.Parallel()
	// Nothing but the last check can notice.
	w, phab, gitArgs := newPhabricatorWorld(t, setup{queue: []string{"poll: 1h", "strategy: merge"}, command: "env"})
	spoil := map[string]func(name string){
		"was abandoned":      func(name string) { phab.Edit(name, func(r *phabtest.Revision) { r.Status = "abandoned" }) },
		"is a draft":         func(name string) { phab.Edit(name, func(r *phabtest.Revision) { r.Status = "draft" }) },
		"is not accepted":    func(name string) { phab.Edit(name, func(r *phabtest.Revision) { r.Status = "needs-revision" }) },
		"another repository": func(name string) { phab.Edit(name, func(r *phabtest.Revision) { r.Foreign = true }) },
		"has a new diff":     func(name string) { phab.Update(name, phabtest.Diff{Head: "spoilt", Onto: "release"}) },
	}
	w.pause()
	good := w.land(phab.Propose("good", gittest.Files{"good": "x\n"}, phabtest.Diff{}))
	staged := w.land(phab.Propose("staged", gittest.Files{"staged": "\x00only in staging"}, phabtest.Diff{Staged: true, SkipBinaries: true}))
	first := phab.Propose("spoilt", gittest.Files{"spoilt": "x\n"}, phabtest.Diff{})
	names, ids := map[string]string{}, map[string]string{}
	for reason := range spoil {
		names[reason] = phab.Copy(first)
		ids[reason] = w.land(names[reason])
	}
	for reason, id := range ids {
		w.untilSays(id, "when the queue is resumed")
		spoil[reason](names[reason])
	}

	phab.FailWith(phabtest.Revoked)
	w.resume()
	w.eventually("the refusal is shown", func() bool { return strings.Contains(w.get(good).Reason, "ERR-INVALID-AUTH") })
	shown := w.get(good).Reason
	refusal, code := w.sq("land", first)
	assert.NotZero(t, code)
	assert.Contains(t, refusal, "ERR-INVALID-AUTH")
	phab.FailWith(http.StatusTooManyRequests)
	w.eventually("the throttling is shown", func() bool { return strings.Contains(w.get(good).Reason, "429") })
	phab.FailWith(0)

	w.allLand(good, staged)
	for reason, id := range ids {
		w.ends(id, entity.Cancelled, names[reason], reason)
	}
	w.trunkHas("good", "staged")

	build, _ := w.sq("logs", good)
	assert.Contains(t, build, "SQ_COMMIT=")
	args, err := os.ReadFile(gitArgs)
	require.NoError(t, err)
	assert.Contains(t, string(args), "apply")
	assert.NotContains(t, shown+refusal+build+string(args)+w.processes[0].output(), phabtest.Token)
}
