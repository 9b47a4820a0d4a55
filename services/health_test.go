package services_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestTheGatewayAsksNodesThatShareNoTokenOrCertificateWithIt(t *testing.T) {
	t.Parallel()
	remote, url := gittest.NewRemote(t), dbtest.MySQLURL(t)
	top := "database: " + url + "\nqueue_database: " + dbtest.MySQLURL(t) + "\n"
	gateway := start(t, newConfig(t, remote, top+tokens), "gateway")
	start(t, newConfig(t, remote, top+"advertise: none"), "orchestrator")
	guarded := newConfig(t, remote, top+"tokens: [{name: own, role: admin, token: known-only-to-runway}]")
	files, trust := selfSigned(t)
	guarded.TLS = files
	runway := start(t, guarded, "runway")
	await := func(check func(*assert.CollectT, *pb.HealthResponse)) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			health, err := gateway.Health(as(t.Context(), reader), &pb.HealthRequest{})
			require.NoError(c, err)
			require.Len(c, health.Nodes, 3)
			check(c, health)
		}, patience, 100*time.Millisecond)
	}
	await(func(c *assert.CollectT, health *pb.HealthResponse) {
		for _, check := range health.Checks {
			assert.Equal(c, check.Name == "configs", check.Verdict != "ok", check)
		}
		assert.NotNil(c, health.Totals[0].Value)
		assert.Empty(c, health.Nodes[1].Address)
		assert.Equal(c, runway.Addr(), health.Nodes[2].Address)
		assert.Contains(c, health.String(), "runway_outbox")
	})

	db, err := database.OpenMySQL(url)
	require.NoError(t, err)
	defer db.Close()
	entries, err := nodes.List(t.Context(), db)
	require.NoError(t, err)
	secure := dial(t, runway.Addr(), grpc.WithTransportCredentials(credentials.NewTLS(trust)))
	for _, e := range entries {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+e.Key)
		_, err := pb.NewNodeClient(secure).Status(ctx, &pb.StatusRequest{})
		assert.Equal(t, e.Address == runway.Addr(), err == nil, "a key is good for its own node only")
		_, err = pb.NewRunwayClient(secure).Ping(ctx, &pb.PingRequest{})
		assert.Equal(t, codes.Unauthenticated, status.Code(err), "and for no other call")
		await(func(c *assert.CollectT, health *pb.HealthResponse) { assert.NotContains(c, health.String(), e.Key) })
	}

	await(func(c *assert.CollectT, health *pb.HealthResponse) {
		assert.Contains(c, health.Nodes[2].Reason, "no answer")
		// The next heartbeat undoes this.
		_, err := db.Exec(t.Context(), `UPDATE consumer_nodes SET report = REPLACE(report, '"certificate":"', '"certificate":"AAAA')`)
		require.NoError(c, err)
	})
}

func TestHealthSeesTheDiskAndARemoteThatIsGone(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	server := start(t, newConfig(t, remote, ""))
	await := func(name, verdict, words string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			health, err := server.Health(t.Context(), &pb.HealthRequest{})
			require.NoError(c, err)
			check := health.Checks[slices.IndexFunc(health.Checks, func(check *pb.Check) bool { return check.Name == name })]
			assert.Regexp(c, verdict, check.Verdict)
			assert.Contains(c, check.Reason, words)
		}, patience, 100*time.Millisecond)
	}
	require.NoError(t, os.Rename(remote.Dir, remote.Dir+".away"))
	await("remote", "watch", "the remote "+remote.Dir+" is unavailable")
	require.NoError(t, os.Rename(remote.Dir+".away", remote.Dir))
	await("remote", "ok", "can be read")
	await("disk", ".", " free")
}

func TestAStalledOutboxShowsInARequestsReason(t *testing.T) {
	t.Parallel()
	remote, queues := gittest.NewRemote(t), dbtest.MySQLURL(t)
	remote.Write("a", gittest.Files{"a": "1"})
	server := start(t, newConfig(t, remote, "queue_database: "+queues))
	db, err := database.OpenMySQL(queues)
	require.NoError(t, err)
	defer db.Close()
	rename := func(from, to string) {
		_, err := db.Exec(t.Context(), "RENAME TABLE "+from+" TO "+to)
		require.NoError(t, err)
	}

	rename("mq_messages", "away")
	request, err := server.Land(t.Context(), &pb.LandRequest{Changes: []string{"a"}})
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		now, err := server.Get(t.Context(), &pb.GetRequest{Id: request.Id})
		require.NoError(c, err)
		assert.Regexp(c, "^the outbox is stalled.*mq_messages", now.Reason)
	}, patience, 50*time.Millisecond)
	rename("away", "mq_messages")
	server.await(t, request.Id, "landed")
}
