package command_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/command"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/conflicttest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func config(t *testing.T, line string) command.Config {
	return command.Config{Command: line, Queue: "mono/main", Dir: t.TempDir(), Env: append(gittest.Env(), "NPM_TOKEN=dummy-token")}
}

func TestWhatTheCommandIsGiven(t *testing.T) {
	t.Setenv("SERVER_SECRET", "leaked")
	repo := conflicttest.NewRepo(t, nil)
	diff := repo.Request(gittest.Files{"mine": "from-request\n"})
	diff.Base = repo.Write(gittest.Trunk, gittest.Files{"theirs": "from-trunk\n"}).Head
	c := config(t, `set -e
		echo progress >&2
		test "$(git rev-parse HEAD)" = "$SQ_COMMIT"
		git status --porcelain
		cat mine theirs
		git diff --name-only "$SQ_BASE" "$SQ_COMMIT" | sed s/^/diff-/
		printf '\n  %s\r\n' "$SQ_QUEUE$SERVER_SECRET"`)
	assert.Equal(t, planner.Targets{"diff-mine", "from-request", "from-trunk", "mono/main"}, conflicttest.Analyze(t, command.New(c), diff))
	assert.NoDirExists(t, filepath.Join(c.Dir, "analysis-0"))
}

func TestAPartialListIsNoList(t *testing.T) {
	t.Parallel()
	diff := conflicttest.NewRepo(t, nil).Request(gittest.Files{"f": "f"})
	for line, want := range map[string]string{
		`echo lib; echo no graph >&2; exit 3`: `the command failed (exit status 3): "no graph"`,
		`echo $NPM_TOKEN >&2; exit 3`:         `"[redacted]"`,
		`printf 'lib\nap'`:                    "cut short",
		`yes lib`:                             "more than 1 MiB",
		`yes lib | head -n 262145`:            "more than 1 MiB",
		`printf '\033[1mlib\n'`:               "cannot be the name of a target",
		`echo lib; kill $$`:                   conflict.ErrInterrupted.Error(),
	} {
		targets, err := command.New(config(t, line)).Analyze(t.Context(), diff)
		assert.ErrorContains(t, err, want, line)
		assert.Empty(t, targets, line)
	}

	c := config(t, "echo lib; sleep 600")
	c.Timeout = 50 * time.Millisecond
	_, err := command.New(c).Analyze(t.Context(), diff)
	assert.EqualError(t, err, "the command timed out after 50ms")
}

func TestStoppingEndsAllThatTheCommandStarted(t *testing.T) {
	t.Parallel()
	diff := conflicttest.NewRepo(t, nil).Request(gittest.Files{"f": "f"})
	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	c := config(t, "echo lib; sleep 600 >'"+fifo+"' & wait")
	c.Sandbox.Write = []string{fifo}
	a := command.New(c)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() {
		_, err := a.Analyze(ctx, diff)
		done <- err
	}()

	// The pipe opens once the child has started, and ends once it has ended.
	child, err := os.Open(fifo)
	require.NoError(t, err)
	defer child.Close()
	stop()
	_, err = io.ReadAll(child)
	require.NoError(t, err)
	assert.ErrorIs(t, <-done, context.Canceled)
}
