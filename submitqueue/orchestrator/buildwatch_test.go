package orchestrator

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// stepTimes is a storage that only notes when a transaction is asked for.
type stepTimes struct {
	storage.Storage
	mu    sync.Mutex
	times []time.Time
}

func (s *stepTimes) InTx(context.Context, func(context.Context) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times = append(s.times, time.Now())
	return nil
}

// localRunner is a runner on the server's machine whose every build passes.
type localRunner func(buildrunner.Spec)

func (r localRunner) Run(_ context.Context, spec buildrunner.Spec, _ io.Writer) (buildrunner.Result, error) {
	r(spec)
	return buildrunner.Result{Passed: true}, nil
}

func (localRunner) Capabilities() buildrunner.Capabilities {
	return buildrunner.Capabilities{Local: true}
}

func TestAWaitForAMachineDoesNotMakeABuildOverrun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steps, start := new(stepTimes), time.Now()
		w := &watchedRunner{d: Deps{Storage: steps}, build: entity.Build{OverrunAfter: time.Minute}, runner: localRunner(func(spec buildrunner.Spec) {
			spec.ReportWait("a slot")
			time.Sleep(time.Hour)
			for range 10 {
				spec.ReportWait("") // as a runner does that polls its CI
				time.Sleep(25 * time.Second)
			}
		})}
		_, err := w.Run(t.Context(), buildrunner.Spec{}, io.Discard)
		require.NoError(t, err)
		require.Len(t, steps.times, 1)
		assert.Equal(t, time.Hour+time.Minute, steps.times[0].Sub(start))
	})
}

func TestTrialsOfDifferentQueuesTakeTurnsUntilOneOverruns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, start := Deps{Storage: new(stepTimes), trialTurn: make(chan struct{}, 1)}, time.Now()
		began := make([]time.Duration, 3)
		var trials sync.WaitGroup
		for i, takes := range []time.Duration{time.Minute, time.Hour, time.Minute} {
			w := &watchedRunner{d: d, build: entity.Build{Trial: true, OverrunAfter: 3 * time.Minute}, runner: localRunner(func(buildrunner.Spec) {
				began[i] = time.Since(start)
				time.Sleep(takes)
			})}
			trials.Go(func() {
				_, err := w.Run(t.Context(), buildrunner.Spec{}, io.Discard)
				assert.NoError(t, err)
			})
			synctest.Wait()
		}
		trials.Wait()
		assert.Equal(t, []time.Duration{0, time.Minute, 4 * time.Minute}, began)
	})
}
