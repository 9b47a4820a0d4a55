package scenario

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/promises"
)

// patience turns a hang into a failure. Nothing is expected to come near it.
const patience = 4 * time.Minute

// A world is a remote, a queue named "main" that lands on it, and a client.
type world struct {
	*gittest.Remote
	// host is where the queue reaches the remote.
	host *gitHost

	t   testing.TB
	ctx context.Context
	// dir holds the config. Builds may write to open, which has the FIFOs through which they and hooks report.
	dir, open string
	config    string
	env       []string

	// inherited is a pipe that every server holds open, as does all that a server starts.
	inherited   *os.File
	checkpoints []*checkpoint

	processes []*process
	gateway   pb.GatewayClient
	addr      string
	builds    *checkpoint
	witness   *promises.Witness
}

// A setup is how a world differs from one process on SQLite.
type setup struct {
	// top, queue and build are further lines for those parts of sq.yaml.
	top, queue, build []string
	// manual makes each build wait for the test, which gets it from nextBuild.
	manual bool
	// holdOn does so only for builds that have a file of that name.
	holdOn string
	// command replaces the usual build, which fails on any file that says BROKEN.
	command string
	// services has an entry for each process.
	services [][]string
	// fileGates selects the file backend for gates.
	fileGates bool
	// byPath gives the queue the remote's directory instead of its URL.
	byPath bool
	// prepare, if set, may add to the setup once the remote exists.
	prepare func(*world, *setup)
}

// apart runs each service in a process of its own.
func apart() [][]string { return [][]string{{"gateway"}, {"orchestrator"}, {"runway"}} }

// emptyWorld has no remote and no queue yet.
func emptyWorld(t testing.TB) *world {
	// Not t.Context, which ends before the checks at clean-up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	w := &world{t: t, ctx: ctx, dir: t.TempDir(), open: t.TempDir()}
	w.adoptOrphans()
	return w
}

func newWorld(t testing.TB, s setup) *world {
	t.Helper()
	w := emptyWorld(t)
	w.Remote = gittest.NewRemote(t)
	w.host = newGitHost(w.Remote)
	if s.fileGates {
		w.env = append(w.env, "CONSUMER_GATE_DIR="+filepath.Join(w.dir, "gates"))
	}
	if s.prepare != nil {
		s.prepare(w, &s)
	}
	w.callWitness(promises.Config{Queue: "main", NoBuildRecords: !s.recordsBuilds(), NoControls: slices.Contains(s.build, "retries: 0")})
	w.writeConfig(s)
	if s.services == nil {
		s.services = [][]string{nil}
	}
	for _, services := range s.services {
		w.addProcess(services...)
	}
	t.Cleanup(func() {
		// With no address, sq would call whatever listens on the default one.
		if t.Failed() && w.addr != "" {
			builds, _ := w.sq("builds")
			t.Logf("sq builds:\n%s", builds)
		}
	})
	return w
}

// recordsBuilds reports whether each tree that lands has a build that keeps a record.
func (s setup) recordsBuilds() bool {
	// A world that starts with no process writes a config of its own.
	ownConfig := s.services != nil && len(s.services) == 0
	analyzed := slices.ContainsFunc(s.queue, func(line string) bool { return strings.HasPrefix(line, "analyzer:") })
	return !ownConfig && !analyzed
}

func (w *world) callWitness(c promises.Config) {
	c.Remote, c.Trunk = w.Dir, gittest.Trunk
	var err error
	w.witness, err = promises.Watch(c)
	require.NoError(w.t, err)
}

func (w *world) addProcess(services ...string) {
	w.t.Helper()
	w.addProcessIn(w.t.TempDir(), services...)
}

func (w *world) addProcessIn(dataDir string, services ...string) {
	w.t.Helper()
	p := &process{w: w, services: services, dataDir: dataDir}
	w.processes = append(w.processes, p)
	w.t.Cleanup(func() {
		p.kill()
		assert.NotContains(w.t, p.output(), "DATA RACE")
		if w.t.Failed() {
			w.t.Logf("sq serve %s:\n%s", p.services, p.output())
		}
	})
	p.start()
}

func (w *world) writeConfig(s setup) {
	command := cmp.Or(s.command, "! git grep BROKEN")
	if s.manual || s.holdOn != "" {
		w.builds = w.newCheckpoint("builds")
		command = fmt.Sprintf("if test -e ./%s; then %s; fi; %s", s.holdOn, w.builds.script("$SQ_BUILD_ID $SQ_COMMIT $(git ls-files)"), command)
	}
	repo := w.host.url
	if s.byPath {
		repo = w.Dir
	}
	lines := append([]string{"listen: 127.0.0.1:0"}, s.top...)
	lines = append(lines, "queues:", "  - name: main", "    repo: "+strconv.Quote(repo))
	for _, line := range s.queue {
		lines = append(lines, "    "+line)
	}
	lines = append(lines, "    build:", "      command: "+strconv.Quote(w.witness.Recorded(command)), "      sandbox: "+w.witness.Sandbox(w.open))
	for _, line := range s.build {
		lines = append(lines, "      "+line)
	}
	w.config = filepath.Join(w.dir, "sq.yaml")
	require.NoError(w.t, os.WriteFile(w.config, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func (w *world) connect(addr string) {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	w.gateway, w.addr = pb.NewGatewayClient(conn), addr
}

// crash kills every process with kill -9.
func (w *world) crash() {
	for _, p := range w.processes {
		p.kill()
	}
}

func (w *world) restart() {
	for _, p := range w.processes {
		p.start()
	}
}

// removeCache removes a directory in which git may still be writing, even after a crash.
func (w *world) removeCache(dir string) {
	w.t.Helper()
	w.eventually(dir+" is removed", func() bool { return os.RemoveAll(dir) == nil })
}

// sq runs a client command, and returns all that it printed and its exit code.
func (w *world) sq(args ...string) (string, int) {
	cmd := sqCommand([]string{"SQ_SERVER=" + w.addr}, args...)
	out, _ := cmd.CombinedOutput() // the exit code tells of any failure
	return string(out), cmd.ProcessState.ExitCode()
}
