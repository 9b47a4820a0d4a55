package announce_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/internal/announce"
)

type inbox chan hook.Event

func (in inbox) Deliver(_ context.Context, e hook.Event) error {
	in <- e
	return nil
}

func TestAServiceByItselfAnnouncesOnlyWhatCommitsAndIsWanted(t *testing.T) {
	ctx, db := t.Context(), dbtest.SQLite(t)
	require.NoError(t, db.Migrate(ctx, sqlqueue.Schema))
	service, heard := pipeline.Runtime{Service: "other", Queues: sqlqueue.New(db)}, make(inbox, 10)
	receivers := []hook.Receiver{{Name: "inbox", Hook: heard, Console: "https://sq.example.com", Queues: []string{"main"}, Types: []hook.Type{hook.TrunkRed, hook.TrunkGreen}}}
	publish := func(ctx context.Context, to []hook.Receiver, queue string, kind hook.Type) {
		e := hook.Event{Type: kind, Queue: queue, At: time.Now()}
		require.NoError(t, announce.Publish(ctx, pipeline.NewPublisher(service), "news", to, e))
	}

	publish(ctx, nil, "main", hook.TrunkRed)
	publish(ctx, receivers, "another", hook.TrunkRed)
	publish(ctx, receivers, "main", hook.TrunkCulprit)
	require.Error(t, db.InTx(ctx, func(ctx context.Context) error {
		publish(ctx, receivers, "main", hook.TrunkRed)
		return errors.New("roll back")
	}))
	subscriber := service.Queues.Subscribe(messagequeue.Subscription{Topic: "news", Group: "other-news"})
	waiting, err := subscriber.Claim(ctx, 10, false)
	subscriber.Close()
	require.NoError(t, err)
	require.Empty(t, waiting)

	stage := announce.Stage("news", func(pipeline.Runtime) []hook.Receiver { return receivers })
	running, err := pipeline.Construct(service, []pipeline.Stage[pipeline.Runtime]{stage})
	require.NoError(t, err)
	require.NoError(t, running.Start(ctx))
	publish(ctx, receivers, "main", hook.TrunkGreen)
	e := <-heard
	assert.Equal(t, hook.TrunkGreen, e.Type)
	assert.Equal(t, "https://sq.example.com/queues/main", e.URL)
	assert.NoError(t, running.Stop(ctx))
}
