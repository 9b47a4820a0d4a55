package buildrun_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
)

var errAway = errs.Outage(errors.New("the database is away"))

// A shakyStore refuses output with fault until it is back.
type shakyStore struct {
	storage.BuildRecords
	fault  error
	back   time.Time
	output string
}

func (*shakyStore) BeginRun(context.Context, entity.BuildID) (bool, error) { return false, nil }

func (*shakyStore) AwaitBuildEnd(ctx context.Context, _ entity.BuildID) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s *shakyStore) AppendOutput(_ context.Context, _ entity.BuildID, data []byte) error {
	if time.Now().Before(s.back) {
		return s.fault
	}
	s.output += string(data)
	return nil
}

type passing struct{}

func (passing) Run(_ context.Context, _ buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	_, err := io.WriteString(log, "ok")
	return buildrunner.Result{Passed: true}, err
}

func TestAVerdictOutlivesTroubleWithItsLog(t *testing.T) {
	for fault, output := range map[error]string{errAway: "ok", errors.New("refused"): ""} {
		synctest.Test(t, func(t *testing.T) {
			store := &shakyStore{fault: fault, back: time.Now().Add(5 * time.Second)}
			result, err := buildrun.Run(t.Context(), pipeline.Runtime{}, zap.NewNop().Sugar(), store, passing{}, buildrunner.Spec{}, time.Hour)
			require.NoError(t, err)
			assert.True(t, result.Passed)
			assert.Equal(t, output, store.output)
		})
	}
}

func TestPersistEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.ErrorIs(t, buildrun.Persist(ctx, func() error { return errAway }), context.DeadlineExceeded)
	})
}

// A displacedOnce takes 40 minutes for each run, and is displaced at the end of its first.
type displacedOnce struct{ runs int }

func (r *displacedOnce) Run(ctx context.Context, _ buildrunner.Spec, _ io.Writer) (buildrunner.Result, error) {
	time.Sleep(40 * time.Minute)
	if r.runs++; r.runs == 1 {
		return buildrunner.Result{}, buildrunner.ErrDisplaced
	}
	return buildrunner.Result{Passed: true}, ctx.Err()
}

func TestADisplacedBuildStartsAgainWithItsWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &shakyStore{}
		result, err := buildrun.Run(t.Context(), pipeline.Runtime{}, zap.NewNop().Sugar(), store, &displacedOnce{}, buildrunner.Spec{}, time.Hour)
		require.NoError(t, err)
		assert.True(t, result.Passed)
		assert.Contains(t, store.output, "to make room for a hotfix")
	})
}
