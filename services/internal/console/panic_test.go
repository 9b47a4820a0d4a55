package console

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
)

// buggyStorage panics whenever a page reads the orchestrator's state.
type buggyStorage struct{ storage.Storage }

func (buggyStorage) Orchestrator() storage.Orchestrator { return struct{ storage.Orchestrator }{} }

func TestAPageThatPanicsShowsAnErrorAndEndsNothing(t *testing.T) {
	store := inmemory.NewStorage()
	defer store.Close()
	core, logged := observer.New(zap.ErrorLevel)
	live := config.NewLive(&config.Config{Queues: []config.Queue{{Name: "main"}}})
	// With no API either, every page has something to panic on.
	server := httptest.NewServer(New(Config{
		Storage: buggyStorage{store}, Live: live, Auth: auth.New(live, store), Logger: zap.New(core).Sugar(),
	}))
	defer server.Close()

	for _, path := range []string{"/queues/main", "/operations"} {
		ctx, cancel := context.WithCancel(t.Context())
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+path, nil)
		require.NoError(t, err)
		request.Header.Set("Accept", "text/event-stream")
		response, err := server.Client().Do(request)
		require.NoError(t, err)
		lines := bufio.NewScanner(response.Body)
		for more := true; more; {
			more = lines.Scan() && !strings.Contains(lines.Text(), "because of a bug")
		}
		assert.Contains(t, lines.Text(), "because of a bug", path)
		cancel()
		require.NoError(t, response.Body.Close())
	}
	assert.NotEmpty(t, logged.FilterMessage("a console page panicked").All())
}
