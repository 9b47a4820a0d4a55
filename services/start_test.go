package services_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAFailedStartSaysWhyAndHoldsNothing(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	running := start(t, newConfig(t, remote, ""))
	good := newConfig(t, remote, "")
	for want, spoil := range map[string]func(*services.Options){
		`there is no service "gatway"`: func(o *services.Options) { o.Services = []string{"gatway"} },
		"SQLite serves one process":    func(o *services.Options) { o.Services = []string{"gateway", "Gateway", "runway"} },
		"with sq migrate":              func(o *services.Options) { o.NoMigrate = true },
		"the config needs tokens":      func(o *services.Options) { o.Config.Listen = ":0" },
		"address already in use":       func(o *services.Options) { o.Config.Listen = running.Addr() },
		"cannot use the TLS":           func(o *services.Options) { o.Config.TLS = &config.TLS{Cert: "absent", Key: "absent"} },
		"the database URL must look":   func(o *services.Options) { o.Config.Database = "mysql://sq:hunter/2@db" },
	} {
		opts := services.Options{Config: new(*good)}
		spoil(&opts)
		_, err := services.Start(t.Context(), opts)
		if assert.ErrorContains(t, err, want) {
			assert.NotRegexp(t, "\n|hunter|fx", err.Error())
		}
	}

	require.NoError(t, services.Migrate(t.Context(), good))
	server, err := services.Start(t.Context(), services.Options{Config: good, NoMigrate: true})
	require.NoError(t, err)
	require.NoError(t, server.Stop(t.Context()))
}

func TestADataDirectoryHasOneServerAtATime(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("good", gittest.Files{"good": "1"})
	cfg := newConfig(t, remote, "queue_database: sqlite")
	first := start(t, cfg)
	request, err := first.Land(t.Context(), &pb.LandRequest{Changes: []string{"good"}})
	require.NoError(t, err)

	same := *cfg
	same.Listen = first.Addr()
	_, err = services.Start(t.Context(), services.Options{Config: &same})
	require.ErrorContains(t, err, "another server is using the data directory "+cfg.DataDir)
	first.await(t, request.Id, "landed")

	require.NoError(t, first.Stop(t.Context()))
	start(t, cfg).await(t, request.Id, "landed")
	assert.Empty(t, remote.Git("--work-tree", cfg.DataDir, "-C", cfg.DataDir, "--git-dir", remote.Dir, "ls-files", "--others", "--exclude-standard"),
		"git ignores all that the server wrote")
}

func TestBuildsGetTheConfiguredEnvironment(t *testing.T) {
	t.Setenv("SQ_TEST_ADMIN", "0123456789abcdef")
	remote := gittest.NewRemote(t)
	remote.Write("good", gittest.Files{"good": "1"})
	cfg, dump := newConfig(t, remote, ""), filepath.Join(t.TempDir(), "env")
	cfg.Queues[0].Build.Command, cfg.Queues[0].Build.Env = `env >>"$DUMP"`, map[string]string{"DUMP": dump}
	cfg.Queues[0].Build.Sandbox.Write = []string{filepath.Dir(dump)}
	n := start(t, cfg)
	request, err := n.Land(t.Context(), &pb.LandRequest{Changes: []string{"good"}})
	require.NoError(t, err)
	n.await(t, request.Id, "landed")

	env, err := os.ReadFile(dump)
	require.NoError(t, err)
	assert.Regexp(t, "(?m)^PATH=", string(env))
	assert.NotRegexp(t, "SQ_TEST_ADMIN", string(env))
}

// lines passes on each log entry that there is room for.
type lines chan string

func (l lines) Write(entry []byte) (int, error) {
	select {
	case l <- string(entry):
	default:
	}
	return len(entry), nil
}

// A wire leads to a database server, and can be cut.
type wire struct {
	net.Listener
	up atomic.Bool
}

func newWire(t *testing.T, to string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	w := &wire{Listener: listener}
	go func() {
		for near, err := w.Accept(); err == nil; near, err = w.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				go w.carry(near, far)
				go w.carry(far, near)
			}
		}
	}()
	return w
}

func (w *wire) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !w.up.Load() {
			return
		}
		_, _ = to.Write(buffer[:n]) // a failure shows as the other direction's
	}
}

func TestReadinessFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(dbtest.MySQLURL(t))
	require.NoError(t, err)
	link := newWire(t, database.Host)
	database.Host = link.Addr().String()
	cfg := newConfig(t, gittest.NewRemote(t), "database: "+database.String())

	log, started := make(lines, 1), make(chan *services.Server)
	go func() {
		server, err := services.Start(t.Context(), services.Options{Config: cfg, Log: services.Log{Output: log}})
		assert.NoError(t, err)
		started <- server
	}()
	address := regexp.MustCompile(`waiting for the database {"address": "(.*?)"`).FindStringSubmatch(<-log)[1]
	conn := dial(t, address)
	health, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	expect := func(ready int, serving healthpb.HealthCheckResponse_ServingStatus, ping codes.Code) {
		t.Helper()
		code, _ := fetch(t, address, "GET /healthz", "")
		assert.Equal(t, http.StatusOK, code)
		code, _ = fetch(t, address, "GET /readyz", "")
		assert.Equal(t, ready, code)
		update, err := health.Recv()
		require.NoError(t, err)
		assert.Equal(t, serving, update.Status)
		_, err = pb.NewGatewayClient(conn).List(t.Context(), &pb.ListRequest{})
		assert.Equal(t, ping, status.Code(err))
		self, err := pb.NewNodeClient(conn).Status(t.Context(), &pb.StatusRequest{})
		require.NoError(t, err)
		assert.Equal(t, ping == codes.OK, self.NotReady == "")
		fleet, err := pb.NewGatewayClient(conn).Health(t.Context(), &pb.HealthRequest{})
		require.NoError(t, err)
		assert.Equal(t, ping == codes.OK, fleet.Checks[0].Verdict == "ok")
	}
	expect(http.StatusServiceUnavailable, healthpb.HealthCheckResponse_NOT_SERVING, codes.Unavailable)

	link.up.Store(true)
	server := <-started
	require.NotNil(t, server)
	expect(http.StatusOK, healthpb.HealthCheckResponse_SERVING, codes.OK)

	link.up.Store(false)
	expect(http.StatusServiceUnavailable, healthpb.HealthCheckResponse_NOT_SERVING, codes.Unavailable)
	require.NoError(t, server.Stop(context.Background()))
}

func TestAWrongPasswordIsNotWaitedOut(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(dbtest.MySQLURL(t))
	require.NoError(t, err)
	database.User = url.UserPassword(database.User.Username(), "not-the-password")
	_, err = services.Start(t.Context(), services.Options{Config: newConfig(t, gittest.NewRemote(t), "database: "+database.String())})
	require.ErrorContains(t, err, "the database server refused: Access denied")
	assert.NotContains(t, err.Error(), "not-the-password")
}

func TestTheLogHidesSecrets(t *testing.T) {
	t.Parallel()
	log := make(lines, 1)
	cfg := newConfig(t, gittest.NewRemote(t), "database: mysql://sq:hunter2@db/sq")
	services.NewLogger(cfg, services.Log{Output: log, JSON: true}).Errorw("careless", "url", cfg.Database)
	assert.Contains(t, <-log, `"url":"mysql://sq:[redacted]@db/sq"`)
}

func TestTheSchemaIsNotMigratedUnderARunningNode(t *testing.T) {
	t.Parallel()
	remote, url := gittest.NewRemote(t), dbtest.MySQLURL(t)
	earlier := start(t, newConfig(t, remote, "database: "+url), "runway")
	db, err := database.OpenMySQL(url)
	require.NoError(t, err)
	defer db.Close()
	// The database now looks as if the node were of a release with fewer migrations.
	_, err = db.Exec(t.Context(), "DELETE FROM "+sqlstore.Schema.Name+"_schema_versions WHERE version_id > 1")
	require.NoError(t, err)

	cfg := newConfig(t, remote, "database: "+url)
	require.ErrorContains(t, services.Migrate(t.Context(), cfg), "first stop every node of the earlier one")

	// After an outage of the database, the node's last heartbeat is old.
	_, err = db.Exec(t.Context(), "UPDATE consumer_nodes SET heartbeat_at = heartbeat_at - ?", time.Minute.Microseconds())
	require.NoError(t, err)
	require.ErrorContains(t, services.Migrate(t.Context(), cfg), "(runway)")

	_, err = db.Exec(t.Context(), "INSERT INTO consumer_nodes (node, heartbeat_at, report) VALUES ('other', 0, 'not JSON')")
	require.NoError(t, err)
	require.ErrorContains(t, services.Migrate(t.Context(), cfg), "is damaged")
	_, err = db.Exec(t.Context(), "DELETE FROM consumer_nodes WHERE node = 'other'")
	require.NoError(t, err)

	require.NoError(t, earlier.Stop(t.Context()))
	assert.NoError(t, services.Migrate(t.Context(), cfg))
}

func TestAnSQLiteFileIsNotMigratedUnderARunningServer(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t, gittest.NewRemote(t), "")
	start(t, cfg)
	require.NoError(t, services.Migrate(t.Context(), cfg), "with nothing to do, the server need not stop")

	db, err := database.OpenSQLite(filepath.Join(cfg.DataDir, "sq.db"))
	require.NoError(t, err)
	defer db.Close()
	// The database now looks as if the server were of a release that lacks this migration.
	_, err = db.Exec(t.Context(), "DELETE FROM "+sqlstore.Schema.Name+"_schema_versions WHERE version_id = ?", sqlstore.Schema.Latest())
	require.NoError(t, err)
	require.ErrorContains(t, services.Migrate(t.Context(), cfg), "is using the data directory")
}
