package gateway

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

func TestStatsCoverWhatIsKeptAndSayWhenThatIsLess(t *testing.T) {
	db := dbtest.SQLite(t)
	g, store, ctx := alone(t, db, "main"), sqlstore.New(db), t.Context()
	stats, err := g.Stats(ctx, &pb.StatsRequest{})
	require.NoError(t, err)
	assert.Equal(t, []*float64{nil, nil, nil}, []*float64{stats.WaitP50Seconds, stats.RejectionRate, stats.BuildsPerLanding}, "what is not known is not zero")

	start := time.Now().Add(-24 * time.Hour).Truncate(time.Second)
	hour := func(n int) time.Time { return start.Add(time.Duration(n) * time.Hour) }
	require.NoError(t, store.InTx(ctx, func(ctx context.Context) error {
		_, err := store.Gateway().Lock(ctx, "main")
		for i, status := range []entity.Status{entity.Landed, entity.Landed, entity.Landed, entity.Rejected, entity.Cancelled} {
			r := entity.Request{Submission: entity.Submission{ID: entity.RequestID{Queue: "main", Number: int64(i + 1)}, AcceptedAt: hour(i)}}
			b := entity.Build{ID: entity.BuildID(r.ID), Commit: "c", Status: entity.BuildPassed, StartedAt: hour(i), EndedAt: hour(i + 1)}
			err = errors.Join(err, store.Gateway().Accept(ctx, r), store.Orchestrator().SaveBuild(ctx, b))
			_, recordErr := store.Gateway().Record(ctx, r.ID, entity.Progress{Version: 1, Status: status, UpdatedAt: hour(i + 1), ReviewWait: 50 * time.Minute})
			err = errors.Join(err, recordErr)
		}
		return err
	}))
	stats, err = g.Stats(ctx, &pb.StatsRequest{})
	require.NoError(t, err)
	assert.False(t, stats.Pruned)
	assert.InDeltaSlice(t, []float64{0.25, 600, 3000, 5.0 / 3, 5 * 3600},
		[]float64{stats.GetRejectionRate(), stats.GetWaitP95Seconds(), stats.GetReviewMeanSeconds(), stats.GetBuildsPerLanding(), stats.CiSeconds}, 1e-6)

	_, err = db.Exec(ctx, `UPDATE orchestrator_builds SET took = NULL WHERE number < 4`) // as format version 1 left them
	require.NoError(t, err)
	require.NoError(t, store.Gateway().PruneRequests(ctx, "main", 1))
	stats, err = g.Stats(ctx, &pb.StatsRequest{})
	require.NoError(t, err)
	assert.True(t, stats.Pruned)
	assert.WithinDuration(t, hour(1), stats.Since.AsTime(), time.Millisecond)
	assert.InDeltaSlice(t, []float64{2, 4 * 3600}, []float64{stats.GetBuildsPerLanding(), stats.CiSeconds}, 1e-6, "the pruned request's build is left out too")

	_, err = g.Stats(ctx, &pb.StatsRequest{Until: timestamppb.New(start)})
	require.ErrorContains(t, err, "that period has been pruned")
	_, err = g.Stats(ctx, &pb.StatsRequest{Since: timestamppb.New(hour(3)), Until: timestamppb.New(hour(2))})
	require.ErrorContains(t, err, "must begin before it ends")
}
