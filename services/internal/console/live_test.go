package console

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

// countedLog counts who follows the events: now, and ever.
type countedLog struct {
	storage.Gateway
	waiting, started atomic.Int32
}

func (l *countedLog) LastEvent(ctx context.Context, queue string) (int64, error) {
	l.started.Add(1)
	return l.Gateway.LastEvent(ctx, queue)
}

func (l *countedLog) AwaitEvents(ctx context.Context, of entity.RequestID, page storage.Page) ([]entity.Event, error) {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	return l.Gateway.AwaitEvents(ctx, of, page)
}

// A stalledBrowser reads nothing, as if its connection were full, until it is released.
type stalledBrowser struct {
	*httptest.ResponseRecorder
	stalled, release chan struct{}
}

func (stalledBrowser) SetWriteDeadline(time.Time) error { return nil }

func (b stalledBrowser) Write([]byte) (int, error) {
	close(b.stalled)
	<-b.release
	return 0, http.ErrHandlerTimeout
}

func TestBrowsersShareOneStreamAndNoneHoldsUpAnother(t *testing.T) {
	const browsers, events = 200, 3
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	db := dbtest.SQLite(t)
	require.NoError(t, db.Migrate(ctx, sqlstore.Schema))
	store := sqlstore.New(db)
	log := &countedLog{Gateway: store.Gateway()}
	c := &console{Config: Config{Auth: auth.New(config.NewLive(&config.Config{}), store)}, live: newLivePages(log)}

	// The page is never refreshed, so only the events can bring it up to date.
	var drawings atomic.Int32
	load := func(ctx context.Context) page {
		drawings.Add(1)
		last, err := store.Gateway().LastEvent(ctx, "main")
		return page{Title: fmt.Sprint("event ", last, err), Data: problem{}, template: "problem", refresh: time.Hour}
	}
	serve := func(w http.ResponseWriter, r *http.Request) {
		c.stream(w, r, viewer{Identity: auth.Identity{Caller: access.Trusted("", access.API)}}, feedKey{url: r.URL.Path, subject: entity.RequestID{Queue: "main"}}, load)
	}
	server := httptest.NewServer(http.HandlerFunc(serve))
	defer server.Close()
	defer cancel()

	stuck := stalledBrowser{httptest.NewRecorder(), make(chan struct{}), make(chan struct{})}
	go serve(stuck, httptest.NewRequestWithContext(ctx, http.MethodGet, "/0", nil))
	<-stuck.stalled
	streams := make([]*bufio.Scanner, browsers)
	for i := range streams {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(server.URL, "/", i%2), nil)
		require.NoError(t, err)
		response, err := server.Client().Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		streams[i] = bufio.NewScanner(response.Body)
	}
	allSee := func(event int64) {
		for _, stream := range streams {
			for !strings.Contains(stream.Text(), fmt.Sprint("<h1>event ", event)) {
				require.True(t, stream.Scan(), "waiting for event %d: %v", event, stream.Err())
			}
		}
	}
	allSee(0)
	require.Eventually(t, func() bool { return log.waiting.Load() == 1 }, time.Minute, time.Millisecond)

	for number := int64(1); number <= events; number++ {
		require.NoError(t, store.InTx(ctx, func(ctx context.Context) error {
			if _, err := log.Lock(ctx, "main"); err != nil {
				return err
			}
			return log.Accept(ctx, entity.Request{Submission: entity.Submission{ID: entity.RequestID{Queue: "main", Number: number}}})
		}))
		allSee(number)
	}
	assert.EqualValues(t, 1, log.started.Load(), "followers of the log")
	assert.EqualValues(t, 2*(1+events), drawings.Load(), "each of two pages is drawn at first, and once for each event")

	close(stuck.release)
	cancel()
	require.Eventually(t, func() bool {
		c.live.mu.Lock()
		defer c.live.mu.Unlock()
		return len(c.live.feeds)+len(c.live.followers) == 0 && log.waiting.Load() == 0
	}, time.Minute, time.Millisecond, "with no browser left nothing runs")
}
