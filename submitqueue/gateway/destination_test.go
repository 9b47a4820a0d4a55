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
	recordsOf := func(url string) storage.PullRecords {
		queue := queueconfig.Default("main")
		queue.Locator = gittest.Open(t, gitrepo.Config{URL: url})
		return newServer(Deps{Storage: store, QueueConfig: queueconfig.Static{queue}}, nil).requests
	}
	first := recordsOf("https://example.com/team/app")
	require.NoError(t, first.SavePullRecord(t.Context(), "main", 5, storage.PullRecord{Requests: []int64{1}}))
	require.NoError(t, first.SavePollState(t.Context(), "main", storage.PollState{Since: time.Now()}))

	for url, same := range map[string]bool{"git@example.com:team/app.git": true, "https://example.com/team/other": false} {
		record, err := recordsOf(url).PullRecord(t.Context(), "main", 5)
		require.NoError(t, err)
		assert.Equal(t, same, len(record.Requests) > 0, url)
		mark, err := recordsOf(url).PollState(t.Context(), "main")
		require.NoError(t, err)
		assert.Equal(t, same, !mark.Since.IsZero(), url)
	}
}
