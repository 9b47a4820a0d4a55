package gateway

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

func TestFlakesAreRankedByTheirCostToBothServicesAndSteadinessNeedsBoth(t *testing.T) {
	db := dbtest.SQLite(t)
	g, store, ctx := alone(t, db, "main"), sqlstore.New(db), t.Context()
	q, err := g.AddQuarantine(ctx, &pb.AddQuarantineRequest{Test: "app.both"})
	require.NoError(t, err)
	require.NoError(t, store.Orchestrator().SaveTestRecords(ctx, "main", []entity.TestRecord{
		{Test: "app.often", Flakes: 9, Occasions: 3, CITime: time.Minute},
		{Test: "app.slow", Flakes: 1, Certain: true, Waiting: 3 * time.Minute},
		{Test: "app.mended", Flakes: 5, Occasions: 2, CITime: time.Hour},
		{Test: "app.both", Flakes: 1, Certain: true, CITime: 2 * time.Minute, Streak: entity.SteadyAfter, QuarantinedAt: q.Since.AsTime()},
	}))
	for _, streak := range []int{entity.SteadyAfter - 1, entity.SteadyAfter} {
		require.NoError(t, store.Stovepipe().SaveTestRecords(ctx, "main", []entity.TestRecord{
			{Test: "app.both", Flakes: 1, Certain: true, CITime: 2 * time.Minute, Streak: streak, QuarantinedAt: q.Since.AsTime()},
		}))
		list, err := g.ListFlakes(ctx, &pb.ListFlakesRequest{})
		require.NoError(t, err)
		require.Len(t, list.Tests, 3)
		assert.Equal(t, []string{"app.both", "app.slow", "app.often"}, []string{list.Tests[0].Test, list.Tests[1].Test, list.Tests[2].Test})
		assert.Equal(t, streak == entity.SteadyAfter, list.Tests[0].Quarantine.Steady)
	}
}
