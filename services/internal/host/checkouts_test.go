package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckoutsAreNeverInsideAClone(t *testing.T) {
	clone, home, temp := t.TempDir(), t.TempDir(), t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.MkdirAll(filepath.Join(clone, "deep/.sq"), 0o755))
	require.NoError(t, os.Mkdir(filepath.Join(clone, ".git"), 0o755))
	require.NoError(t, os.Symlink(filepath.Join(clone, "deep"), link))
	outside, inside := DataDir(t.TempDir()), DataDir(filepath.Join(clone, "deep/.sq"))
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", home)
	t.Setenv("TMPDIR", temp)

	assert.Equal(t, filepath.Join(string(outside), "builds"), outside.Builds())
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	for _, d := range []DataDir{inside, DataDir(filepath.Join(link, "new"))} {
		require.NoError(t, d.prepareBuilds())
		assert.Equal(t, cache, filepath.Dir(d.Builds()))
		assert.DirExists(t, d.Builds())
	}

	t.Setenv("HOME", clone)
	assert.Equal(t, temp, filepath.Dir(inside.Builds()))
	require.NoError(t, os.Symlink(home, inside.Builds()))
	require.ErrorContains(t, inside.prepareBuilds(), "not a directory of this user's")

	t.Setenv("TMPDIR", clone)
	require.ErrorContains(t, inside.prepareBuilds(), "set data_dir")
}
