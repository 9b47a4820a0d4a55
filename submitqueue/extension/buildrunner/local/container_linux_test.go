package local_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/testimage"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

// A containerSite runs builds in one image, on a real engine.
type containerSite struct {
	local.Container
	spec buildrunner.Spec
	dir  string
}

func (s containerSite) runner(command string, opts ...local.Option) *local.Runner {
	return local.New(append([]local.Option{local.Command(command), local.Dir(s.dir), local.Inherit(os.Environ()), local.InContainer(s.Container)}, opts...)...)
}

// run returns the build's log without its first line, which names the image.
func (s containerSite) run(t *testing.T, command string, opts ...local.Option) (outcome, string) {
	var log strings.Builder
	ended := <-start(t.Context(), s.runner(command, opts...), s.spec, &log)
	_, output, _ := strings.Cut(log.String(), "\n")
	return ended, output
}

// startHanging returns once the build's container runs.
func (s containerSite) startHanging(ctx context.Context, t *testing.T, first string) <-chan outcome {
	output, log := io.Pipe()
	defer output.Close()
	done := make(chan outcome, 1)
	go func() {
		defer log.Close()
		done <- <-start(ctx, s.runner(first+"trap '' TERM; echo ready; sleep 600"), s.spec, log)
	}()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lines.Text() == "ready" {
			return done
		}
	}
	require.FailNow(t, "the build ended", "%+v", <-done)
	return nil
}

func TestContainers(t *testing.T) {
	t.Parallel()
	image := testimage.Import(t, "bash", "cat", "git", "mkdir", "sleep", "tail")
	spec := newSpec(t)
	for name, story := range map[string]func(*testing.T, containerSite){
		"what it sees": whatAContainerSees, "verdicts": containerVerdicts, "out of memory": aContainerRunsOutOfMemory,
		"cancelled": aContainerIsCancelled, "no remover": aContainerEndsWithItsInput,
		"removed from outside": aContainerIsRemovedFromOutside, "missing image": anImageIsMissing,
	} {
		t.Run(name, func(t *testing.T) {
			story(t, containerSite{local.Container{Engine: "docker", Image: image}, spec, t.TempDir()})
			assert.Empty(t, testimage.Containers(t, image))
		})
	}
}

func whatAContainerSees(t *testing.T, s containerSite) {
	readable, writable, other := t.TempDir(), filepath.Join(t.TempDir(), `a "b", c`), t.TempDir()
	require.NoError(t, os.Mkdir(writable, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(readable, "sdk"), []byte("sdk\n"), 0o644))
	api, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer api.Close()
	// The engine is given its arguments through a script that records them.
	engine, err := exec.LookPath(s.Engine)
	require.NoError(t, err)
	s.Engine = filepath.Join(other, "engine")
	gittest.Script(t, s.Engine, fmt.Sprintf(`echo "$@" >>%s/calls; exec %s "$@"`, other, engine))

	const secret = "dummy 'secret'\n$on two lines"
	command := fmt.Sprintf(`echo "$SQ_QUEUE $SQ_BUILD_ID $PATH ${SERVER_ONLY-unset}"; cat - "$SQ_TARGETS_FILE" %[1]s/sdk
		git diff --name-only "$SQ_BASE" >&2
		printf %%s "$NPM_TOKEN" >"$OUT/token"; echo "$NPM_TOKEN"
		echo x >>"$HOME/cache"; cat "$HOME/cache"; mkdir litter "$TMPDIR/litter"
		exec 2>/dev/null
		(: >%[1]s/new) && echo wrote what is for reading
		test -e %[2]s && echo saw another directory
		bash -c ': </dev/tcp/127.0.0.1/%[3]d' && echo called the server
		true`, readable, other, api.Addr().(*net.TCPAddr).Port)
	for _, cache := range []string{"x\n", "x\nx\n"} {
		ended, log := s.run(t, command, local.Inherit(append(os.Environ(), "SERVER_ONLY=leaked")),
			local.Env([]string{"NPM_TOKEN=" + secret, "OUT=" + writable}), local.Sandbox(sandbox.Policy{Read: []string{readable}, Write: []string{writable}}))
		require.Equal(t, outcome{Result: buildrunner.Result{Passed: true}}, ended, log)
		assert.Regexp(t, `^mono/main 7 /bin unset\nlib\nmy app\nsdk\na\n\[redacted\]\n\[redacted\]\n`+cache+`$`, log)
		assert.NoDirExists(t, filepath.Join(s.dir, "build-0"))
	}
	token, err := os.ReadFile(filepath.Join(writable, "token"))
	require.NoError(t, err)
	assert.Equal(t, secret, string(token))
	written, err := os.Stat(filepath.Join(writable, "token"))
	require.NoError(t, err)
	assert.EqualValues(t, os.Getuid(), written.Sys().(*syscall.Stat_t).Uid)
	calls, err := os.ReadFile(filepath.Join(other, "calls"))
	require.NoError(t, err)
	assert.Contains(t, string(calls), "run --rm")
	assert.NotContains(t, string(calls), "dummy")
}

func containerVerdicts(t *testing.T, s containerSite) {
	// The engine exits with 125 for a failure of its own, which this is not.
	ended, log := s.run(t, "sleep 600 & echo broken; exit 125")
	assert.Equal(t, outcome{Result: buildrunner.Result{Summary: "exit status 125"}}, ended)
	assert.Equal(t, "broken\n", log)

	ended, _ = s.run(t, "kill -KILL $$")
	require.ErrorIs(t, ended.err, buildrunner.ErrKilled)
	assert.NotContains(t, ended.err.Error(), "memory")
}

func aContainerRunsOutOfMemory(t *testing.T, s containerSite) {
	s.Memory = 32 << 20
	// Like make, the command reports the death of its child as an ordinary failure.
	ended, _ := s.run(t, "tail /dev/zero || exit 2")
	require.ErrorIs(t, ended.err, buildrunner.ErrKilled)
	assert.ErrorContains(t, ended.err, "out of memory: its container may use 32 MiB")
}

func aContainerIsCancelled(t *testing.T, s containerSite) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	// The build first kills the first process's other child, which would end it from inside.
	done := s.startHanging(ctx, t, `for p in $(cat /proc/1/task/1/children); do test $p = $$ || kill -KILL $p; done; `)
	assert.Len(t, testimage.Containers(t, s.Image), 1)
	cancel(buildrunner.ErrUnwanted)
	assert.ErrorIs(t, (<-done).err, buildrunner.ErrUnwanted)
}

// A service manager may kill all of the server's processes at once, the remover among them.
func aContainerEndsWithItsInput(t *testing.T, s containerSite) {
	s.Engine = filepath.Join(t.TempDir(), "engine")
	gittest.Script(t, s.Engine, `test "$1" = rm || exec docker "$@"`)
	ctx, cancel := context.WithCancel(t.Context())
	done := s.startHanging(ctx, t, "")
	cancel()
	assert.ErrorIs(t, (<-done).err, context.Canceled)
}

func aContainerIsRemovedFromOutside(t *testing.T, s containerSite) {
	done := s.startHanging(t.Context(), t, "")
	require.NoError(t, exec.CommandContext(t.Context(), s.Engine, "kill", testimage.Containers(t, s.Image)[0]).Run())
	assert.ErrorIs(t, (<-done).err, buildrunner.ErrKilled)
}

func anImageIsMissing(t *testing.T, s containerSite) {
	assert.Equal(t, probe.StatusOK, s.runner("true").Probe().Run(t.Context(), probe.Trunk{}).Status)
	s.Image = testimage.Missing(t)
	ended, _ := s.run(t, "true")
	assert.True(t, errs.IsOutage(ended.err), ended.err)
	assert.ErrorContains(t, ended.err, s.Engine+" pull "+s.Image)
	finding := s.runner("true").Probe().Run(t.Context(), probe.Trunk{})
	assert.Equal(t, probe.StatusFail, finding.Status)
	assert.Contains(t, finding.Mend, s.Engine+" pull "+s.Image)
}

func TestAnEngineThatCannotBeUsedIsAnOutage(t *testing.T) {
	t.Parallel()
	spec := newSpec(t)
	const desktop = `echo '{"MemTotal": 8000000000, "NCPU": 4, "OperatingSystem": "Docker Desktop"}'`
	trusting := sandbox.Policy{Ports: func(context.Context) ([]uint16, error) { return []uint16{7070}, nil }}
	for script, want := range map[string]string{
		"":                                    "is not on the server's PATH; install it",
		"echo the daemon is down >&2; exit 1": "engine does not answer: the daemon is down; start it",
		desktop:                               "lets a build call this machine's port 7070, which trusts every local caller; give the server tokens",
		`test $1 != run || { echo no /bin/sh >&2; exit 127; }; echo '{"MemTotal": 8000000000, "NCPU": 4}'`: "engine cannot start the container: no /bin/sh",
	} {
		s := containerSite{local.Container{Engine: filepath.Join(t.TempDir(), "engine"), Image: "any"}, spec, t.TempDir()}
		if script != "" {
			gittest.Script(t, s.Engine, script)
		}
		ended, _ := s.run(t, "true", local.Sandbox(trusting))
		assert.True(t, errs.IsOutage(ended.err), script)
		assert.ErrorContains(t, ended.err, want)
	}
}

func TestAContainerIsNotShownTheServersOwnFiles(t *testing.T) {
	t.Parallel()
	etc := t.TempDir()
	policy := sandbox.Policy{Read: []string{etc}, Hide: []string{filepath.Join(etc, "sq.yaml")}}
	require.NoError(t, os.WriteFile(policy.Hide[0], nil, 0o600))
	assert.ErrorContains(t, local.New(local.Sandbox(policy), local.InContainer(local.Container{Image: "any"})).Check(), "name a narrower directory")
}
