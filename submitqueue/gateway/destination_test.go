package gateway

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
)

func TestWhatWasHeardOfOneRepositoryIsNotAppliedToAnother(t *testing.T) {
	store := inmemory.NewStorage()
	defer store.Close()
	threadsOf := func(url string) storage.Threads {
		queue := queueconfig.Default("main")
		queue.Locator = gittest.Open(t, gitrepo.Config{URL: url})
		return newServer(Deps{Storage: store, QueueConfig: queueconfig.Static{queue}}, nil).requests
	}
	first := threadsOf("https://example.com/team/app")
	require.NoError(t, first.SaveThread(t.Context(), "main", 5, storage.Thread{Requests: []int64{1}}))
	require.NoError(t, first.SaveBookmark(t.Context(), "main", storage.Bookmark{Since: time.Now()}))

	for url, same := range map[string]bool{"git@example.com:team/app.git": true, "https://example.com/team/other": false} {
		thread, err := threadsOf(url).Thread(t.Context(), "main", 5)
		require.NoError(t, err)
		assert.Equal(t, same, len(thread.Requests) > 0, url)
		mark, err := threadsOf(url).Bookmark(t.Context(), "main")
		require.NoError(t, err)
		assert.Equal(t, same, !mark.Since.IsZero(), url)
	}
}
