package services_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// An analyzed queue notes each build's targets. Its commands find $SHARED, a
// directory with the named pipe "signal".
type analyzed struct {
	*gittest.Remote
	cfg    *config.Config
	shared string
}

func newAnalyzed(t *testing.T, analyzer, build string) analyzed {
	t.Parallel()
	q := analyzed{Remote: gittest.NewRemote(t), shared: t.TempDir()}
	require.NoError(t, syscall.Mkfifo(filepath.Join(q.shared, "signal"), 0o600))
	var err error
	q.cfg, err = config.Parse(fmt.Appendf(nil,
		"listen: 127.0.0.1:0\nqueues: [{name: main, repo: %q, analyzer: %s, build: {command: %q, env: {SHARED: %[4]q}, sandbox: {write: [%[4]q]}}}]",
		q.Dir, analyzer, `paste -s "$SQ_TARGETS_FILE" >>"$SHARED/builds"; `+build, q.shared), t.TempDir())
	require.NoError(t, err)
	return q
}

func (q analyzed) submit(t *testing.T, n node, branch string, files gittest.Files) string {
	q.Write(branch, files)
	r, err := n.Land(t.Context(), &pb.LandRequest{Changes: []string{branch}})
	require.NoError(t, err)
	return r.Id
}

// signal meets a command that reads the pipe, and lets it go on.
func (q analyzed) signal(t *testing.T) {
	require.NoError(t, os.WriteFile(filepath.Join(q.shared, "signal"), nil, 0))
}

func (q analyzed) builds(t *testing.T) []string {
	text, err := os.ReadFile(filepath.Join(q.shared, "builds"))
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func TestAQuickChangePassesASlowUnrelatedOne(t *testing.T) {
	q := newAnalyzed(t, `{paths: {slow: {files: [slow]}, quick: {files: [quick]}}}`,
		`grep -qx quick "$SQ_TARGETS_FILE" || cat "$SHARED/signal"`)
	n := start(t, q.cfg)
	slow := q.submit(t, n, "slow", gittest.Files{"slow": "1"})
	n.await(t, slow, "building")
	n.await(t, q.submit(t, n, "quick", gittest.Files{"quick": "1"}), "landed")
	q.signal(t)
	n.await(t, slow, "landed")
	assert.ElementsMatch(t, []string{"slow", "quick"}, q.builds(t))
}

func TestANewImportMeetsAChangeBeneathIt(t *testing.T) {
	q := newAnalyzed(t, "go, order: fifo", `go build $(cat "$SQ_TARGETS_FILE")`)
	q.Write(gittest.Trunk, gittest.Files{
		"go.mod": "module m\ngo 1.22", "x/x.go": "package x",
		"y/y.go": `package y; import "m/z"; const Size = z.Size`, "z/z.go": "package z; const Size = 1",
	})
	n := start(t, q.cfg)
	_, err := n.Pause(t.Context(), &pb.PauseRequest{Queue: "main"})
	require.NoError(t, err)
	// Each passes alone, and on trunk's graph they have nothing in common.
	importer := q.submit(t, n, "importer", gittest.Files{"x/x.go": `package x; import "m/y"; var N int = y.Size`})
	n.await(t, importer, "building")
	breaker := q.submit(t, n, "breaker", gittest.Files{"z/z.go": `package z; const Size = "big"`})
	n.await(t, breaker, "building")
	_, err = n.Resume(t.Context(), &pb.ResumeRequest{Queue: "main"})
	require.NoError(t, err)
	n.await(t, importer, "landed")
	n.await(t, breaker, "rejected")
	assert.Contains(t, q.builds(t), "./x\t./y\t./z")

	// The default scorer has both outcomes to learn from.
	require.NoError(t, n.Stop(context.Background()))
	db, err := database.OpenSQLite(filepath.Join(q.cfg.DataDir, "sq.db"))
	require.NoError(t, err)
	defer db.Close()
	ended, err := sqlstore.New(db).Orchestrator().LatestEnded(t.Context(), "main", 10)
	require.NoError(t, err)
	require.Len(t, ended, 2)
	assert.Equal(t, []bool{true, false}, []bool{ended[0].Broken, ended[1].Broken})
	assert.InDeltaSlice(t, []float64{0.95, 0.95}, []float64{ended[0].Prior, ended[1].Prior}, 0.02)
}

func TestAFailedAnalysisAffectsEverything(t *testing.T) {
	q := newAnalyzed(t, `{command: '. ./analyze'}`, "true")
	n := start(t, q.cfg)
	for i, script := range []string{"echo lib; exit 1", `printf 'lib\nap'`, "true", "echo lib; kill $$"} {
		n.await(t, q.submit(t, n, fmt.Sprint("change-", i), gittest.Files{"analyze": script}), "landed")
	}
	assert.Equal(t, []string{"*", "*", "*", "*"}, q.builds(t))
}

func TestAnAnalysisThatIsStoppedIsRepeated(t *testing.T) {
	q := newAnalyzed(t, `{command: '. ./analyze'}`, "true")
	n := start(t, q.cfg)
	id := q.submit(t, n, "change", gittest.Files{"analyze": `
		if mkdir "$SHARED/shutdown"; then cat "$SHARED/signal"; sleep 600; fi
		if mkdir "$SHARED/signalled"; then kill $$; fi
		echo lib`})
	q.signal(t)
	require.NoError(t, n.Stop(context.Background()))
	start(t, q.cfg).await(t, id, "landed")
	assert.Equal(t, []string{"lib"}, q.builds(t))
}
