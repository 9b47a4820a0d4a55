package gitrepo_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// contents describes all that is in a checkout, apart from its own .git.
func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		if path == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		require.NoError(t, err)
		if found[path] = info.Mode().String(); info.Mode().IsRegular() {
			data, err := os.ReadFile(filepath.Join(dir, path))
			require.NoError(t, err)
			found[path] += string(data)
		}
		return nil
	}))
	return found
}

func TestARecycledCheckoutIsAsGoodAsAFreshOne(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	cache, trap := t.TempDir(), filepath.Join(t.TempDir(), "trap")
	repo, files := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: cache}), gittest.Files{"src/deep/a": "a\n", "src/deep/b": "b\n", "old/c": "c\n", "kept/file": "kept\n"}
	for n := range 200 {
		files[fmt.Sprint("kept/", strings.Repeat("x", 200), n)] = "x\n"
	}
	remote.Write("main", files)

	var kept fs.FileInfo
	for _, round := range []struct {
		// change is made before the checkout, and build is run in it.
		change    gittest.Files
		build     string
		rewritten bool
	}{
		{build: "true", rewritten: true},
		{change: gittest.Files{"old/c": gittest.Deleted, "src/deep/a": "A\n", "src/new": "new\n"}, build: "touch litter src/deep/litter"},
		{build: "cp -p src/deep/b .git/b; echo B >src/deep/b; touch -r .git/b src/deep/b; git update-index --assume-unchanged src/deep/b"},
		{build: "mkdir src/deep/.git; rm README.md"},
		{build: "chmod 700 src/deep"},
		{build: "mv src other; mkfifo src"},
		{build: `for f in .git/objects/pack/*; do chmod u+w $f; cp -p $f .git/old; printf junk | dd of=$f conv=notrunc; touch -r .git/old $f; done`},
		{build: `git config core.fsmonitor 'touch ` + trap + `'; mkdir .git/hooks; cp /bin/false .git/hooks/post-index-change`},
		{build: `rm -r .git/objects; ln -s ` + caches(t, cache)[0] + `/history .git/objects`},
		{build: `mv "$PWD" "$PWD.moved"; ln -s ` + remote.Dir + ` "$PWD"`},
		{build: "true", rewritten: true},
		{change: gittest.Files{"kept/.gitattributes": "* text eol=crlf\n"}, build: "true", rewritten: true},
	} {
		commit, dir, fresh := remote.Write("main", round.change).Head, t.TempDir(), t.TempDir()
		recycle, err := repo.CheckoutToRecycle(t.Context(), commit, dir)
		require.NoError(t, err)
		require.NoError(t, repo.Checkout(t.Context(), commit, fresh))
		require.Equal(t, contents(t, fresh), contents(t, dir), "before %s", round.build)

		now, err := os.Stat(filepath.Join(dir, "kept/file"))
		require.NoError(t, err)
		assert.Equal(t, round.rewritten, kept == nil || !now.ModTime().Equal(kept.ModTime()), "before %s", round.build)
		kept = now

		build(t, dir, `git fsck; test -z "$(git status --porcelain)"; `+round.build)
		recycle()
	}
	assert.NoFileExists(t, trap)
}
