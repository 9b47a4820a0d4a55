package buildrun_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
)

type runnerFunc func(context.Context, buildrunner.Spec)

func (f runnerFunc) Run(ctx context.Context, spec buildrunner.Spec, _ io.Writer) (buildrunner.Result, error) {
	f(ctx, spec)
	return buildrunner.Result{Summary: "lint is absent"}, ctx.Err()
}

// timeOut runs a build that has ten minutes, and returns the waits that were recorded.
func timeOut(t *testing.T, runner runnerFunc) (recorded []string) {
	spec := buildrunner.Spec{Waiting: func(what string) { recorded = append(recorded, what) }}
	result, err := buildrun.Run(t.Context(), pipeline.Runtime{}, zap.NewNop().Sugar(), &shakyStore{}, runner, spec, 10*time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "timed out after 10m0s: lint is absent", result.Summary)
	return recorded
}

func TestOnlyTheTimeThatABuildRunsCountsTowardsItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		recorded := timeOut(t, func(ctx context.Context, spec buildrunner.Spec) {
			for _, what := range []string{"", "a slot", "a slot", "an agent", "", "an agent"} {
				spec.ReportWait(what)
				_, hasDeadline := ctx.Deadline()
				assert.Equal(t, what == "", hasDeadline)
				time.Sleep(4 * time.Minute)
			}
			spec.ReportWait("")
			<-ctx.Done()
		})
		assert.Equal(t, (10+4*4)*time.Minute, time.Since(began))
		assert.Equal(t, []string{"a slot", "an agent", "", "an agent", ""}, recorded)
	})
}

func TestARunnerThatReportsNoWaitHasAFixedDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := time.Now().Add(10 * time.Minute)
		assert.Empty(t, timeOut(t, func(ctx context.Context, _ buildrunner.Spec) {
			deadline, _ := ctx.Deadline()
			assert.Equal(t, want, deadline)
			<-ctx.Done()
			assert.Equal(t, want, time.Now())
			assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
			assert.ErrorIs(t, context.Cause(ctx), buildrunner.ErrUnwanted)
		}))
	})
}
