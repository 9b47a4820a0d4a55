package gitrepo_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestRefsAreThoseThatGitLists(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Serve(passOn)})
	agrees := func(when string) {
		for _, pattern := range []string{"heads/a", "heads/a-b", "heads/d", "heads/d/e", "heads/a/x", "heads/z", "heads/d/*", "heads/a*", "heads/no/*", "tags/t*", "zz"} {
			pattern = "refs/" + pattern
			want := map[string]entity.SHA{}
			for line := range strings.Lines(remote.Git("ls-remote", "--refs", ".", pattern)) {
				id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
				want[ref] = entity.SHA(id)
			}
			got, err := repo.Refs(t.Context(), []string{pattern})
			require.NoError(t, err)
			assert.Equal(t, want, got, "%s, %s", pattern, when)
		}
	}
	for _, branch := range []string{"a", "a-b", "d/e", "d/f/g"} {
		remote.Write(branch, gittest.Files{"f": branch})
	}
	for _, tag := range []string{"t1", "t2"} {
		remote.Git("-c", "user.name=A", "-c", "user.email=a@example.com", "tag", "-m", "A tag", tag, "a")
	}
	agrees("loose")
	remote.Git("pack-refs", "--all")
	agrees("packed")
	remote.Write("a", gittest.Files{"f": "again"})
	remote.Delete("d/e")
	remote.Git("symbolic-ref", "refs/heads/z", "refs/heads/a-b")
	agrees("changed since they were packed")
	remote.Git("config", "transfer.hideRefs", "refs/heads/a")
	agrees("hidden")
}

func TestARemoteKeepsItsOwnRules(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, Branch: "main"})
	old, head := remote.Head("main"), remote.Write("a", gittest.Files{"a": "a"}).Head
	require.NoError(t, repo.Fetch(t.Context(), head))
	require.NoError(t, repo.Swap(t.Context(), gitrepo.Update{Ref: "refs/heads/it's$(x)", To: head}))

	remote.Git("config", "receive.hideRefs", "refs/heads/main")
	require.Error(t, repo.Swap(t.Context(), gitrepo.Update{Ref: "refs/heads/main", From: old, To: head}))
	assert.Equal(t, old, remote.Head("main"))

	other := gittest.NewRemote(t)
	moved := other.Write("main", gittest.Files{"other": "x"}).Head
	env := home(t, "[url \""+other.Dir+"\"]\ninsteadOf = "+remote.Dir+"\n")
	trunk, _, err := gittest.Open(t, gitrepo.Config{URL: remote.Dir, Env: env}).Trunk(t.Context())
	require.NoError(t, err)
	assert.Equal(t, moved, trunk)
}

func TestASharedListingIsNeverOlderThanTheQuestion(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	const slow = 2
	var listings atomic.Int32
	listed, release := make(chan struct{}), make(chan struct{})
	repo := gittest.Open(t, gitrepo.Config{Branch: "main", URL: remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		git.ServeHTTP(w, req)
		if req.Method == http.MethodPost && listings.Add(1) <= slow {
			listed <- struct{}{}
			<-release
		}
	})})
	var callers sync.WaitGroup
	ask := func(ctx context.Context, want entity.SHA) {
		callers.Go(func() {
			if trunk, _, err := repo.Trunk(ctx); ctx.Err() == nil {
				assert.NoError(t, err)
				assert.Equal(t, want, trunk)
			}
		})
	}
	for range slow {
		ask(t.Context(), remote.Head("main"))
		<-listed
	}
	impatient, leave := context.WithCancel(t.Context())
	ask(impatient, "")
	moved := remote.Write("main", gittest.Files{"t": "t"}).Head
	const many = 50
	for range many {
		ask(t.Context(), moved)
	}
	leave()
	close(release)
	callers.Wait()
	assert.Less(t, int(listings.Load()), many/2)
}

func TestAFetchBringsAWholeCommitOrFails(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	repo := remote.Open()
	require.NoError(t, repo.Fetch(t.Context(), remote.Head("main")))

	require.NoError(t, repo.Fetch(t.Context(), remote.Write("whole", gittest.Files{"dir/f": "whole"}).Head))
	require.ErrorIs(t, repo.Fetch(t.Context(), nowhere), entity.ErrNotFound)

	corrupt := remote.Write("corrupt", gittest.Files{"f": "lost"}).Head
	blob := remote.Git("rev-parse", "corrupt:f")
	require.NoError(t, os.Remove(filepath.Join(remote.Dir, "objects", blob[:2], blob[2:])))
	require.ErrorContains(t, repo.Fetch(t.Context(), corrupt), "corruption")

	remote.Write("cut", gittest.Files{"f": "1"})
	cut := remote.Write("cut", gittest.Files{"f": "2"}).Head
	require.NoError(t, os.WriteFile(filepath.Join(remote.Dir, "shallow"), []byte(cut+"\n"), 0o600))
	require.ErrorContains(t, repo.Fetch(t.Context(), cut), "shallow clone")

	_, err := repo.Git(t.Context(), "", "fsck", "--no-dangling", string(remote.Head("whole")))
	require.NoError(t, err)
}
