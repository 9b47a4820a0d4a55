package gitrepo_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const testLimit = 100 << 10

// noise is content that does not compress.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func TestAnOversizedChangeIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 20, 200} { // git keeps the last as a pack
		remote, cache, files := gittest.NewRemote(t), t.TempDir(), gittest.Files{}
		for n := range count {
			files[fmt.Sprint(n)] = noise(2 * testLimit / count)
		}
		good, big := remote.Write("good", gittest.Files{"g": "g"}).Head, remote.Write("big", files).Head
		repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: cache}.LimitingChanges(testLimit))
		require.NoError(t, repo.Fetch(t.Context(), good))
		before := build(t, cache, "find . -type f ! -path '*/refs/*' | sort")

		assert.Equal(t, &gitrepo.TooLargeError{Commit: big, Limit: testLimit}, repo.Fetch(t.Context(), big))
		assert.Equal(t, before, build(t, cache, "find . -type f ! -path '*/refs/*' | sort"))
		next := remote.Write("next", gittest.Files{"n": "n"}).Head
		assert.Equal(t, &gitrepo.TooLargeError{Commit: big, Limit: testLimit}, repo.Fetch(t.Context(), next, big))
		assert.True(t, repo.Has(next))
		_, err := repo.Borrow(t.Context(), remote.Dir, "refs/heads/big")
		require.ErrorIs(t, err, entity.ErrLimit)

		remote.ForcePush("main", "big")
		require.NoError(t, repo.Fetch(t.Context(), big), "trunk has no limit")
	}
}

func TestTheLimitIsOnEachChangeAlone(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir}.LimitingChanges(testLimit))
	for range 2 {
		remote.Write("main", gittest.Files{"t": noise(2 * testLimit)})
		var heads []entity.SHA
		for n := range 3 {
			heads = append(heads, remote.Commit(fmt.Sprint("c", n), gittest.Commit{Base: "main", Files: gittest.Files{"c": noise(testLimit / 2)}}).Head)
		}
		require.NoError(t, repo.Fetch(t.Context(), heads...))
	}
}

func TestAFetchIsStoppedOnceItIsPastTheLimit(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	files := gittest.Files{}
	for n := range 10 {
		files[fmt.Sprint(n)] = noise(testLimit)
	}
	big := remote.Write("big", files).Head
	// This remote never sends the end of a large answer.
	url := remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		relay(w, req, git, func(body []byte) []byte {
			if len(body) < testLimit {
				return body
			}
			_, _ = w.Write(body[:len(body)/2])
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
			return nil
		})
	})
	repo := gittest.Open(t, gitrepo.Config{URL: url, Patience: 1 << 62}.LimitingChanges(testLimit))
	require.ErrorIs(t, repo.Fetch(t.Context(), big), entity.ErrLimit)
}
