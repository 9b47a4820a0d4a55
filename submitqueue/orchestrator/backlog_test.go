package orchestrator

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// door is a publisher that notes the requests that are sent to be admitted.
type door []int64

func (d *door) Publish(_ context.Context, messages ...consumer.Message) error {
	for _, m := range messages {
		if order := new(pb.BatchOrder); m.Topic == topickey.Batch && protojson.Unmarshal(m.Payload, order) == nil {
			*d = append(*d, order.Request)
		}
	}
	return nil
}

func TestABacklogWaitsInOrderButSplitsNoStack(t *testing.T) {
	db := dbtest.SQLite(t)
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema))
	d, entered := Deps{Storage: sqlstore.New(db)}, new(door)
	in := consumer.Delivery{Partition: "main", Publisher: entered}
	head := func(n int64) string { return fmt.Sprintf("%040d", n) }
	request := func(n int64) *pb.Request {
		return wire.Request(entity.Request{Progress: entity.Progress{Status: entity.Accepted}, Submission: entity.Submission{
			ID: entity.RequestID{Queue: "main", Number: n}, Changes: []entity.Change{{Ref: head(n), Head: entity.SHA(head(n))}},
		}})
	}
	submit := func(n int64, priority int32, holds ...int64) {
		r := request(n)
		r.Priority = priority
		result := &pb.CheckResult{Request: n, Commits: wire.Map(append(holds, n), head)}
		require.NoError(t, d.start(t.Context(), in, []*pb.StartOrder{{Request: r}}))
		require.NoError(t, d.checked(t.Context(), in, []*pb.CheckResult{result, result}))
	}
	cancel := func(numbers ...int64) {
		for _, n := range numbers {
			require.NoError(t, d.cancel(t.Context(), in, &pb.CancelOrder{Request: request(n)}))
		}
	}
	expect := func(why string, numbers ...int64) {
		assert.Equal(t, door(numbers), *entered, why)
		*entered = nil
	}

	for n := range int64(spareCapacity) {
		submit(n+1, 0)
	}
	require.Len(t, *entered, spareCapacity)
	*entered = nil
	submit(201, 0, 205)
	for n := range int64(6) {
		submit(202+n, 0)
	}
	expect("the plan is full")
	submit(208, 1, 207)
	expect("an urgent request does not wait, and brings its stack", 207, 208)
	submit(209, 1, 210)
	submit(210, 0)
	expect("nor does one that a request in the plan holds", 209, 210)
	cancel(202, 207, 210)
	expect("only the extra places have come free")
	cancel(1, 2, 3)
	expect("the oldest go first, each after its stack", 205, 201, 203)
	cancel(4, 5, 6)
	expect("the rest follow", 204, 206)

	cancel(204)
	submit(211, 0)
	submit(212, 0)
	submit(213, 0)
	expect("the plan is full again", 211, 212)
	hotfix, err := wire.ParseRequest(request(213))
	require.NoError(t, err)
	hotfix.Hotfix = true
	require.NoError(t, d.Storage.Gateway().Accept(t.Context(), hotfix))
	require.NoError(t, d.start(t.Context(), in, []*pb.StartOrder{{Request: request(213), Reprioritized: true}}))
	expect("a request that becomes a hotfix leaves the backlog", 213)

	queue, err := d.Storage.Orchestrator().Queue(t.Context(), "main")
	require.NoError(t, err)
	assert.Equal(t, storage.Backlog{After: 212, InPlan: spareCapacity + 1}, queue.Backlog)
}

func TestStuckRequestsLeaveRoomForTheirFix(t *testing.T) {
	const n = 1000
	for name, c := range map[string]struct {
		change  planner.Change
		workers int
		room    bool
	}{
		"waiting for a busy worker": {planner.Change{Wait: planner.Wait{Reason: planner.ForWorker}}, 1, false},
		"beside an idle worker":     {planner.Change{Wait: planner.Wait{Reason: planner.ForWorker}}, 2, true},
		"of low priority":           {planner.Change{Wait: planner.Wait{Reason: planner.ForWorker}, Priority: -1}, 1, true},
		"on a red trunk":            {planner.Change{Wait: planner.Wait{Reason: planner.ForGreenTrunk}}, 1, true},
	} {
		plan := &planner.State{Builds: []planner.Build{{ID: 1}}}
		for range n {
			plan.Changes = append(plan.Changes, &c.change)
		}
		assert.Equal(t, c.room, planCapacity(plan, planner.Config{Workers: c.workers, MaxBatch: 16}) > n, name)
	}
}
