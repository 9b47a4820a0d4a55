package storagetest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func serialisesSteps(t *testing.T, s storage.Storage) {
	const steps = 20
	store := s.Orchestrator()
	assert.Zero(t, must(store.Queue(t.Context(), queue)))
	var group sync.WaitGroup
	for range steps {
		group.Go(func() {
			assert.NoError(t, s.InTx(t.Context(), func(ctx context.Context) error {
				q, now, err := store.Lock(ctx, queue)
				assert.WithinDuration(t, time.Now(), now, time.Hour)
				q.LastPush++
				return errors.Join(err, store.SaveQueue(ctx, queue, q), store.AddPush(ctx, queue, entity.Push{Number: q.LastPush}))
			}))
		})
	}
	group.Wait()
	assert.EqualValues(t, steps, must(store.Queue(t.Context(), queue)).LastPush)
	assert.Equal(t, []entity.Push{{Number: steps}}, must(store.Pushes(t.Context(), queue, storage.Page{After: steps - 1, Limit: 5})))
}

func keepsEventsAndPlan(t *testing.T, s storage.Storage) {
	store := s.Orchestrator()
	events := make([]planner.Event, 600)
	for i := range events {
		events[i].Withdrawn = planner.ChangeID(i + 1)
	}
	locked(t, s, func(ctx context.Context) error {
		return store.SaveQueue(ctx, queue, storage.Queue{PlannerEvents: events})
	})
	locked(t, s, func(ctx context.Context) error {
		assert.Equal(t, events, must(store.Queue(ctx, queue)).PlannerEvents)
		assert.Zero(t, must(store.Plan(ctx, queue)).LastBuild)
		return errors.Join(store.SavePlan(ctx, queue, &planner.State{LastBuild: 1}), store.SavePlan(ctx, queue, &planner.State{LastBuild: 2}))
	})
	assert.EqualValues(t, 2, must(store.Plan(t.Context(), queue)).LastBuild)
}

func findsStacks(t *testing.T, s storage.Storage) {
	ctx, store := t.Context(), s.Orchestrator()
	lower := storage.Request{Request: request(1, "a")}
	upper := storage.Request{Request: request(2, "b")}
	other := storage.Request{Request: request(3, "c")}
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(
			store.AddRequest(ctx, lower), store.AddRequest(ctx, upper), store.AddRequest(ctx, other),
			store.SaveCommits(ctx, lower.ID, []entity.SHA{"a"}),
			store.SaveCommits(ctx, upper.ID, []entity.SHA{"a", "b", "a"}),
		)
	})
	assert.Equal(t, []storage.Request{lower}, must(store.Below(ctx, upper.ID)))
	assert.Equal(t, []storage.Request{upper}, must(store.Above(ctx, lower.ID)))
	assert.Empty(t, must(store.Below(ctx, lower.ID)))
	assert.Empty(t, must(store.Above(ctx, other.ID)))

	upper.Status = entity.Cancelled
	locked(t, s, func(ctx context.Context) error {
		return errors.Join(store.SaveRequest(ctx, upper), store.SaveCommits(ctx, upper.ID, nil))
	})
	assert.Empty(t, must(store.Above(ctx, lower.ID)))
	assert.Equal(t, []storage.Request{lower, other}, must(store.ActiveRequests(ctx, queue, firstPage())))
}

func build(number int64, status entity.BuildStatus, tree entity.SHA, target planner.Target) entity.Build {
	return entity.Build{ID: entity.BuildID{Queue: queue, Number: number}, Status: status, Tree: tree, Targets: planner.Targets{target}}
}

func findsPassedTrees(t *testing.T, s storage.Storage) {
	store := s.Orchestrator()
	builds := []entity.Build{
		build(1, entity.BuildFailed, "failed", planner.Everything),
		build(2, entity.BuildPassed, "partial", "lib"),
		build(3, entity.BuildPassed, "", planner.Everything),
		build(4, entity.BuildPassed, "whole", planner.Everything),
	}
	for _, b := range builds {
		locked(t, s, func(ctx context.Context) error { return store.SaveBuild(ctx, b) })
	}
	assert.Equal(t, builds, must(store.Builds(t.Context(), queue, firstPage())))
	assert.Equal(t, builds[3], must(store.PassedBuild(t.Context(), queue, "whole")))
	for _, b := range builds[:3] {
		_, err := store.PassedBuild(t.Context(), queue, b.Tree)
		assert.ErrorIs(t, err, entity.ErrNotFound, "build %d", b.ID.Number)
	}
}

func awaitsBuilds(t *testing.T, s storage.Storage) {
	store, b := s.Orchestrator(), build(1, entity.BuildRunning, "t", "lib")
	locked(t, s, func(ctx context.Context) error { return store.SaveBuild(ctx, b) })
	seen := make(chan entity.BuildStatus)
	go func(id entity.BuildID) {
		assert.NoError(t, store.AwaitBuildEnd(t.Context(), id))
		seen <- must(store.Build(t.Context(), id)).Status
	}(b.ID)
	b.Status = entity.BuildStopped
	locked(t, s, func(ctx context.Context) error { return store.SaveBuild(ctx, b) })
	assert.Equal(t, entity.BuildStopped, <-seen)
}

func keepsOutput(t *testing.T, s storage.Storage) {
	ctx, store, id := t.Context(), s.Orchestrator(), entity.BuildID{Queue: queue, Number: 1}
	assert.False(t, must(store.BeginRun(ctx, id)))
	assert.True(t, must(store.BeginRun(ctx, id)), "though the first run wrote nothing")
	require.NoError(t, store.AppendOutput(ctx, id, []byte("first run")))
	first := must(store.Output(ctx, id, firstPage()))
	assert.True(t, must(store.BeginRun(ctx, id)))
	data := []byte("\x00\xff'\\\r\n")
	require.NoError(t, store.AppendOutput(ctx, id, data))

	second := must(store.Output(ctx, id, firstPage()))
	require.Len(t, second, 1)
	assert.Equal(t, data, second[0].Data)
	assert.Greater(t, second[0].Number, first[0].Number, "a follower's cursor must still work")
}
