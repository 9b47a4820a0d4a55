package submitqueue_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
)

// A clockedStorage gives the orchestrator the time that the test has set.
type clockedStorage struct {
	*inmemory.Storage
	shift *atomic.Int64
}

func (s clockedStorage) Orchestrator() storage.Orchestrator {
	return clockedOrchestrator{s.Storage.Orchestrator(), s.shift}
}

type clockedOrchestrator struct {
	storage.Orchestrator
	shift *atomic.Int64
}

func (o clockedOrchestrator) Lock(ctx context.Context, queue string) (storage.Queue, time.Time, error) {
	q, now, err := o.Orchestrator.Lock(ctx, queue)
	return q, now.Add(time.Duration(o.shift.Load())), err
}

// The freeze is over the weekend on which Berlin's clocks go back, so it begins at 14:00 UTC and ends at 07:00.
func TestAScheduledFreezeHoldsAcrossARestartAndAChangeOfTheClocks(t *testing.T) {
	weekend, err := freeze.NewRule("Fri 16:00", "Mon 08:00", "Europe/Berlin", "weekend")
	require.NoError(t, err)
	store, messages := clockedStorage{closing(t, inmemory.NewStorage()), new(atomic.Int64)}, closing(t, inmemory.NewQueues())
	setClock := func(day, hour, minute int) {
		store.shift.Store(int64(time.Until(time.Date(2080, time.October, day, hour, minute, 0, 0, time.UTC))))
	}
	repo, runner := fake.NewChangeProvider(), fake.NewBuildRunner()
	queue := submitqueue.NewQueue("main").ChangeProvider(repo).BuildRunner(runner).
		ConflictAnalyzer(fake.Analyzer{"early": {"lib"}, "late": {"lib"}, "meanwhile": {"lib"}, "fix": {"app"}}).
		Settings(func(q *queueconfig.Queue) { q.Freezes, q.Poll = freeze.Schedule{weekend}, 50*time.Millisecond })
	var q running
	boot := func() {
		q = start(t, submitqueue.New().Storage(store).MessageQueue(messages).Gate(messages.Gate()).Queue(queue))
	}
	submitUpTo := func(group, change string) (id string, open func()) {
		_, err := q.Gateway().CloseGate(q.ctx, &pb.CloseGateRequest{Group: group, Actor: "tester", Reason: "a test"})
		require.NoError(t, err)
		id = q.submit("main", change)
		until(t, "a delivery is parked at "+group, func() bool {
			list, err := q.Gateway().ListGates(q.ctx, &pb.ListGatesRequest{})
			require.NoError(t, err)
			return slices.ContainsFunc(list.Parked, func(p *pb.Parked) bool { return p.Group == group })
		})
		return id, func() {
			_, err := q.Gateway().OpenGate(q.ctx, &pb.OpenGateRequest{Group: group})
			require.NoError(t, err)
		}
	}
	isHeld := func(id string) {
		t.Helper()
		until(t, id+" is held", func() bool {
			r, err := q.Gateway().Get(q.ctx, &pb.GetRequest{Id: id})
			require.NoError(t, err)
			require.False(t, entity.Status(r.Status).Terminal(), r)
			return strings.Contains(r.Reason, "lands when the freeze ends")
		})
	}

	setClock(25, 13, 55)
	boot()
	q.ends(q.submit("main", "early"), entity.Landed)

	// Runway has this push when the server stops, and the freeze begins before it is back.
	late, open := submitUpTo("runway-merge", "late")
	require.NoError(t, q.Stop(q.ctx))
	setClock(25, 14, 0)
	boot()
	open()
	isHeld(late)

	setClock(28, 6, 55)
	meanwhile := q.submit("main", "meanwhile")
	isHeld(meanwhile)
	fix, err := q.Gateway().Land(q.ctx, &pb.LandRequest{Changes: []string{"fix"}, Hotfix: new(true)})
	require.NoError(t, err)
	q.ends(fix.Id, entity.Landed)
	isHeld(late)
	isHeld(meanwhile)
	history, err := q.Gateway().History(q.ctx, &pb.HistoryRequest{Id: meanwhile})
	require.NoError(t, err)
	assert.False(t, slices.ContainsFunc(history.Events, func(e *pb.Event) bool { return e.Request.Status == string(entity.Landing) }))

	setClock(28, 7, 0)
	q.ends(late, entity.Landed)
	q.ends(meanwhile, entity.Landed)
	assert.Len(t, runner.Builds(), 4, "each request is built once")
}
