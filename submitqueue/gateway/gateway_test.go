package gateway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// anyBranch resolves every name, to a head that depends on the name alone.
type anyBranch struct{}

func (anyBranch) Resolve(_ context.Context, names []string) ([]entity.Change, error) {
	return wire.Map(names, func(name string) entity.Change {
		return entity.Change{URI: "git:///" + name + "/head", Name: name, Ref: "refs/heads/" + name, Head: entity.SHA(name)}
	}), nil
}

// alone returns a gateway with no other service behind it.
func alone(t *testing.T, db *database.DB, queues ...string) pb.GatewayServer {
	t.Helper()
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema, sqlqueue.Schema))
	store := sqlstore.New(db)
	providers := extension.ByQueue[changeprovider.Provider]{}
	for _, queue := range queues {
		providers[queue] = anyBranch{}
	}
	return NewControllers(Deps{
		Storage: store, Queues: store.Outbox(), Counter: store,
		QueueConfig: queueconfig.Static(wire.Map(queues, queueconfig.Default)), ChangeProvider: providers,
	}).Gateway
}

func TestTheRouteNamesOnlyStagesThatExist(t *testing.T) {
	var groups []string
	for _, s := range Stages {
		groups = append(groups, pipeline.Group(topickey.Gateway, s.Key))
	}
	for _, s := range orchestrator.Stages {
		groups = append(groups, pipeline.Group(topickey.Orchestrator, s.Key))
	}
	for _, s := range runway.Stages {
		groups = append(groups, pipeline.Group(topickey.Runway, s.Key))
	}
	for _, s := range stovepipe.Stages {
		groups = append(groups, pipeline.Group(topickey.Stovepipe, s.Key))
	}
	assert.Subset(t, groups, slices.Collect(maps.Keys(route())))
}

func TestAMissingSeamFailsAtBootWithItsStage(t *testing.T) {
	store := sqlstore.New(dbtest.SQLite(t))
	_, err := pipeline.Construct(Deps{Queues: store.Outbox()}, Stages)
	assert.ErrorContains(t, err, "stage log: it needs Deps.Storage")
	_, err = pipeline.Construct(orchestrator.Deps{Storage: store, Queues: store.Outbox()}, orchestrator.Stages)
	assert.ErrorContains(t, err, "stage validate: it needs Deps.Validator")
	_, err = pipeline.Construct(orchestrator.Deps{Queues: store.Outbox()}, orchestrator.Stages)
	for _, seam := range []string{"Storage", "Validator", "SourceControl", "QueueConfig", "BuildRunner"} {
		assert.ErrorContains(t, err, "it needs Deps."+seam)
	}
	_, err = pipeline.Construct(runway.Deps{Storage: store, Queues: store.Outbox()}, runway.Stages)
	assert.ErrorContains(t, err, "stage mergeconflictcheck: it needs Deps.Merger")
}

func TestLandRefusesBadInputAndStoresNothing(t *testing.T) {
	gateway := alone(t, dbtest.SQLite(t), "main", "other")
	one, long := []string{"a"}, strings.Repeat("x", entity.MaxNameBytes+1)
	for words, c := range map[string]struct {
		call *pb.LandRequest
		code codes.Code
	}{
		"say which queue; the queues are: main, other": {&pb.LandRequest{Changes: one}, codes.InvalidArgument},
		`no queue "Main"`:              {&pb.LandRequest{Queue: "Main", Changes: one}, codes.NotFound},
		"queue name is 256 bytes":      {&pb.LandRequest{Queue: long, Changes: one}, codes.InvalidArgument},
		"at least one change":          {&pb.LandRequest{Queue: "main"}, codes.InvalidArgument},
		"past the limit of 100":        {&pb.LandRequest{Queue: "main", Changes: make([]string, 101)}, codes.ResourceExhausted},
		`"a" is named twice`:           {&pb.LandRequest{Queue: "main", Changes: []string{"a", "b", "a"}}, codes.InvalidArgument},
		`unknown strategy "octopus"`:   {&pb.LandRequest{Queue: "main", Changes: one, Strategy: "octopus"}, codes.InvalidArgument},
		"needs the squash or merge":    {&pb.LandRequest{Queue: "main", Changes: one, Message: "m"}, codes.InvalidArgument},
		"NUL byte":                     {&pb.LandRequest{Queue: "main", Changes: one, Strategy: "Squash", Message: "\x00"}, codes.InvalidArgument},
		"idempotency key is 256 bytes": {&pb.LandRequest{Queue: "main", Changes: one, IdempotencyKey: long}, codes.InvalidArgument},
	} {
		_, err := gateway.Land(t.Context(), c.call)
		assert.Equal(t, c.code, status.Code(err), words)
		assert.ErrorContains(t, err, words)
	}
	list, err := gateway.List(t.Context(), &pb.ListRequest{Queue: "main", All: true})
	require.NoError(t, err)
	assert.Empty(t, list.Requests)
}

func TestLandRefusesOnceTheQueueIsFull(t *testing.T) {
	db := dbtest.SQLite(t)
	gateway := alone(t, db, "main")
	_, err := db.Exec(t.Context(), `INSERT INTO gateway_queues (queue, active) VALUES ('main', ?)`, entity.MaxActiveRequests-1)
	require.NoError(t, err)

	for _, branch := range []string{"last", "last"} {
		_, err = gateway.Land(t.Context(), &pb.LandRequest{Changes: []string{branch}})
		require.NoError(t, err)
	}
	_, err = gateway.Land(t.Context(), &pb.LandRequest{Changes: []string{"one-more"}})
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.ErrorContains(t, err, "50000 active requests")
}

func TestAChangeThatIsActiveGetsItsRequestBack(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		gateway := alone(t, db, "main")
		land := func(key string, changes ...string) string {
			r, err := gateway.Land(t.Context(), &pb.LandRequest{Changes: changes, IdempotencyKey: key})
			assert.NoError(t, err)
			return r.GetId()
		}
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() { assert.Equal(t, "main/1", land(fmt.Sprint("key-", i%2), "a", "b")) })
		}
		callers.Wait()
		assert.Equal(t, "main/1", land("", "b"))
		assert.Equal(t, "main/2", land("", "a", "b", "c"))

		_, err := gateway.Land(t.Context(), &pb.LandRequest{Changes: []string{"d"}, IdempotencyKey: "key-0"})
		assert.Equal(t, codes.AlreadyExists, status.Code(err))
	})
}

func TestAPageEndsAtItsSizeOrItsWeight(t *testing.T) {
	gateway := alone(t, dbtest.SQLite(t), "main")
	const requests = 20
	for i := range requests {
		_, err := gateway.Land(t.Context(), &pb.LandRequest{
			Changes: []string{fmt.Sprint(i)}, Strategy: "squash", Message: strings.Repeat("m", entity.MaxMessageBytes),
		})
		require.NoError(t, err)
	}
	for size, want := range map[int32][]int{8: {8, 8, 4}, 10: {10, 10}, 0: {16, 4}} {
		var pages []int
		for call := (&pb.ListRequest{PageSize: size}); pages == nil || call.PageToken != ""; {
			list, err := gateway.List(t.Context(), call)
			require.NoError(t, err)
			pages, call.PageToken = append(pages, len(list.Requests)), list.NextPageToken
		}
		assert.Equal(t, want, pages, "page size %d", size)
	}
}
