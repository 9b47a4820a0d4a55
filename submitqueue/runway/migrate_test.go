package runway_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
)

func TestStartFailsUntilTheHostHasMigrated(t *testing.T) {
	store, queues := sqlstore.New(dbtest.SQLite(t)), sqlqueue.New(dbtest.SQLite(t))
	service, err := pipeline.Construct(runway.Deps{Storage: store, Queues: queues, Merger: extension.ByQueue[merger.Merger]{}}, runway.Stages)
	require.NoError(t, err)
	err = service.Start(t.Context())
	assert.ErrorContains(t, err, "call Migrate on the storage")
	assert.ErrorContains(t, err, "call Migrate on the message queue")

	require.NoError(t, store.Migrate(t.Context()))
	require.NoError(t, queues.Migrate(t.Context()))
	require.NoError(t, service.Start(t.Context()))
	assert.NoError(t, service.Stop(t.Context()))
}
