package orchestrator

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func TestAFreezeIsKeptApartFromAPauseAndEndsBetweenPolls(t *testing.T) {
	db := dbtest.SQLite(t)
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema))
	cfg := queueconfig.Default("main")
	cfg.Poll = 24 * time.Hour
	d, in := Deps{Storage: sqlstore.New(db), QueueConfig: queueconfig.Static{cfg}}, consumer.Delivery{Partition: "main", Publisher: new(door)}
	request := wire.Request(entity.Request{Submission: entity.Submission{ID: entity.RequestID{Queue: "main", Number: 1}}, Progress: entity.Progress{Status: entity.Accepted}})
	require.NoError(t, d.start(t.Context(), in, []*pb.StartOrder{{Request: request}}))

	require.NoError(t, d.pause(t.Context(), in, &pb.PauseOrder{Number: 3, Pause: &pb.Pause{}}))
	made := &pb.Freeze{Until: timestamppb.New(time.Now().Add(time.Hour))}
	require.NoError(t, d.pause(t.Context(), in, &pb.PauseOrder{Freeze: &pb.FreezeOrder{Number: 2, Freeze: made}}))
	require.NoError(t, d.pause(t.Context(), in, &pb.PauseOrder{Freeze: &pb.FreezeOrder{Number: 1}}))
	queue, err := d.Storage.Orchestrator().Queue(t.Context(), "main")
	require.NoError(t, err)
	assert.NotNil(t, queue.Pause)
	assert.NotNil(t, queue.Freezes.Manual, "a late unfreeze undoes no newer freeze")

	delay, _ := consumer.HoldDelay(d.watch(t.Context(), in, nil))
	assert.InDelta(t, time.Hour, delay, float64(10*time.Minute))
}

// A scheduled freeze can begin between the planner's pass and the hand-over.
func TestOnlyHotfixesAreHandedToRunwayDuringAFreeze(t *testing.T) {
	db := dbtest.SQLite(t)
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema))
	store := sqlstore.New(db).Orchestrator()
	for number, hotfix := range map[int64]bool{1: true, 2: false} {
		submission := entity.Submission{ID: entity.RequestID{Queue: "main", Number: number}, Hotfix: hotfix}
		require.NoError(t, store.AddRequest(t.Context(), storage.Request{Request: entity.Request{Submission: submission}}))
	}
	evening, err := freeze.NewRule("18:00", "06:00", "UTC", "")
	require.NoError(t, err)
	begins := time.Date(2030, time.January, 1, 18, 0, 0, 0, time.UTC)
	handed := func(now time.Time, requests ...int64) bool {
		s := &step{store: store, name: "main", now: now}
		s.queue.Push = &entity.Push{Batches: []entity.Batch{{Requests: requests, Evidence: []int64{1}}}}
		require.NoError(t, s.handOver(t.Context(), freeze.Schedule{evening}))
		return len(s.messages) > 0
	}
	assert.True(t, handed(begins.Add(-1), 1, 2))
	assert.False(t, handed(begins, 1, 2))
	assert.True(t, handed(begins, 1))
}

func TestAFreezeRecallsThePushOfARequestThatIsNoLongerAHotfix(t *testing.T) {
	db, ctx := dbtest.SQLite(t), t.Context()
	require.NoError(t, db.Migrate(ctx, sqlstore.Schema))
	d := Deps{Storage: sqlstore.New(db), QueueConfig: queueconfig.Static{queueconfig.Default("main")}}
	ordinary := entity.Request{Submission: entity.Submission{ID: entity.RequestID{Queue: "main", Number: 1}}, Progress: entity.Progress{Status: entity.Landing}}
	hotfix := storage.Request{Request: ordinary}
	hotfix.Hotfix = true
	s := &step{store: d.Storage.Orchestrator(), name: "main", now: time.Now()}
	s.queue.Freezes.Manual = &freeze.Freeze{}
	s.queue.Push = &entity.Push{Handed: true, Batches: []entity.Batch{{Requests: []int64{1}}}}
	require.NoError(t, d.Storage.InTx(ctx, func(ctx context.Context) error {
		_, err := d.Storage.Gateway().Lock(ctx, "main")
		return errors.Join(err, d.Storage.Gateway().Accept(ctx, ordinary), s.store.AddRequest(ctx, hotfix), d.reprioritize(ctx, s, wire.Request(ordinary)))
	}))
	assert.True(t, s.queue.Push.Recalled)
}
