package gitrepo_test

import (
	"crypto/sha1"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestCollectDropsOnlyWhatIsOldAndUnused(t *testing.T) {
	t.Parallel()
	ctx, remote, cache := t.Context(), gittest.NewRemote(t), t.TempDir()
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: cache})
	trunk := remote.Write("main", gittest.Files{"f": "f"}).Head
	require.NoError(t, repo.Fetch(ctx, trunk))
	tip, err := repo.Read(ctx, trunk)
	require.NoError(t, err)
	write := func(message string) entity.SHA {
		at := time.Unix(1_700_000_000, 0)
		c, err := repo.Write(gitrepo.Commit{Tree: tip.Tree, Parents: []entity.SHA{trunk}, Author: gitrepo.Stamp(gittest.Author, at), Message: message}, at)
		require.NoError(t, err)
		return c.ID
	}
	has := func(id entity.SHA) bool {
		_, err := repo.Git(ctx, "", "cat-file", "-e", string(id))
		return err == nil
	}

	unused, building := write("unused"), write("building")
	lastWeek := time.Now().Add(-7 * 24 * time.Hour)
	require.NoError(t, filepath.WalkDir(cache, func(path string, _ fs.DirEntry, _ error) error { return os.Chtimes(path, lastWeek, lastWeek) }))
	recent := write("recent")
	require.NoError(t, repo.Checkout(ctx, building, t.TempDir()))

	require.NoError(t, repo.Collect(ctx, time.Now().Add(-time.Hour)))
	assert.Equal(t, []bool{true, true, true, false}, []bool{has(trunk), has(building), has(recent), has(unused)})
	counts, err := repo.Git(ctx, "", "count-objects")
	require.NoError(t, err)
	assert.Regexp(t, `^0 objects`, counts, "all that stays is packed")
	assert.True(t, has(write("unused")), "what was dropped can be made again")
}

func TestARepositoryWithNoCollectorCollectsItself(t *testing.T) {
	t.Parallel()
	ctx, remote := t.Context(), gittest.NewRemote(t)
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir}.CollectingEvery(10*time.Millisecond))
	require.NoError(t, repo.Fetch(ctx, remote.Head(gittest.Trunk)))
	// The number of loose objects is estimated from those whose ids start with 00.
	var imports strings.Builder
	for i, found := 0, 0; found < 40; i++ {
		text := strconv.Itoa(i)
		if sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text))[0] == 0 {
			found++
			fmt.Fprintf(&imports, "blob\ndata %d\n%s\n", len(text), text)
		}
	}
	_, err := repo.Git(ctx, imports.String(), "fast-import", "--quiet")
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := repo.Git(ctx, "", "rev-parse", "--verify", "refs/trunk") // which only Collect writes
		return err == nil
	}, 2*time.Minute, 20*time.Millisecond)
}
