package scenario

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

func TestHealthNamesEachFaultAndClearsByItself(t *testing.T) {
	t.Parallel()
	database := dbtest.MySQLURL(t)
	toMost, toRunway := newCable(t, database), newCable(t, database)
	w := newWorld(t, setup{services: [][]string{}, top: []string{"database: ${DB}"}})
	w.env = []string{"DB=" + toMost.url}
	w.addProcess("gateway")
	w.addProcess("orchestrator")
	w.awaitAlarm("services", "no node has ever run runway")
	w.env = []string{"DB=" + toRunway.url}
	w.addProcess("runway")
	const runwayRow = 2
	runway := w.processes[2]
	id := w.awaitWell().Nodes[runwayRow].Id

	t.Log("a node is frozen")
	runway.signal(syscall.SIGSTOP)
	health := w.awaitAlarm("nodes", id+" (runway): no answer")
	for _, total := range health.Totals {
		assert.Nil(t, total.Value, total.Name)
		assert.Contains(t, total.Missing, id)
	}
	assert.Nil(t, health.Nodes[runwayRow].InFlight)
	assert.NotNil(t, health.Nodes[0].InFlight)
	runway.signal(syscall.SIGCONT)
	w.awaitWell()

	t.Log("a node loses its database")
	toRunway.setCut(true)
	health = w.awaitAlarm("nodes", id+" (runway): not ready, because the database does not answer")
	assert.True(t, health.Nodes[runwayRow].Answered)
	assert.NotNil(t, health.Totals[0].Value)

	t.Log("all lose the database")
	toMost.setCut(true)
	health = w.awaitAlarm("database", "cannot read the database")
	assert.Len(t, health.Nodes, 3)
	assert.False(t, slices.ContainsFunc(health.Checks, func(c *pb.Check) bool { return c.Verdict == "ok" }))
	out, code := w.sq("health")
	assert.Equal(t, 1, code)
	assert.Regexp(t, `(?m)^database +bad `, out)
	assert.Contains(t, out, "not ready, because the database does not answer")
	assert.Contains(t, out, "totals withheld")
	toMost.setCut(false)
	toRunway.setCut(false)
	w.awaitWell()

	t.Log("a node is killed, and comes back")
	runway.kill()
	w.awaitAlarm("nodes", id+" (runway): no answer")
	runway.start()
	assert.Len(t, w.awaitWell().Nodes, 3)

	t.Log("a node is stopped, as for a restart")
	runway.stop()
	assert.Equal(t, "stopped", w.awaitWell().Nodes[runwayRow].Phase)
}

func TestHealthKnowsOfCallsThatOtherNodesMake(t *testing.T) {
	t.Parallel()
	kite := buildkitetest.New()
	w := newWorld(t, setup{services: [][]string{}})
	config := fmt.Sprintf("listen: 127.0.0.1:0\ndatabase: %s\nqueues: [{name: main, repo: %q, build: {buildkite: {url: %q, organization: acme, pipeline: app, token: %s, poll: 50ms}}}]",
		dbtest.MySQLURL(t), w.host.url, kite.Listen(t), buildkitetest.Token)
	require.NoError(t, os.WriteFile(w.config, []byte(config), 0o600))
	w.addProcess("gateway")
	w.addProcess("orchestrator", "runway")
	w.Hook("update", `case $3 in *[!0]*) ;; *) echo "Cannot delete this branch"; exit 1 ;; esac`)

	kite.Fail(http.StatusUnauthorized, time.Hour)
	w.add("a")
	id := w.land("a")
	w.awaitAlarm("buildkite", "the credentials are refused (Buildkite answered 401")
	kite.Fail(0, 0)
	kite.Await(w.ctx, func(builds []api.Build) bool { return len(builds) == 1 })
	kite.SetState(1, "passed")
	w.ends(id, entity.Landed)

	t.Log("the alarm has ended, and a branch that cannot be deleted counts towards another")
	w.awaitHealth(func(c *assert.CollectT, health *pb.HealthResponse) {
		assert.True(c, slices.ContainsFunc(health.Checks, func(check *pb.Check) bool { return check.Name == "buildkite" && check.Verdict == "ok" }))
		assert.True(c, slices.ContainsFunc(health.Stages, func(s *pb.StageHealth) bool { return s.Group == "runway-sweep" && s.Retrying > 0 }))
	})
}

func TestHealthSaysWhenAHiddenRuleHoldsEveryRequest(t *testing.T) {
	t.Parallel()
	w := newHubWorld(t)
	repo := w.hub.NewRepo("acme", "app")
	repo.Configure(githubtest.Settings{Protection: &gh.Protection{}, NoAdministration: true})
	w.addQueue(repo, "token: "+w.hub.Token(repo.Name), `branch: main, poll: 1s, build: {command: "true"}`)
	pull := propose(repo, "a", "main")
	w.start()
	pull.Label(githubtest.Writer, "land")
	w.awaitHealth(func(c *assert.CollectT, health *pb.HealthResponse) {
		i := slices.IndexFunc(health.Checks, func(check *pb.Check) bool { return check.Name == "github" })
		require.NotEqual(c, -1, i)
		assert.NotEqual(c, "ok", health.Verdict)
		assert.Contains(c, health.Checks[i].Reason, "make the token's user an administrator")
	})

	repo.Edit(func(s *githubtest.Settings) { s.NoAdministration = false })
	w.landed(repo, pull)
	w.awaitWell()
}

// awaitAlarm waits until that check is bad with those words, and no other alarms.
func (w *world) awaitAlarm(check, words string) *pb.HealthResponse {
	w.t.Helper()
	return w.awaitHealth(func(c *assert.CollectT, health *pb.HealthResponse) {
		alarms := slices.DeleteFunc(slices.Clone(health.Checks), func(c *pb.Check) bool { return c.Verdict == "ok" || c.Follows == check })
		require.Len(c, alarms, 1)
		assert.Equal(c, []string{"bad", "bad", check}, []string{health.Verdict, alarms[0].Verdict, alarms[0].Name})
		assert.Contains(c, alarms[0].Reason, words)
		// A slow machine can make a bystander late with its answer.
		assert.False(c, strings.HasSuffix(alarms[0].Reason, "more)"))
	})
}

func (w *world) awaitWell() *pb.HealthResponse {
	w.t.Helper()
	return w.awaitHealth(func(c *assert.CollectT, health *pb.HealthResponse) {
		assert.Equal(c, "ok", health.Verdict, health.Checks)
		assert.NotNil(c, health.Totals[0].Value)
	})
}

func (w *world) awaitHealth(check func(*assert.CollectT, *pb.HealthResponse)) (health *pb.HealthResponse) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(c *assert.CollectT) {
		var err error
		health, err = w.gateway.Health(w.ctx, &pb.HealthRequest{})
		require.NoError(c, err)
		check(c, health)
	}, patience, 200*time.Millisecond)
	return health
}

// A cable leads to a database, and can be cut.
type cable struct {
	url   string
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func newCable(t *testing.T, database string) *cable {
	u, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := u.Host
	u.Host = listener.Addr().String()
	c := &cable{url: u.String()}
	t.Cleanup(func() { listener.Close(); c.setCut(true) })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.connect(near, server)
		}
	}()
	return c
}

func (c *cable) connect(near net.Conn, server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", server)
	if err != nil {
		near.Close()
		return
	}
	c.conns = append(c.conns, near)
	carry := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from) // either end may go at any time
	}
	go carry(near, far)
	go carry(far, near)
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
	c.cut, c.conns = cut, nil
}
