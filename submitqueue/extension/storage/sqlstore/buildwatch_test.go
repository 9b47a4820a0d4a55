package sqlstore_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

// Only a poll can tell one store of what another has committed. The test stops three
// builds in turn, so it waits for three polls, and then it stops the rest.
func TestRunningBuildsAreWatchedTogether(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		const builds, stoppedInTurn = 50, 3
		here, elsewhere := open(t, db).Orchestrator(), sqlstore.New(db).Orchestrator()
		id := func(n int64) entity.BuildID { return entity.BuildID{Queue: "main", Number: n + 1} }
		save := func(n int64, status entity.BuildStatus) {
			require.NoError(t, elsewhere.SaveBuild(t.Context(), entity.Build{ID: id(n), Status: status}))
		}
		var waiters [builds]errgroup.Group
		for n := range int64(builds) {
			save(n, entity.BuildRunning)
		}
		before := db.Statements()
		for n := range int64(builds) {
			waiters[n].Go(func() error { return here.AwaitBuildEnd(t.Context(), id(n)) })
		}
		for n := range int64(stoppedInTurn) {
			save(n, entity.BuildStopped)
			require.NoError(t, waiters[n].Wait())
		}
		// Each waiter reads its build once. The rest is polls and new connections.
		require.Less(t, db.Statements()-before, int64(2*builds))

		for n := range int64(builds) {
			require.NoError(t, here.SaveBuild(t.Context(), entity.Build{ID: id(n), Status: entity.BuildStopped}))
			require.NoError(t, waiters[n].Wait())
		}
	})
}
