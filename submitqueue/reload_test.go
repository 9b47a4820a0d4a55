package submitqueue_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// unmarked hides a runner's fingerprint.
type unmarked struct{ buildrunner.BuildRunner }

func TestReloadRestartsOnlyTheBuildsOfARunnerThatWasReplaced(t *testing.T) {
	t.Parallel()
	began, finish := make(chan struct{}, 10), make(chan struct{})
	slow := fake.NewBuildRunner().Decide(func(ctx context.Context, _ buildrunner.Spec) bool {
		began <- struct{}{}
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return true
	})
	main := submitqueue.NewQueue("main").ChangeProvider(fake.NewChangeProvider()).BuildRunner(&unmarked{slow})
	other, heard := fakeQueue("other", fake.NewChangeProvider()), fake.NewHook()
	app := start(t, inMemory(t).Queue(main))
	id := app.submit("main", "a")
	<-began

	require.ErrorIs(t, app.Reload(app.ctx, submitqueue.New().Queue(other)), wiring.ErrPendingWork)
	require.ErrorContains(t, app.Reload(app.ctx, submitqueue.New().Queue(main).Queue(submitqueue.NewQueue("bare"))), `queue "bare"`)
	require.ErrorContains(t, app.Reload(app.ctx, inMemory(t).Queue(main)), "only Queue and Hook")

	main = main.Settings(func(s *queueconfig.Queue) { s.MaxBatch = 2 })
	require.NoError(t, app.Reload(app.ctx, submitqueue.New().Queue(main).Queue(other).Hook(hook.Receiver{Name: "new", Hook: heard})))
	app.ends(app.submit("other", "b"), entity.Landed)
	assert.Equal(t, "other", (<-heard).Queue)
	assert.Len(t, slow.Builds(), 1)

	require.NoError(t, app.Reload(app.ctx, submitqueue.New().Queue(main.BuildRunner(&unmarked{slow}))))
	<-began
	close(finish)
	app.ends(id, entity.Landed)
	assert.Len(t, slow.Builds(), 2)
}

// A busyLocator lets a test act after a submission has looked its queue up, and before it is stored.
type busyLocator struct{ meanwhile func() }

func (*busyLocator) Destination() (entity.Destination, bool) { return entity.Destination{}, false }

func (l *busyLocator) FindDefault(context.Context, time.Time) error {
	l.meanwhile()
	return nil
}

func TestASubmissionThatLosesTheRaceWithARemovalIsRefused(t *testing.T) {
	t.Parallel()
	locator, main := &busyLocator{}, fakeQueue("main", fake.NewChangeProvider())
	leaving := fakeQueue("leaving", fake.NewChangeProvider()).Settings(func(s *queueconfig.Queue) { s.Locator = locator })
	app := start(t, inMemory(t).Queue(main).Queue(leaving))
	locator.meanwhile = func() { require.NoError(t, app.Reload(app.ctx, submitqueue.New().Queue(main))) }

	_, err := app.Gateway().Land(app.ctx, &pb.LandRequest{Queue: "leaving", Changes: []string{"a"}})
	require.ErrorContains(t, err, `there is no queue "leaving"`)
	_, err = app.Gateway().Get(app.ctx, &pb.GetRequest{Id: "leaving/1"})
	assert.Equal(t, codes.NotFound, status.Code(err))
}
