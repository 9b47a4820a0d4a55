package orchestrator

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func TestWaitingRequestsStayOutTakeTurnsAndEnd(t *testing.T) {
	const count = watchedRequests + 1
	d, in, _ := started(t, count)
	ctx, store := t.Context(), d.Storage.Orchestrator()
	request := func(number int64) storage.Request {
		r, err := store.Request(ctx, entity.RequestID{Queue: "main", Number: number})
		require.NoError(t, err)
		return r
	}
	var faults []entity.Fault
	for n := range int64(count) {
		faults = append(faults, entity.Fault{Request: n + 1, Status: entity.Waiting, Reason: "it waits for a review"})
	}
	require.NoError(t, d.step(ctx, in, func(ctx context.Context, s *step) error { return s.applyObstacles(ctx, faults) }))

	// These messages were on their way when the request began to wait.
	require.NoError(t, d.checked(ctx, in, []*pb.CheckResult{{Request: 1}}))
	require.NoError(t, d.batch(ctx, in, batchOrders(1)))
	assert.Empty(t, request(1).Place)
	assert.Empty(t, admittedInOrder(t, d))

	version, accepted := request(1).Version, []time.Time{request(1).AcceptedAt, request(2).AcceptedAt}
	require.NoError(t, d.step(ctx, in, func(ctx context.Context, s *step) error {
		s.rotateWaiting()
		s.now = accepted[0].Add(maxWait)
		if err := s.applyObstacles(ctx, faults[:1]); err != nil {
			return err
		}
		s.now = accepted[1].Add(maxWait + time.Second)
		return s.applyObstacles(ctx, faults[1:2])
	}))
	assert.Equal(t, version, request(1).Version, "the same reason is not logged again")
	assert.Equal(t, entity.Cancelled, request(2).Status)
	assert.Contains(t, request(2).Reason, "14 days ago, and it waits for a review")
	queue, err := store.Queue(ctx, "main")
	require.NoError(t, err)
	assert.Equal(t, []int64{count, 1, 3}, queue.Waiting[:3])
}

func TestTimeSpentWaitingForReviewsIsKeptApart(t *testing.T) {
	d, in, _ := started(t, 1)
	require.NoError(t, d.step(t.Context(), in, func(ctx context.Context, s *step) error {
		for _, status := range []entity.Status{entity.Waiting, entity.Waiting, entity.Queued, entity.Waiting, entity.Queued, entity.Building} {
			r, err := s.request(ctx, 1)
			require.NoError(t, err)
			r.Status, s.now = status, s.now.Add(time.Hour)
			require.NoError(t, s.save(ctx, r))
		}
		r, err := s.request(ctx, 1)
		assert.Equal(t, 3*time.Hour, r.ReviewWait)
		assert.InDelta(t, 3*3600, toWire(r).ReviewSeconds, 1e-6)
		return err
	}))
}
