package buildrun_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/internal/buildrun"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// A story is a run that takes an hour, unless one of its times comes first.
type story struct {
	shakyStore
	passes                     bool
	fault                      error
	timeout, unwanted, stopped time.Duration
}

func (s *story) Run(ctx context.Context, _ buildrunner.Spec, _ io.Writer) (buildrunner.Result, error) {
	if err := sleep(ctx, time.Hour); err != nil {
		return buildrunner.Result{}, err
	}
	return buildrunner.Result{Passed: s.passes}, s.fault
}

func (s *story) AwaitBuildEnd(ctx context.Context, _ entity.BuildID) error {
	return sleep(ctx, s.unwanted)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func TestEachRunIsTimedUnderItsOutcome(t *testing.T) {
	const never = 24 * time.Hour
	stories := map[string]*story{
		"passed":      {passes: true, timeout: never, unwanted: never, stopped: never},
		"failed":      {timeout: never, unwanted: never, stopped: never},
		"error":       {fault: errAway, timeout: never, unwanted: never, stopped: never},
		"timed_out":   {timeout: time.Minute, unwanted: never, stopped: never},
		"stopped":     {timeout: never, unwanted: time.Minute, stopped: never},
		"interrupted": {timeout: never, unwanted: never, stopped: time.Minute},
	}
	outcomes := metrics.Builds.Labels[2].Values
	require.Len(t, stories, len(outcomes))
	for _, outcome := range outcomes {
		synctest.Test(t, func(t *testing.T) {
			s, scope := stories[outcome], tally.NewTestScope("", nil)
			ctx, cancel := context.WithTimeout(t.Context(), s.stopped)
			defer cancel()
			spec := buildrunner.Spec{ID: entity.BuildID{Queue: "main"}}
			_, _ = buildrun.Run(ctx, pipeline.Runtime{Service: "stovepipe", Scope: scope}, zap.NewNop().Sugar(), s, s, spec, s.timeout)

			timer := scope.Snapshot().Timers()["build_seconds+outcome="+outcome+",queue=main,service=stovepipe"]
			require.NotNil(t, timer, outcome)
			assert.Equal(t, []time.Duration{min(time.Hour, s.timeout, s.unwanted, s.stopped)}, timer.Values(), outcome)
		})
	}
}
