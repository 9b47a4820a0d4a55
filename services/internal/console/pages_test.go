package console_test

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

var (
	queuePages = []string{
		"/", "/queues/team/main?range=week", "/search/team/main", "/requests/team/main/1", "/builds/team/main/1",
		"/trunk/team/main", "/trunk-builds/team/main/1", "/flakes/team/main", "/stats/team/main", "/mine?name=console", "/operations", "/activity",
	}
	fleetPages = []string{"/nodes", "/stages", "/health"}
)

// openDatabase migrates the database of a server that has yet to start.
func openDatabase(t testing.TB, cfg *config.Config) (db *database.DB) {
	err := services.Migrate(t.Context(), cfg)
	require.NoError(t, err)
	if cfg.Database == config.SQLite {
		db, err = database.OpenSQLite(filepath.Join(cfg.DataDir, "sq.db"))
	} else {
		db, err = database.OpenMySQL(cfg.Database)
	}
	require.NoError(t, err)
	return db
}

// poison leaves a message that its stage cannot read, to become a dead letter.
func poison(t *testing.T, cfg *config.Config) {
	db := openDatabase(t, cfg)
	defer db.Close()
	require.NoError(t, sqlqueue.New(db).Append(t.Context(), messagequeue.Message{Topic: "validate", Partition: "team/main", Payload: []byte("garbage")}))
}

func TestPages(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("Good", gittest.Files{"a": "1"})
	remote.Write("held", gittest.Files{"hold": "1"})
	cfg := newConfig(t, remote, "")
	db := openDatabase(t, cfg)
	defer db.Close()
	v := start(t, cfg)
	v.post("/actions/land", "changes=Good")
	v.await("/requests/team/main/1", `(?s)It landed as.*proves this landing.*built\n</pre>`)
	v.await("/trunk/team/main", `(?s)>green</a>.*Change Good.*/requests/team/main/1`)
	v.post("/actions/land", "changes=held")
	v.await("/", `(?s)id="track-\d+".*id="building".*held.*id="done".*Good.*1 <small>landed`)
	v.post("/actions/pause", "")
	v.await("/", `title="Not known: the queue is held"`)

	for _, path := range append(queuePages, fleetPages...) {
		page := v.get(path)
		assert.Equal(t, http.StatusOK, page.code, path)
		assert.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';", path)
	}
	assert.Equal(t, "built\n", v.get("/logs/team/main/1").body)

	for query, want := range map[string][]bool{
		"branch=gOO": {true, false}, "status=active": {false, true}, "author=console&before=2": {true, false}, "author=nobody": {false, false},
	} {
		found := v.get("/search/team/main?" + query).body
		assert.Equal(t, want, []bool{strings.Contains(found, `id="request-1"`), strings.Contains(found, `id="request-2"`)}, query)
	}

	for _, bad := range []struct {
		answer
		code int
		text string
	}{
		{v.get("/requests/team/main/9"), http.StatusNotFound, "pruned after a while"},
		{v.get("/logs/team/main/99"), http.StatusNotFound, "build 99"},
		{v.get("/queues/%ff"), http.StatusNotFound, "the queues are: team/main"},
		{v.get("/builds/team/main/x"), http.StatusBadRequest, "a queue and a number"},
		{v.get("/search/team/main?status=lost"), http.StatusBadRequest, "the statuses are active, accepted, "},
		{v.get("/operations?letters=%ff"), http.StatusBadRequest, "page token"},
		{v.post("/actions/land", "changes=missing"), http.StatusNotFound, "missing"},
		{v.post("/actions/land", "changes=Good&priority=high"), http.StatusBadRequest, "whole number"},
		{v.post("/actions/land", "message="+strings.Repeat("x", 1<<20)), http.StatusBadRequest, "1 MiB"},
	} {
		assert.Equal(t, bad.code, bad.answer.code, bad.text)
		assert.Contains(t, bad.body, bad.text)
	}

	_, err := db.Exec(t.Context(), "DELETE FROM orchestrator_builds WHERE number = 1")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)light good">landed.*It landed as.*Build 1 and its log have been pruned`, v.get("/requests/team/main/1").body)
}

func TestAPageSaysWhenTheServiceBehindItIsGone(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("held", gittest.Files{"hold": "1"})
	cfg := newConfig(t, remote, "database: "+dbtest.MySQLURL(t))
	db := openDatabase(t, cfg)
	defer db.Close()
	v := start(t, cfg, "gateway")
	assert.Regexp(t, `(?s)stopped-orchestrator.*None ever has.*stopped-runway.*stopped-stovepipe`, v.get("/").body)

	others := *cfg
	others.DataDir = t.TempDir()
	server, err := services.Start(t.Context(), services.Options{Config: &others, Services: []string{"orchestrator", "runway", "stovepipe"}})
	require.NoError(t, err)
	defer func() { assert.NoError(t, server.Stop(t.Context())) }()
	v.post("/actions/land", "changes=held")
	v.await("/builds/team/main/1", "built\n</pre>")
	require.NoError(t, server.Stop(t.Context()))
	paths := []string{"/", "/requests/team/main/1", "/builds/team/main/1", "/trunk/team/main"}
	for _, path := range paths {
		assert.NotContains(t, v.get(path).body, "No node runs", "%s, as in a restart", path)
	}

	_, err = db.Exec(t.Context(), "UPDATE consumer_nodes SET heartbeat_at = heartbeat_at - ?", time.Minute.Microseconds())
	require.NoError(t, err)
	for _, path := range paths {
		assert.Regexp(t, `No node runs \w+.</b>\s+The last was heard from`, v.get(path).body, path)
	}
	assert.Contains(t, v.get("/").body, "Not known: no node runs orchestrator")
	assert.Contains(t, v.get("/requests/team/main/1").body, "since no node runs orchestrator")
}

func TestWithTheDatabaseDownNoPageIsBlankOrClear(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(dbtest.MySQLURL(t))
	require.NoError(t, err)
	var cut func()
	address.Host, cut = relay(t, address.Host)
	v := start(t, newConfig(t, gittest.NewRemote(t), "database: "+address.String()))
	v.await("/health", `light good">ok`)

	cut()
	for _, path := range queuePages {
		page := v.get(path)
		assert.Equal(t, http.StatusServiceUnavailable, page.code, path)
		assert.Contains(t, page.body, "This cannot be read just now", path)
	}
	v.await("/health", `light bad">bad`)
	assert.Contains(t, v.get("/nodes").body, `class="notice bad"`)
	assert.Equal(t, 1, strings.Count(v.get("/nodes").body, "there may be nodes that the gateway does not know of"))
	assert.Regexp(t, `(?s)class="notice bad".*The stages cannot be read`, v.get("/stages").body)
}

// relay forwards connections to a server until it is cut.
func relay(t *testing.T, to string) (address string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var conns []net.Conn
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", to)
			if !assert.NoError(t, err) {
				return
			}
			conns = append(conns, near, far)
			go func() { _, _ = io.Copy(near, far) }()
			go func() { _, _ = io.Copy(far, near) }()
		}
	})
	cut = func() {
		listener.Close()
		accepting.Wait()
		for _, conn := range conns {
			conn.Close()
		}
	}
	t.Cleanup(cut)
	return listener.Addr().String(), cut
}
