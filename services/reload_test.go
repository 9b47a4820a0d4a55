package services_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A site is a directory with a config file, from which one process runs.
type site struct {
	node
	t   *testing.T
	dir string
}

func newSite(t *testing.T) *site { return &site{t: t, dir: t.TempDir()} }

func (s *site) write(name, text string) *site {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
	return s
}

func (s *site) configure(text string) *site { return s.write("sq.yaml", "listen: 127.0.0.1:0\n"+text) }

func (s *site) start(names ...string) *site {
	s.t.Helper()
	load := func() (*config.Config, error) { return config.LoadFor(filepath.Join(s.dir, "sq.yaml"), names) }
	cfg, err := load()
	require.NoError(s.t, err)
	server, err := services.Start(s.t.Context(), services.Options{Config: cfg, Load: load, Services: names})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, server.Stop(context.Background())) })
	conn := dial(s.t, server.Addr())
	s.node = node{server, pb.NewGatewayClient(conn), conn}
	return s
}

func (s *site) land(queue, change string) string {
	s.t.Helper()
	r, err := s.Land(s.t.Context(), &pb.LandRequest{Queue: queue, Changes: []string{change}})
	require.NoError(s.t, err)
	return r.Id
}

// queueItem is an item of queues that lands on the branch of its name.
func queueItem(name string, remote *gittest.Remote, build string) string {
	return fmt.Sprintf("  - {name: %s, branch: %[1]s, repo: %q, build: {%s}}\n", name, remote.Dir, build)
}

func bearer(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

func TestAReloadKeepsBuildsRunning(t *testing.T) {
	t.Parallel()
	remote, shared, heard := gittest.NewRemote(t), t.TempDir(), make(chan string, 10)
	remote.ForcePush("release", "main")
	remote.Write("a", gittest.Files{"hold": "1"})
	remote.Write("b", gittest.Files{"b": "1"})
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	defer receiver.Close()
	build := func(version, more string) string {
		command := fmt.Sprintf("test ! -e hold || { echo %s >>%s/tries; until test -e %[2]s/go; do sleep 0.1; done; }", version, shared)
		return fmt.Sprintf("command: %q, sandbox: {write: [%q]}, %s", command, shared, more)
	}
	awaitTries := func(want string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			tries, _ := os.ReadFile(shared + "/tries")
			assert.Equal(c, want, string(tries))
		}, patience, 20*time.Millisecond)
	}
	first, release := "queues:\n"+queueItem("main", remote, build("1", "")), queueItem("release", remote, "command: 'true'")
	s := newSite(t).configure(first).start()
	held := s.land("main", "a")
	awaitTries("1\n")

	for text, want := range map[string]string{
		"queues: [":                             "sq.yaml: line 2",
		first + release + "gates: db":           "cannot change gates",
		"queues:\n" + release:                   "queue main cannot be removed while it has pending requests (1)",
		first + "tls: {cert: a, key: b}":        "cannot change whether there is tls",
		first + release + "url: ${file:absent}": "absent cannot be read",

		strings.Replace(first, "branch: main", "branch: release", 1):                      "queue main cannot move from",
		first + queueItem("release", remote, "command: x, sandbox: {read: [/not/there]}"): "cannot be found",
		first + "tokens: [{name: a, role: read, token: '${file:" + shared + "/token}'}]":  "would let builds change the server's own",
	} {
		require.NoError(t, os.WriteFile(shared+"/token", []byte("a-token-within-reach"), 0o600))
		require.ErrorContains(t, s.configure(text).Reload(t.Context()), want)
	}
	_, err := s.Land(t.Context(), &pb.LandRequest{Queue: "release", Changes: []string{"b"}})
	require.Equal(t, codes.NotFound, status.Code(err), "a refused config changes nothing")

	hook := fmt.Sprintf("url: https://sq.example.com\nhooks: [{name: new, url: %q, format: slack, events: [request.landed]}]\n", receiver.URL)
	s.configure(hook + "queues:\n" + queueItem("main", remote, build("1", "timeout: 2h")) + release)
	answer, err := pb.NewConfigClient(s.conn).Reload(t.Context(), &pb.ReloadRequest{})
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"changed url", "changed hooks", "changed build of queue main", "added queue release"}, answer.Nodes[0].Changes, answer)
	s.await(t, s.land("release", "b"), "landed")
	assert.Contains(t, <-heard, "https://sq.example.com/requests/release/1")
	_, exported := fetch(t, s.Addr(), "GET /metrics", "")
	assert.Contains(t, exported, `requests_active{queue="release"} 0`)
	awaitTries("1\n")

	spare := "queues:\n" + queueItem("spare", remote, "command: 'true'")
	stranger := newSite(t).configure(spare).start()
	require.ErrorContains(t, stranger.configure(spare+release).Reload(t.Context()), "the database is behind the remote", "its database has no record of that landing")

	record, err := s.ListActions(t.Context(), &pb.ListActionsRequest{})
	require.NoError(t, err)
	require.Len(t, record.Actions, 1, "a refusal is not recorded")
	assert.Contains(t, record.Actions[0].Detail, "added queue release")

	t.Log("A new command restarts the build, and a new freeze holds it until a reload takes that away.")
	second := "queues:\n" + queueItem("main", remote, build("2", ""))
	frozen := strings.Replace(second, "{name:", `{poll: 1h, freezes: [{from: "2020-01-01 00:00", to: "2099-01-01 00:00", zone: UTC}], name:`, 1)
	require.NoError(t, s.configure(frozen).Reload(t.Context()))
	awaitTries("1\n2\n")
	require.NoError(t, os.WriteFile(shared+"/go", nil, 0o600))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		builds, err := s.ListBuilds(t.Context(), &pb.ListBuildsRequest{Queue: "main"})
		require.NoError(c, err)
		assert.True(c, slices.ContainsFunc(builds.Builds, func(b *pb.Build) bool { return b.Status == "passed" }))
	}, patience, 20*time.Millisecond)
	_, exported = fetch(t, s.Addr(), "GET /metrics", "")
	assert.Contains(t, exported, `queue_frozen{queue="main"} 1`)
	assert.NotContains(t, remote.Paths("main"), "hold")
	require.NoError(t, s.configure(second).Reload(t.Context()))
	s.await(t, held, "landed")
	awaitTries("1\n2\n")
}

func TestAReloadRotatesTokensAndCertificatesAndHidesNewFiles(t *testing.T) {
	t.Parallel()
	const oldToken, newToken = "the-token-from-before", "the-token-from-after"
	remote, readable := gittest.NewRemote(t), t.TempDir()
	remote.Write("a", gittest.Files{"a": "1"})
	oldFiles, oldTrust := selfSigned(t)
	newFiles, newTrust := selfSigned(t)
	queues := "queues:\n" + queueItem("main", remote, fmt.Sprintf("command: 'cat %s/plain && ! cat %[1]s/token', sandbox: {read: [%[1]q]}, retries: 0", readable))
	text := func(files *config.TLS, token string) string {
		return fmt.Sprintf("tls: {cert: %q, key: %q}\ntokens: [{name: boss, role: admin, token: '${file:%s}'}]\n%s", files.Cert, files.Key, token, queues)
	}
	s := newSite(t).write("token", oldToken+"\n").configure(text(oldFiles, "token")).start()
	connect := func(trust *tls.Config) pb.GatewayClient {
		return pb.NewGatewayClient(dial(t, s.Addr(), grpc.WithTransportCredentials(credentials.NewTLS(trust))))
	}
	ping := func(gateway pb.GatewayClient, token string) codes.Code {
		_, err := gateway.Ping(bearer(t.Context(), token), &pb.PingRequest{})
		return status.Code(err)
	}
	open := connect(oldTrust)
	require.Equal(t, codes.OK, ping(open, oldToken))

	require.NoError(t, s.write("token", newToken).Reload(t.Context()))
	assert.Equal(t, []codes.Code{codes.Unauthenticated, codes.OK}, []codes.Code{ping(open, oldToken), ping(open, newToken)})
	noTokens := fmt.Sprintf("tls: {cert: %q, key: %q}\n%s", oldFiles.Cert, oldFiles.Key, queues)
	require.ErrorContains(t, s.configure(noTokens).Reload(t.Context()), "cannot open the server to everybody")
	require.ErrorContains(t, s.configure(text(&config.TLS{Cert: newFiles.Cert, Key: oldFiles.Key}, "token")).Reload(t.Context()), "cannot use the TLS certificate")

	for _, name := range []string{"plain", "token"} {
		require.NoError(t, os.WriteFile(filepath.Join(readable, name), []byte(newToken), 0o600))
	}
	require.NoError(t, s.configure(text(newFiles, readable+"/token")).Reload(t.Context()))
	assert.Equal(t, []codes.Code{codes.OK, codes.OK, codes.Unavailable},
		[]codes.Code{ping(open, newToken), ping(connect(newTrust), newToken), ping(connect(oldTrust), newToken)})

	ctx := bearer(t.Context(), newToken)
	health, err := open.Health(ctx, &pb.HealthRequest{})
	require.NoError(t, err)
	assert.True(t, health.Nodes[0].Answered, "other nodes still know this one: %s", health.Nodes[0].Reason)

	// The queue has kept its runner, and its builds still cannot read the file that now has a token.
	r, err := open.Land(ctx, &pb.LandRequest{Changes: []string{"a"}})
	require.NoError(t, err)
	stream, err := open.Watch(ctx, &pb.WatchRequest{Id: r.Id})
	require.NoError(t, err)
	for event, err := stream.Recv(); err == nil; event, err = stream.Recv() {
		r = event.Request
	}
	assert.Equal(t, "landed", r.Status, r.Reason)
}

func TestAFleetReloadsAsOneAndEachServiceHasOnlyItsOwnSecrets(t *testing.T) {
	t.Parallel()
	const token = "the-token-of-the-boss"
	remote := gittest.NewRemote(t)
	remote.ForcePush("release", "main")
	remote.Write("a", gittest.Files{"a": "1"})
	mysql := dbtest.MySQLURL(t)
	text := `database: ${file:database}
tokens: [{name: boss, role: admin, token: "${file:token}"}]
hooks: [{name: chat, url: "http://127.0.0.1:1/", secret: "${file:hook}", events: [trunk.red]}]
queues:
`
	build := `command: 'test "$NPM_TOKEN" = for-builds-only', env: {NPM_TOKEN: "${file:npm}"}`
	text += queueItem("main", remote, build)
	at := func() *site { return newSite(t).write("database", mysql).configure(text) }
	gateway := at().write("token", token).start("gateway")
	orchestrator := at().write("hook", "a-secret-of-24-bytes-or-more").write("npm", "for-builds-only").start("orchestrator")
	runway := at().start("runway")

	ctx := bearer(t.Context(), token)
	_, err := pb.NewRunwayClient(runway.conn).Ping(t.Context(), &pb.PingRequest{})
	require.Equal(t, codes.Unauthenticated, status.Code(err), "a node that was given no token admits nobody")
	reload := func() (outcomes map[string]string) {
		answer, err := pb.NewConfigClient(gateway.conn).Reload(ctx, &pb.ReloadRequest{})
		require.NoError(t, err)
		outcomes = map[string]string{}
		for _, n := range answer.Nodes {
			outcomes[n.Services[0]] = n.Outcome
		}
		return outcomes
	}
	configs := func() string {
		health, err := gateway.Health(ctx, &pb.HealthRequest{})
		require.NoError(t, err)
		require.Len(t, health.Nodes, 3)
		return health.Checks[slices.IndexFunc(health.Checks, func(c *pb.Check) bool { return c.Name == "configs" })].Verdict
	}
	assert.Equal(t, "ok", configs())

	text += queueItem("release", remote, build)
	gateway.configure(text)
	orchestrator.configure(text)
	runway.configure(text + "typo: 1")
	assert.Equal(t, map[string]string{"gateway": "accepted", "orchestrator": "accepted", "runway": "refused"}, reload())
	assert.Equal(t, "ok", configs())
	runway.configure(text)
	require.NoError(t, gateway.Reload(ctx))
	assert.Equal(t, "watch", configs())
	assert.Equal(t, map[string]string{"gateway": "reloaded", "orchestrator": "reloaded", "runway": "reloaded"}, reload())
	assert.Equal(t, "ok", configs())

	record, err := gateway.ListActions(ctx, &pb.ListActionsRequest{})
	require.NoError(t, err)
	assert.Regexp(t, `^config \w+, added queue release$`, record.Actions[0].Detail, "it was new to the other nodes")

	_, err = gateway.Land(ctx, &pb.LandRequest{Queue: "release", Changes: []string{"a"}})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return remote.QuickHead("release") != remote.QuickHead("main") }, patience, 20*time.Millisecond)
}

func TestAReloadRotatesTheDatabasesLogin(t *testing.T) {
	t.Parallel()
	admin, err := url.Parse(dbtest.MySQLURL(t))
	require.NoError(t, err)
	db, err := database.OpenMySQL(admin.String())
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	run := func(format string, args ...any) {
		_, err := db.Exec(context.Background(), fmt.Sprintf(format, args...))
		require.NoError(t, err)
	}
	name := admin.Path[1:]
	user := name[max(0, len(name)-30):]
	run("CREATE USER '%s' IDENTIFIED BY 'first-password'", user)
	t.Cleanup(func() { run("DROP USER '%s'", user) })
	run("GRANT ALL ON `%s`.* TO '%s'", name, user)
	text := fmt.Sprintf("database: mysql://%s:${file:password}@%s/%s\nqueues:\n%s", user, admin.Host, name, queueItem("main", gittest.NewRemote(t), "command: x"))
	s := newSite(t).write("password", "first-password").configure(text).start("runway")

	require.ErrorContains(t, s.write("password", "second-password").Reload(t.Context()), "cannot connect with the new user and password")
	run("ALTER USER '%s' IDENTIFIED BY 'second-password'", user)
	require.NoError(t, s.Reload(t.Context()))
	rows, err := db.Query(t.Context(), "SELECT id FROM information_schema.processlist WHERE user = ?", user)
	require.NoError(t, err)
	defer rows.Close()
	for id := 0; rows.Next() && rows.Scan(&id) == nil; {
		_, _ = db.Exec(t.Context(), fmt.Sprint("KILL ", id)) // it may have ended by itself
	}
	require.NoError(t, rows.Err())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		code, answer := fetch(c, s.Addr(), "GET /readyz", "")
		assert.Equal(c, http.StatusOK, code, answer)
	}, patience, 20*time.Millisecond)
}

var reloads = flag.Int("reloads", 30, "how many reloads to make under load; at least 12")

// This test is not parallel, because it counts the process's goroutines and files.
func TestReloadsUnderLoadLoseNothingAndLeakNothing(t *testing.T) {
	remote := gittest.NewRemote(t)
	remote.ForcePush("extra", "main")
	changes := (*reloads + 9) / 10
	for i := range changes {
		remote.Write(fmt.Sprint("change-", i), gittest.Files{fmt.Sprint(i): "1"})
	}
	const build = "command: 'true', sandbox: off"
	one := "queues:\n" + queueItem("main", remote, build)
	s := newSite(t).configure(one).start()
	s.await(t, s.land("main", "change-0"), "landed")
	goroutines, loops, files := goleak.IgnoreCurrent(), runningLoops(), openFiles(t, s.dir)

	// Every ten reloads, a change is sent to both queues, and races with the next.
	var (
		mu         sync.Mutex
		accepted   []string
		submitters sync.WaitGroup
		refusals   int
	)
	submit := func(queue, change string) {
		r, err := s.Land(t.Context(), &pb.LandRequest{Queue: queue, Changes: []string{change}})
		if queue == "extra" && status.Code(err) == codes.NotFound || !assert.NoError(t, err) {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		accepted = append(accepted, r.Id)
	}
	for i := 0; i < *reloads; i += 2 {
		require.NoError(t, s.configure(one+queueItem("extra", remote, build)).Reload(t.Context()))
		if change := fmt.Sprint("change-", i/10); i%10 == 0 && i > 0 {
			submitters.Go(func() { submit("main", change) })
			submitters.Go(func() { submit("extra", change) })
			if i%30 == 10 {
				submitters.Wait() // this one is sure to be in time
			}
		}
		s.configure(one)
		for err := s.Reload(t.Context()); err != nil; err = s.Reload(t.Context()) {
			require.ErrorContains(t, err, "queue extra cannot be removed")
			refusals++
			pending, err := s.List(t.Context(), &pb.ListRequest{Queue: "extra"})
			require.NoError(t, err)
			for _, r := range pending.Requests {
				s.await(t, r.Id, "landed")
			}
		}
	}
	submitters.Wait()
	for _, id := range accepted {
		s.await(t, id, "landed")
	}
	assert.Positive(t, refusals)
	assert.Len(t, remote.Paths("main"), changes+len(remote.Paths("change-0"))-1)

	// A git that has been asked nothing for a few seconds ends by itself, and so does a stage's worker.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NoError(c, goleak.Find(goroutines, goleak.IgnoreAnyFunction(loopFunction)))
		assert.Equal(c, loops, runningLoops())
		assert.Subset(c, files, openFiles(t, s.dir))
	}, patience, 200*time.Millisecond)
	dead, err := s.ListDeadLetters(t.Context(), &pb.ListDeadLettersRequest{})
	require.NoError(t, err)
	assert.Empty(t, dead.DeadLetters)
}

// loopFunction runs each background job. A reload starts those again, so only their number stays the same.
const loopFunction = "github.com/submitqueue/submitqueue/platform/lifecycle.(*loop).Start.func1"

func runningLoops() int {
	stacks := make([]byte, 16<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte(loopFunction+"("))
}

// openFiles lists the files in dir that the process has open, with a line for each time that one is.
func openFiles(t *testing.T, dir string) (paths []string) {
	links, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	times := map[string]int{}
	for _, link := range links {
		// The pool of connections to the database grows, up to a limit, under any load.
		if path, err := os.Readlink(link); err == nil && strings.HasPrefix(path, dir) && !strings.Contains(path, "sq.db") {
			times[path]++
			paths = append(paths, fmt.Sprint(path, " #", times[path]))
		}
	}
	return paths
}
