package gitrepo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// BenchmarkWarmCheckout times all that a build costs apart from its command: a checkout of
// 100,000 files and 50,000 commits, its recycling and its removal.
func BenchmarkWarmCheckout(b *testing.B) {
	const files, commits = 100_000, 50_000
	remote := gittest.NewRemote(b)
	var script strings.Builder
	const header = "commit refs/heads/main\ncommitter " + gittest.Author + " %d +0000\ndata 0\n"
	write := func(file, version int) {
		fmt.Fprintf(&script, "M 644 inline src/%d/%d/file-%d\ndata <<END\n%d %d\nEND\n", file/2500, file/50%50, file, file, version)
	}
	fmt.Fprintf(&script, header+"from refs/heads/main^0\n", 1_600_000_000)
	for file := range files {
		write(file, 0)
	}
	for n := 1; n < commits; n++ {
		fmt.Fprintf(&script, header, 1_600_000_000+n)
		write(n, n)
	}
	remote.Pipe(script.String(), "fast-import", "--quiet")
	repo, dir := remote.Open(), filepath.Join(b.TempDir(), "src")

	// The queue has fetched a change, and looked at trunk, before it builds.
	next := func(n int) entity.SHA {
		commit := remote.Write("main", gittest.Files{fmt.Sprint("src/new-", n): "new\n"}).Head
		require.NoError(b, repo.Fetch(b.Context(), commit))
		_, _, err := repo.Trunk(b.Context())
		require.NoError(b, err)
		return commit
	}
	cycle := func(commit entity.SHA) {
		require.NoError(b, os.Mkdir(dir, 0o755))
		recycle, err := repo.CheckoutToRecycle(b.Context(), commit, dir)
		require.NoError(b, err)
		recycle()
		require.NoError(b, os.RemoveAll(dir))
	}
	cycle(next(-2))
	cycle(next(-1))
	for n := 0; b.Loop(); n++ {
		b.StopTimer()
		commit := next(n)
		b.StartTimer()
		cycle(commit)
	}
}
