package gitrepo_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Work that began before the cache was deleted goes on, and writes to the new one.
func TestACommitWrittenWithoutItsHistoryIsFetched(t *testing.T) {
	t.Parallel()
	remote, dir := gittest.NewRemote(t), t.TempDir()
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: dir})
	root, side := remote.Head("main"), remote.Write("side", gittest.Files{"s": "s"}).Head
	base := remote.Write("main", gittest.Files{"b": "b"}).Head
	require.NoError(t, repo.Fetch(t.Context(), base))
	like, err := repo.Read(t.Context(), base)
	require.NoError(t, err)
	like.Parents = []entity.SHA{base}
	trunk, err := repo.Write(like, time.Unix(1_800_000_000, 0))
	require.NoError(t, err)
	require.NoError(t, repo.Force(t.Context(), gitrepo.Update{Ref: "refs/heads/main", To: trunk.ID}))

	require.NoError(t, os.RemoveAll(dir))
	_, err = repo.Write(like, time.Unix(1_800_000_000, 0))
	require.NoError(t, err)

	found, err := repo.Contains(t.Context(), trunk.ID, root)
	require.NoError(t, err)
	assert.True(t, found)
	require.NoError(t, repo.Fetch(t.Context(), trunk.ID, side))
	commits, err := repo.Range(t.Context(), trunk.ID, side)
	require.NoError(t, err)
	assert.Len(t, commits, 1)
}

// Git takes a ref's word for what lies below it, so it never fetches that again.
func TestALossBelowARefIsMendedWhereverItShows(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"checkout", "fetch"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			remote, dir := gittest.NewRemote(t), t.TempDir()
			repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: dir})
			head := remote.Write("main", gittest.Files{"long": long}).Head
			require.NoError(t, repo.Fetch(t.Context(), head))
			lose(t, dir, remote.Git("rev-parse", "main:long"))

			if verb == "fetch" {
				head = remote.Write("main", gittest.Files{"long": long + "More.\n"}).Head
			}
			require.Error(t, repo.Checkout(t.Context(), head, t.TempDir()))
			require.NoError(t, repo.Checkout(t.Context(), head, t.TempDir()))
		})
	}
}

func TestACacheDeletedBeforeItIsDeepenedIsDeepenedAgain(t *testing.T) {
	t.Parallel()
	remote, dir := gittest.NewRemote(t), t.TempDir()
	root, tip := remote.Head("main"), remote.Write("main", gittest.Files{"t": "t"}).Head
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, Branch: "main", CacheDir: dir, Depth: 1})
	asked := 0
	found, err := gitrepo.WithEnoughHistory(t.Context(), repo, func() (bool, bool, error) {
		require.NoError(t, repo.Fetch(t.Context(), tip))
		history, err := repo.Git(t.Context(), "", "rev-list", string(tip))
		if asked++; asked == 1 {
			require.NoError(t, os.RemoveAll(dir))
		}
		found := strings.Contains(history, string(root))
		return found, found, err
	})
	require.NoError(t, err)
	assert.True(t, found)
}

func TestALostFileIsNotThePatchsFault(t *testing.T) {
	t.Parallel()
	remote, dir := gittest.NewRemote(t), t.TempDir()
	base := remote.Head("main")
	remote.Write("edit", gittest.Files{"README.md": "edited\n"})
	patch := remote.Pipe("", "diff", "main", "edit")
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: dir})
	require.NoError(t, repo.Fetch(t.Context(), base))
	lose(t, dir, remote.Git("rev-parse", "main:README.md"))

	_, err := repo.Apply(t.Context(), base, patch)
	require.Error(t, err)
	assert.NotErrorIs(t, err, entity.ErrInvalid)
	require.NoError(t, repo.Fetch(t.Context(), base))
	tree, err := repo.Apply(t.Context(), base, patch)
	require.NoError(t, err)
	assert.EqualValues(t, remote.Git("rev-parse", "edit^{tree}"), tree)
}

func TestAPatchIsNotAppliedToAnIndexThatWasDeleted(t *testing.T) {
	t.Parallel()
	remote, dir, bin := gittest.NewRemote(t), t.TempDir(), t.TempDir()
	base := remote.Head("main")
	remote.Write("add", gittest.Files{"new": "new\n"})
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	// This git waits on a FIFO before it applies a patch, and then enters the new cache.
	pause := filepath.Join(bin, "pause")
	require.NoError(t, syscall.Mkfifo(pause, 0o600))
	gittest.Script(t, filepath.Join(bin, "git"), fmt.Sprintf(`if test "$1" = apply; then cat '%s'; cd "$GIT_DIR"; fi; exec '%s' "$@"`, pause, git))
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: dir, Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}})
	require.NoError(t, repo.Fetch(t.Context(), base))

	patch, applied := remote.Pipe("", "diff", "main", "add"), make(chan error)
	go func() {
		_, err := repo.Apply(t.Context(), base, patch)
		applied <- err
	}()
	paused, err := os.OpenFile(pause, os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, repo.Fetch(t.Context(), base))
	require.NoError(t, paused.Close())
	assert.ErrorContains(t, <-applied, "not in the git cache")
}

func TestBorrowingMendsALossToo(t *testing.T) {
	t.Parallel()
	remote, dir := gittest.NewRemote(t), t.TempDir()
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: dir})
	require.NoError(t, repo.Fetch(t.Context(), remote.Write("main", gittest.Files{"long": long}).Head))
	lose(t, dir, remote.Git("rev-parse", "main:long"))
	staged := remote.Write("staged", gittest.Files{"long": long + "More.\n"}).Head

	_, _ = repo.Borrow(t.Context(), remote.Dir, "refs/heads/staged") // it finds the loss
	c, err := repo.Borrow(t.Context(), remote.Dir, "refs/heads/staged")
	require.NoError(t, err)
	assert.Equal(t, staged, c.ID)
}

func TestAFailedCommandDoesNotWaitForTheCacheToBeWalked(t *testing.T) {
	t.Parallel()
	remote, bin := gittest.NewRemote(t), t.TempDir()
	// This git does not walk the cache until the FIFO has been opened and closed.
	pause := filepath.Join(bin, "pause")
	require.NoError(t, syscall.Mkfifo(pause, 0o600))
	gittest.Script(t, filepath.Join(bin, "git"), `test "$*" != "rev-list --objects --quiet --all" || cat '`+pause+`'; PATH=${PATH#*:} exec git "$@"`)
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}})

	_, err := repo.Git(t.Context(), "", "rev-list", "--no-such-option")
	require.Error(t, err)
	walk, err := os.OpenFile(pause, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer walk.Close()
	require.NoError(t, repo.Checkout(t.Context(), remote.Head("main"), t.TempDir()), "other work goes on during the walk")
}

// long is a file whose next version is sent as a delta.
var long = strings.Repeat("A line that stays as it is.\n", 100)

func lose(t *testing.T, cacheDir, id string) {
	require.NoError(t, os.Remove(filepath.Join(caches(t, cacheDir)[0], "objects", id[:2], id[2:])))
}
