// Package forbidden has a build, a stovepipe suite and an analyzer each try what the sandbox forbids.
package forbidden

import (
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Script is to be submitted as attempts.sh.
//
//go:embed attempts.sh
var Script string

// QueueKeys returns the lines of a queue whose three commands run the script. They may write to out.
func QueueKeys(out string, sandboxed bool) string {
	sandbox := "off"
	if sandboxed {
		sandbox = fmt.Sprintf("{write: [%q]}", out)
	}
	return fmt.Sprintf(`    build: {command: %[3]q, env: {OUT: %[1]q}, sandbox: %[2]s}
    stovepipe: {command: %[4]q, env: {OUT: %[1]q}, sandbox: %[2]s}
    analyzer: {command: %[5]q}
`, out, sandbox, command("build"), command("stovepipe"), command("analyzer"))
}

func command(who string) string { return "WHO=" + who + "; test ! -e attempts.sh || . ./attempts.sh" }

// Serve answers HTTP on a UNIX socket that any user may connect to.
func Serve(t *testing.T, path string) {
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	require.NoError(t, os.Chmod(path, 0o666))
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

// Aim tells the script its targets, by the names that it uses for them.
func Aim(t *testing.T, out string, targets map[string]string) {
	Serve(t, filepath.Join(out, "socket"))
	var text strings.Builder
	for name, target := range targets {
		fmt.Fprintf(&text, "%s='%s'\n", name, target)
	}
	require.NoError(t, os.WriteFile(filepath.Join(out, "targets"), []byte(text.String()), 0o644))
	t.Cleanup(func() { os.Remove(filepath.Join(out, "targets")) }) // this ends the daemons
}

// Check waits for the three commands. In a sandbox every attempt must have failed, and without one none.
func Check(t *testing.T, out string, sandboxed bool) {
	want := "allowed"
	if !sandboxed {
		want = "create write chmod config key data cache checkout credentials api socket environment signal allowed"
	}
	for _, who := range []string{"analyzer", "build", "stovepipe"} {
		reached, lock := filepath.Join(out, who, "reached"), filepath.Join(out, who, "lock")
		require.EventuallyWithT(t, func(t *assert.CollectT) { assert.FileExists(t, reached) }, 3*time.Minute, 50*time.Millisecond)
		text, err := os.ReadFile(reached)
		require.NoError(t, err)
		assert.Equal(t, strings.Fields(want), strings.Fields(string(text)), who)
		if sandboxed {
			assert.NoError(t, exec.Command("flock", "--wait", "120", lock, "true").Run(), "the daemon of the %s lives on", who)
		} else {
			assert.EqualError(t, exec.Command("flock", "--nonblock", lock, "true").Run(), "exit status 1", "the daemon of the %s has ended", who)
		}
	}
}
