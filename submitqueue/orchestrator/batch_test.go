package orchestrator

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// witness is a storage that counts its transactions, and a source and an analyzer that
// note what they are asked. Every analysis is killed.
type witness struct {
	storage.Storage
	sourcecontrol.SourceControl
	transactions int
	analyses     atomic.Int32
	prefetched   []entity.SHA
}

func (w *witness) InTx(ctx context.Context, fn func(context.Context) error) error {
	w.transactions++
	return w.Storage.InTx(ctx, fn)
}

func (w *witness) Prefetch(_ context.Context, heads []entity.SHA) error {
	w.prefetched = heads
	return nil
}

func (*witness) Remake(context.Context, []entity.Change) error { return nil }

func (w *witness) Analyze(context.Context, sourcecontrol.Diff) (planner.Targets, error) {
	w.analyses.Add(1)
	return nil, conflict.ErrInterrupted
}

// started returns an orchestrator that has taken in the requests from 1 to n.
func started(t *testing.T, n int64) (Deps, consumer.Delivery, *witness) {
	db := dbtest.SQLite(t)
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema))
	seen := &witness{Storage: sqlstore.New(db)}
	d := Deps{
		Storage:       seen,
		SourceControl: extension.ByQueue[sourcecontrol.SourceControl]{"main": seen},
		Analyzer:      extension.ByQueue[conflict.Analyzer]{"main": seen},
	}
	in := consumer.Delivery{Partition: "main", Attempt: 1, Publisher: new(door), Logger: zap.NewNop().Sugar()}
	var orders []*pb.StartOrder
	for i := range n {
		id := entity.RequestID{Queue: "main", Number: i + 1}
		orders = append(orders, &pb.StartOrder{Request: wire.Request(entity.Request{
			Submission: entity.Submission{ID: id, Changes: []entity.Change{{Head: entity.SHA(id.String())}}},
			Progress:   entity.Progress{Status: entity.Accepted},
		})})
	}
	require.NoError(t, d.start(t.Context(), in, orders))
	seen.transactions = 0
	return d, in, seen
}

func TestAnAnalysisThatIsKilledGetsOneMoreTry(t *testing.T) {
	d, in, seen := started(t, 3)
	require.NoError(t, d.giveUp(t.Context(), in, 2, "go on"))

	require.NoError(t, d.batch(t.Context(), in, batchOrders(3)))
	assert.Equal(t, []entity.SHA{"main/1", "main/3"}, seen.prefetched)
	assert.EqualValues(t, 4, seen.analyses.Load())
	assert.Equal(t, []planner.ChangeID{1, 3}, admittedInOrder(t, d))
}

type analyzerFunc func(ctx context.Context, head entity.SHA) error

func (f analyzerFunc) Analyze(ctx context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	return planner.Targets{"app"}, f(ctx, diff.Heads[0])
}

func batchOrders(n int64) (orders []*pb.BatchOrder) {
	for i := range n {
		orders = append(orders, &pb.BatchOrder{Request: i + 1})
	}
	return orders
}

func admittedInOrder(t *testing.T, d Deps) (ids []planner.ChangeID) {
	queue, err := d.Storage.Orchestrator().Queue(t.Context(), "main")
	require.NoError(t, err)
	for _, e := range queue.PlannerEvents {
		if e.Admitted != nil {
			ids = append(ids, e.Admitted.Change.ID)
		}
	}
	return ids
}

func TestRequestsAreAnalyzedSideBySideAndAdmittedInOrder(t *testing.T) {
	d, in, _ := started(t, 6)
	// Each analysis waits for the one behind it, so they end in reverse order.
	behind := map[entity.SHA]entity.SHA{"main/1": "main/2", "main/2": "main/3", "main/3": "main/4"}
	ended := map[entity.SHA]chan struct{}{"main/1": make(chan struct{})}
	for _, head := range behind {
		ended[head] = make(chan struct{})
	}
	d.Analyzer = extension.ByQueue[conflict.Analyzer]{"main": analyzerFunc(func(ctx context.Context, head entity.SHA) error {
		defer close(ended[head])
		if next, ok := behind[head]; ok {
			select {
			case <-ended[next]:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	require.NoError(t, d.batch(ctx, in, batchOrders(6)))
	assert.Equal(t, []planner.ChangeID{1, 2, 3, 4}, admittedInOrder(t, d), "the other two are left to the next delivery")
}

func TestNoRequestIsAdmittedAheadOfOneWhoseAnalysisMustBeRepeated(t *testing.T) {
	d, in, _ := started(t, 4)
	d.Analyzer = extension.ByQueue[conflict.Analyzer]{"main": analyzerFunc(func(ctx context.Context, head entity.SHA) error {
		switch head {
		case "main/2":
			return errs.Outage(errors.New("the remote is away"))
		case "main/4":
			<-ctx.Done()
		}
		return ctx.Err()
	})}
	require.True(t, errs.IsOutage(d.batch(t.Context(), in, batchOrders(4))))
	assert.Equal(t, []planner.ChangeID{1}, admittedInOrder(t, d))
}

func TestAnAnalyzersPanicReachesTheEngine(t *testing.T) {
	d, in, _ := started(t, 2)
	d.Analyzer = extension.ByQueue[conflict.Analyzer]{"main": analyzerFunc(func(context.Context, entity.SHA) error { panic("boom") })}
	assert.PanicsWithValue(t, "boom", func() { _ = d.batch(t.Context(), in, batchOrders(2)) })
}

func TestABacklogIsConcludedInSmallSteps(t *testing.T) {
	d, in, seen := started(t, stage.RequestsPerStep+1)
	var orders []*pb.ConcludeOrder
	for n := range int64(stage.RequestsPerStep + 1) {
		orders = append(orders, &pb.ConcludeOrder{Requests: []int64{n + 1}})
	}
	require.NoError(t, d.conclude(t.Context(), in, orders))
	assert.Equal(t, 2, seen.transactions)
}

func TestPrunedWorkDoesNotEndAPoll(t *testing.T) {
	d, in, _ := started(t, 1)
	unwanted := []entity.Fault{{Request: 1, Status: entity.Cancelled}}
	withdraw := func(ctx context.Context, s *step) error { return s.applyObstacles(ctx, unwanted) }
	require.NoError(t, d.step(t.Context(), in, withdraw))
	require.NoError(t, d.prune(t.Context(), in, &pb.PruneOrder{Through: 1}))
	_, err := d.Storage.Orchestrator().Request(t.Context(), entity.RequestID{Queue: "main", Number: 1})
	require.ErrorIs(t, err, entity.ErrPruned)

	require.NoError(t, d.step(t.Context(), in, withdraw))

	poll, err := stage.Of(func(Deps, context.Context, consumer.Delivery, *pb.Nudge) error { return entity.ErrPruned })(d)
	require.NoError(t, err)
	in.Payload = []byte("{}")
	require.ErrorIs(t, poll.Process(t.Context(), in), entity.ErrPruned, "the nudge must not be acknowledged")
}
