package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSystemdAcceptsTheUnit(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		require.Empty(t, os.Getenv("CI"), err)
		t.Skip("install systemd to run this test")
	}
	unit, err := os.ReadFile("../../deploy/systemd/sq.service")
	require.NoError(t, err)
	// systemd looks for each program, and sq is not installed here.
	installed := strings.NewReplacer("/usr/local/bin/sq", "/bin/true", "/bin/kill", "/bin/true").Replace(string(unit))
	path := filepath.Join(t.TempDir(), "sq.service")
	require.NoError(t, os.WriteFile(path, []byte(installed), 0o644))

	said, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", "--man=no", path).CombinedOutput()
	require.NoError(t, err, "%s", said)
	assert.NotContains(t, string(said), "sq.service", "it only warns of a key that it does not know")
}
