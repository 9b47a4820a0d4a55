package console_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const patience = time.Minute

// newConfig has one queue, whose build never ends if a change adds a file named hold.
func newConfig(t testing.TB, remote *gittest.Remote, more string) *config.Config {
	t.Helper()
	const text = `listen: 127.0.0.1:0
gates: db
queues:
  - {name: team/main, repo: %q, build: {command: "echo built; test ! -e hold || sleep 600"}, stovepipe: {command: "true"}}
%s`
	cfg, err := config.Parse(fmt.Appendf(nil, text, remote.Dir, more), t.TempDir())
	require.NoError(t, err)
	return cfg
}

// A visitor is a browser without scripts, which follows no redirect.
type visitor struct {
	t       testing.TB
	base    string
	headers map[string]string
}

// start runs the named services, or all.
func start(t testing.TB, cfg *config.Config, names ...string) visitor {
	t.Helper()
	server, err := services.Start(t.Context(), services.Options{Config: cfg, Services: names})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop(context.Background())) })
	return visitor{t: t, base: "http://" + server.Addr()}
}

func (v visitor) with(header, value string) visitor {
	headers := map[string]string{header: value}
	for name, value := range v.headers {
		headers[name] = value
	}
	v.headers = headers
	return v
}

type answer struct {
	code   int
	header http.Header
	body   string
}

func (v visitor) do(method, path string, form url.Values) answer {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, v.base+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for name, value := range v.headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (v visitor) get(path string) answer { return v.do(http.MethodGet, path, nil) }

// post takes the form as a query string.
func (v visitor) post(path, form string) answer {
	values, err := url.ParseQuery(form)
	require.NoError(v.t, err)
	return v.do(http.MethodPost, path, values)
}

// await reloads a page until it matches.
func (v visitor) await(path, pattern string) {
	v.t.Helper()
	require.EventuallyWithT(v.t, func(t *assert.CollectT) { assert.Regexp(t, pattern, v.get(path).body) }, patience, 50*time.Millisecond)
}
