package gitrepo_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// build runs a script in dir, which must succeed, and returns its output without the last newline.
func build(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, gittest.Env()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSuffix(string(out), "\n")
}

func checkOut(t *testing.T, repo *gitrepo.Repo, commit entity.SHA) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, repo.Checkout(t.Context(), commit, dir))
	return dir
}

func annotate(remote *gittest.Remote, name, revision string) {
	remote.Git("-c", "user.name=A", "-c", "user.email=a@example.com", "tag", "--force", "-m", name, name, revision)
}

func TestACheckoutIsACloneThatNeedsNothingElse(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	annotate(remote, "v1.0.0", "main")
	remote.Git("tag", "off-trunk", string(remote.Write("release", gittest.Files{"r": "r"}).Head))
	remote.Git("tag", "a-blob", "main:README.md")
	other, head := remote.Write("other", gittest.Files{"o": "o"}).Head, remote.Write("a", gittest.Files{"a": "a"}).Head
	trunk, url := remote.Write("main", gittest.Files{"t": "t"}).Head, guarded(remote, "me", "hunter2")

	for origin, c := range map[string]gitrepo.Config{url: {URL: withUser(url, "me:hunter2")}, remote.Dir: {URL: remote.Dir, Branch: "main"}} {
		c.CacheDir = filepath.Join(t.TempDir(), `odd:"name`)
		repo := gittest.Open(t, c)
		require.NoError(t, repo.Fetch(t.Context(), head, other))
		tip, err := repo.Read(t.Context(), head)
		require.NoError(t, err)
		local, err := repo.Scratch(tip.Tree, head) // the remote does not have it
		require.NoError(t, err)
		dir, moved := checkOut(t, repo, local.ID), filepath.Join(t.TempDir(), "moved")
		assert.Empty(t, build(t, dir, "find . -type f -links +1; ! grep -r hunter2 ."))
		require.NoError(t, os.RemoveAll(c.CacheDir))
		require.NoError(t, os.Rename(dir, moved))

		assert.Empty(t, build(t, moved, "git fsck --no-dangling; git status --porcelain"))
		assert.Equal(t, "v1.0.0-2-g"+string(local.ID), build(t, moved, "git describe --abbrev=40"))
		assert.Equal(t, "a-blob\noff-trunk\nv1.0.0", build(t, moved, "git tag"))
		assert.Equal(t, "a", build(t, moved, "git diff --name-only origin/main...HEAD"))
		assert.EqualValues(t, trunk, build(t, moved, "git rev-parse origin/main origin/HEAD main | uniq"))
		assert.Equal(t, origin, build(t, moved, "git remote get-url origin"))
		build(t, moved, "! git cat-file -e "+string(other))
	}
}

func TestACheckoutFollowsTheRemotesTagsAndTrunk(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	repo, many := remote.Open(), gittest.Files{}
	for n := range 1200 {
		many[fmt.Sprint("many/", n)] = fmt.Sprint(n)
	}
	for _, change := range []func(){
		func() { annotate(remote, "v1", "main") },
		func() { remote.Write("main", many) },
		func() {
			remote.Commit("main", gittest.Commit{Files: gittest.Files{"many": gittest.Deleted}})
			annotate(remote, "v1", "main")
		},
		func() { remote.Git("tag", "-d", "v1"); remote.Commit("main", gittest.Commit{Base: "main~2"}) },
	} {
		change()
		trunk, _, err := repo.Trunk(t.Context())
		require.NoError(t, err)
		dir := checkOut(t, repo, trunk)
		assert.Equal(t, remote.Git("for-each-ref"), build(t, dir, "git fsck --no-dangling; git for-each-ref refs/heads refs/tags"))
	}
}

func TestALookupBringsTheTagsForTheNextCheckout(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	var down atomic.Bool
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		if down.Load() {
			http.Error(w, "away", http.StatusServiceUnavailable)
			return
		}
		git.ServeHTTP(w, req)
	})}.KeepingOrigin())
	trunk := remote.Head("main")
	require.NoError(t, repo.Fetch(t.Context(), trunk))
	down.Store(true)
	err := repo.Checkout(t.Context(), trunk, t.TempDir())
	assert.True(t, errs.IsOutage(err), "a checkout without its tags could fail a good change: %v", err)

	down.Store(false)
	checkOut(t, repo, trunk)
	remote.Git("tag", "v2", "main")
	_, err = repo.Refs(t.Context(), []string{"refs/heads/some-change"})
	require.NoError(t, err)
	down.Store(true)
	assert.Equal(t, "v2", build(t, checkOut(t, repo, trunk), "git tag"))
}

func TestACheckoutFromTheCacheOfAnEarlierProcess(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	config := gitrepo.Config{URL: remote.Dir, CacheDir: t.TempDir()}
	for range 2 {
		repo := gittest.Open(t, config)
		build(t, checkOut(t, repo, remote.Head("main")), "git fsck")
		require.NoError(t, repo.Close())
	}
}

func TestAShallowCheckoutHasOnlyTheTagsOfItsHistory(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	annotate(remote, "old", "main")
	annotate(remote, "new", string(remote.Write("main", gittest.Files{"t": "1"}).Head))
	tip := remote.Write("main", gittest.Files{"t": "2"}).Head
	for _, url := range []string{remote.Dir, remote.Serve(passOn)} {
		dir := checkOut(t, gittest.Open(t, gitrepo.Config{URL: url, Depth: 2}), tip)
		assert.Equal(t, "new\n2", build(t, dir, "git fsck --no-dangling; git tag; git rev-list --count --all"))

		dir = checkOut(t, gittest.Open(t, gitrepo.Config{URL: url, Depth: 1}), tip)
		assert.Equal(t, "new-1-g"+string(tip), build(t, dir, "git fsck --no-dangling; git describe --abbrev=40"), "no tag is within the depth")
	}
}
