package shell_test

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/internal/shell"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

func run(t testing.TB, s shell.Settings, spaces *shell.Workspaces, queue, line string, output io.Writer) {
	space, err := spaces.Claim()
	require.NoError(t, err)
	defer space.Release()
	require.NoError(t, os.Mkdir(space.Checkout(), 0o755))
	command, err := s.Command(t.Context(), line, space, queue)
	require.NoError(t, err)
	command.Output = output
	_, err = command.Run(t.Context())
	require.NoError(t, err)
}

func TestOnlyListedVariablesAreInherited(t *testing.T) {
	for _, off := range []bool{false, true} {
		var output strings.Builder
		run(t, shell.Settings{
			Inherit: []string{"LC_ALL=C", "TZ=UTC", "DATABASE_URL=a", "MYSQL_PWD=b", "GH_PAT=c"}, Env: []string{"NAMED=d"}, Sandbox: sandbox.Policy{Off: off},
		}, &shell.Workspaces{Root: t.TempDir()}, "main", `echo $LC_ALL $TZ $DATABASE_URL $MYSQL_PWD $GH_PAT $NAMED`, &output)
		assert.Equal(t, "C UTC d\n", output.String())
	}
}

func TestAQueuesCommandsShareTheirHomeAndNothingElse(t *testing.T) {
	spaces, s := &shell.Workspaces{Root: t.TempDir()}, shell.Settings{Env: []string{"HOME=" + t.TempDir()}}
	var output strings.Builder
	run(t, s, spaces, "team/a", `echo cached >~/cache; echo litter >"$TMPDIR/litter"`, &output)
	run(t, s, spaces, "team/a", `cat ~/cache; ls "$TMPDIR"`, &output)
	run(t, s, spaces, "team", `ls ~; cat ~/../team+a/cache 2>/dev/null`, &output)
	assert.Equal(t, "cached\n", output.String())
}

func TestAFailedCommandIsToldWhatWasDenied(t *testing.T) {
	var output strings.Builder
	spaces, dir := &shell.Workspaces{Root: t.TempDir()}, t.TempDir()
	run(t, shell.Settings{}, spaces, "main", "echo >"+dir+"/file", &output)
	assert.Contains(t, output.String(), `sq:   write "`+dir+`" (needs sandbox.write)`)
	run(t, shell.Settings{}, spaces, "main", "echo 'PermissionError: [Errno 13] Permission denied'; false", &output)
	assert.Contains(t, output.String(), "sq doctor --build", "the complaint names no path")

	run(t, shell.Settings{Env: []string{"HOME=" + dir}, Sandbox: sandbox.Policy{Write: []string{dir}}}, spaces, "main", "echo >~/file", &output)
	assert.FileExists(t, dir+"/file")
}

func TestToolsThatIgnoreHomeAndTmpdirWork(t *testing.T) {
	for tool, c := range map[string]struct{ line, want string }{
		"python3": {`python3 -c '
import multiprocessing as m, multiprocessing.shared_memory as s
with m.get_context("spawn").Pool(1) as pool: print(pool.map(abs, [-7]))
s.SharedMemory(create=True, size=1).unlink()'`, "[7]\n"},
		"java": {`java -XshowSettings:properties -version 2>&1 | grep -cF -e "user.home = $HOME" -e "java.io.tmpdir = $TMPDIR" -e "own = kept"`, "3\n"},
	} {
		t.Run(tool, func(t *testing.T) {
			if _, err := os.Stat("/usr/bin/" + tool); err != nil {
				t.Skip(err)
			}
			var output strings.Builder
			spaces := &shell.Workspaces{Root: t.TempDir() + `/it's "odd"`}
			run(t, shell.Settings{Env: []string{"JAVA_TOOL_OPTIONS=-Down=kept"}}, spaces, "main", c.line, &output)
			assert.Equal(t, c.want, output.String())
		})
	}
}

func TestSecretsAreMaskedHoweverTheOutputIsSplit(t *testing.T) {
	keyFile := t.TempDir()
	s := shell.Settings{
		Secrets: []string{"abcabc", "abcabcdef", "first line\n  second line\n"},
		Inherit: []string{"HTTPS_PROXY=http://me:proxy%2Fpass@proxy"},
		Env:     []string{"MYSQL_PWD=sesame!", "GH_PAT=ghp_123456", "SHORT_TOKEN=true", "PATTERN=visible", "SSH_KEY=" + keyFile},
	}
	text := "abcabcdef abcabc. sesame!ghp_123456 true visible proxy/pass proxy%2Fpass > second line " + keyFile + " ghp_12"
	want := "[redacted] [redacted]. [redacted][redacted] true visible [redacted] [redacted] > [redacted] " + keyFile + " ghp_12"
	for size := 1; size <= len(text); size++ {
		var log strings.Builder
		masker := s.Mask(&log)
		for part := range slices.Chunk([]byte(text), size) {
			_, err := masker.Write(part)
			require.NoError(t, err)
		}
		masker.Flush()
		require.Equal(t, want, log.String(), "in writes of %d bytes", size)
	}
}

// BenchmarkCommand measures a command that does nothing, from claiming its workspace to removing it.
func BenchmarkCommand(b *testing.B) {
	for name, off := range map[string]bool{"sandbox": false, "off": true} {
		b.Run(name, func(b *testing.B) {
			spaces, s := &shell.Workspaces{Root: b.TempDir()}, shell.Settings{Inherit: os.Environ(), Sandbox: sandbox.Policy{Off: off}}
			for b.Loop() {
				run(b, s, spaces, "main", "true", io.Discard)
			}
		})
	}
}
