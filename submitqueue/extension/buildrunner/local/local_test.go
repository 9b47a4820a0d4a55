package local_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

func newSpec(t *testing.T) buildrunner.Spec {
	remote := gittest.NewRemote(t)
	return buildrunner.Spec{
		ID: entity.BuildID{Queue: "mono/main", Number: 7}, Base: remote.Head("main"), Commit: remote.Write("a", gittest.Files{"a": "a"}).Head,
		Targets: planner.NewTargets("lib", "my app"), Source: git.New(remote.Open()),
	}
}

// inTemp lets a build use the test's named pipes.
func inTemp() local.Option { return local.Sandbox(sandbox.Policy{Write: []string{os.TempDir()}}) }

func newRunner(dir, command string, env ...string) *local.Runner {
	return local.New(local.Command(command), local.Dir(dir), local.Env(append(gittest.Env(), env...)), inTemp())
}

// A lifeline is a named pipe. Its reader sees the end once every process that
// inherited it has ended.
type lifeline string

func newLifeline(t *testing.T) lifeline {
	path := filepath.Join(t.TempDir(), "lifeline")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	return lifeline(path)
}

// stubborn starts a child that holds the lifeline and ignores SIGTERM.
func (l lifeline) stubborn() string {
	return `trap '' TERM; sleep 600 3>'` + string(l) + `' & `
}

// daemon starts a child that holds the lifeline, and has left the build's session and process group.
func (l lifeline) daemon() string {
	return `setsid sh -c 'exec sleep 600 3>"$0"' '` + string(l) + `' & `
}

// await returns once a build holds the lifeline, with a wait for its release.
func (l lifeline) await(t *testing.T) (released func()) {
	f, err := os.Open(string(l))
	require.NoError(t, err)
	return func() {
		defer f.Close()
		_, err := io.ReadAll(f)
		require.NoError(t, err)
	}
}

type outcome struct {
	buildrunner.Result
	err error
}

func start(ctx context.Context, runner *local.Runner, spec buildrunner.Spec, log io.Writer) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := runner.Run(ctx, spec, log)
		done <- outcome{result, err}
	}()
	return done
}

func TestWhatABuildSees(t *testing.T) {
	t.Setenv("SERVER_SECRET", "leaked")
	spec, dir := newSpec(t), t.TempDir()
	runner := newRunner(dir, `echo "$SQ_QUEUE $SQ_BUILD_ID $SQ_COMMIT $TOOL${SERVER_SECRET-}"; cat - "$SQ_TARGETS_FILE"
		git status --porcelain; git diff --name-only "$SQ_BASE" >&2; pwd -P
		mkdir -p litter/deep && touch litter/deep/file && chmod -R a-w litter`, "TOOL=kept", "SQ_QUEUE=stale")
	physical, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	for range 2 {
		var log bytes.Buffer
		result, err := runner.Run(t.Context(), spec, &log)
		require.NoError(t, err)
		assert.True(t, result.Passed)
		assert.Equal(t, "mono/main 7 "+string(spec.Commit)+" kept\nlib\nmy app\na\n"+physical+"/build-0/src\n", log.String())
		assert.NoDirExists(t, filepath.Join(dir, "build-0"))
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	spec := newSpec(t)
	for command, summary := range map[string]string{
		"exit 2": "exit status 2", "exit 134": "exit status 134", "-no-such-tool": "exit status 127", "kill -USR1 $$": "signal: user defined signal 1",
	} {
		assert.Equal(t, outcome{Result: buildrunner.Result{Summary: summary}}, <-start(t.Context(), newRunner(t.TempDir(), command), spec, io.Discard))
	}
	for _, command := range []string{"kill -KILL $$", "kill -TERM $$", "kill -KILL 0", "sh -c 'kill -KILL $$' && true"} {
		_, err := newRunner(t.TempDir(), command).Run(t.Context(), spec, io.Discard)
		require.ErrorContains(t, err, "ended from outside")
	}
	spec.Commit = entity.SHA(strings.Repeat("1", 40))
	_, err := newRunner(t.TempDir(), "true").Run(t.Context(), spec, io.Discard)
	require.ErrorContains(t, err, "check out 1111111111")
}

func TestCancelEndsTheWholeGroup(t *testing.T) {
	t.Parallel()
	line := newLifeline(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	done := start(ctx, newRunner(t.TempDir(), line.stubborn()+"wait"), newSpec(t), io.Discard)
	released := line.await(t)
	cancel(buildrunner.ErrUnwanted)
	require.ErrorIs(t, (<-done).err, buildrunner.ErrUnwanted)
	released()
}

func TestACancelledBuildMayCleanUp(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	output, log := io.Pipe()
	done := start(ctx, newRunner(t.TempDir(), `trap 'echo cleaned; exit 0' TERM; (echo ready; exec sleep 600) & wait`), newSpec(t), log)
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	cancel()
	require.True(t, lines.Scan())
	assert.Equal(t, "cleaned", lines.Text())
	require.ErrorIs(t, (<-done).err, context.Canceled, "exit 0 after a cancel is no pass")
}

func TestBackgroundChildrenEndWithTheCommand(t *testing.T) {
	t.Parallel()
	line := newLifeline(t)
	done := start(t.Context(), newRunner(t.TempDir(), line.stubborn()+"exit 0"), newSpec(t), io.Discard)
	released := line.await(t)
	assert.True(t, (<-done).Passed)
	released()
}

func TestADaemonEndsWithTheBuild(t *testing.T) {
	t.Parallel()
	line, finish := newLifeline(t), newLifeline(t)
	done := start(t.Context(), newRunner(t.TempDir(), line.daemon()+"cat '"+string(finish)+"'"), newSpec(t), io.Discard)
	released := line.await(t)
	require.NoError(t, os.WriteFile(string(finish), nil, 0))
	assert.True(t, (<-done).Passed)
	released()
}

func TestWithoutASandboxADaemonDoesNotHoldTheBuild(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("setsid is not installed")
	}
	started, stop := newLifeline(t), newLifeline(t)
	var log bytes.Buffer
	result, err := local.New(local.Command(`setsid sh -c ': >"$STARTED"; read _ <"$STOP"' & cat "$STARTED"; echo done`), local.Sandbox(sandbox.Policy{Off: true}),
		local.Env(append(gittest.Env(), "STARTED="+string(started), "STOP="+string(stop)))).Run(t.Context(), newSpec(t), &log)
	require.NoError(t, errors.Join(err, os.WriteFile(string(stop), nil, 0)))
	assert.True(t, result.Passed)
	assert.Equal(t, "done\n", log.String())
}

func TestABrokenLogDoesNotBreakTheBuild(t *testing.T) {
	t.Parallel()
	output, log := io.Pipe()
	output.Close()
	assert.True(t, (<-start(t.Context(), newRunner(t.TempDir(), "head -c 1000000 /dev/zero"), newSpec(t), log)).Passed)
}

func TestParallelIsALimit(t *testing.T) {
	t.Parallel()
	// A build fails unless it gets one of two seats, and the first two wait for
	// each other.
	spec, meeting := newSpec(t), newLifeline(t)
	runner := local.New(local.Dir(t.TempDir()), local.Parallel(2), inTemp(), local.Env(append(gittest.Env(), "SEATS="+t.TempDir(), "MEETING="+string(meeting))), local.Command(`
		cd "$SEATS"
		if mkdir one; then seat=one; else mkdir two || exit 1; seat=two; fi
		if mkdir met-$seat; then case $seat in one) cat "$MEETING";; two) : >"$MEETING";; esac; fi
		rmdir $seat`))
	var builds []<-chan outcome
	for range 6 {
		builds = append(builds, start(t.Context(), runner, spec, io.Discard))
	}
	for _, done := range builds {
		assert.Equal(t, outcome{Result: buildrunner.Result{Passed: true}}, <-done)
	}
}

func TestAKilledServerLeavesNothing(t *testing.T) {
	if dir := os.Getenv("SERVER_DIR"); dir != "" {
		source := git.New(gittest.Open(t, gitrepo.Config{URL: os.Getenv("SERVER_REMOTE")}))
		trunk, err := source.Trunk(t.Context())
		require.NoError(t, err)
		_, err = newRunner(dir, os.Getenv("SERVER_COMMAND")).Run(t.Context(), buildrunner.Spec{Commit: trunk, Source: source}, io.Discard)
		t.Fatal("the server outlived its build:", err)
	}
	t.Parallel()
	line, dir, spec := newLifeline(t), t.TempDir(), newSpec(t)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "build-tools"), 0o755))
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	server.Env = append(gittest.Env(), "TMPDIR="+filepath.Dir(string(line)), "SERVER_DIR="+dir,
		"SERVER_REMOTE="+gittest.NewRemote(t).Dir, "SERVER_COMMAND="+line.daemon()+"wait")
	require.NoError(t, server.Start())
	released := line.await(t)

	assert.True(t, (<-start(t.Context(), newRunner(dir, "true"), spec, io.Discard)).Passed)
	assert.DirExists(t, filepath.Join(dir, "build-0/src"), "a neighbour's live build is no leftover")

	require.NoError(t, server.Process.Kill())
	require.Error(t, server.Wait())
	released()
	assert.True(t, (<-start(t.Context(), newRunner(dir, "true"), spec, io.Discard)).Passed)
	assert.NoDirExists(t, filepath.Join(dir, "build-0"))
	assert.DirExists(t, filepath.Join(dir, "build-tools"))
}
