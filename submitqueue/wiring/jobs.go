package wiring

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

const (
	// restartWait is how long a replacement waits for the jobs, which may be waiting for the database.
	restartWait = 5 * time.Second
	// restartPause is the pause after a job has failed to start again.
	restartPause = time.Second
)

// A job is a stage's Job, which starts again each time that the queues are replaced.
type job struct {
	set   *Set
	inner lifecycle.Component
	// restarts has a channel for each order to restart, which is closed after the first try.
	restarts chan chan struct{}
	// restarter runs with the values of the context that the job was first started with.
	restarter lifecycle.Component
}

// runningJobs are the jobs between their Start and their Stop.
type runningJobs struct {
	mu   sync.Mutex
	list []*job
}

func (s *Set) newJob(inner lifecycle.Component) *job {
	j := &job{set: s, inner: inner, restarts: make(chan chan struct{}, 1)}
	j.restarter = lifecycle.Loop(func(ctx context.Context) { j.keepCurrent(ctx, s.shared.Logger) }, nil)
	return j
}

func (j *job) Start(ctx context.Context) error {
	// A replacement during the start would otherwise be missed.
	j.set.replacing.Lock()
	defer j.set.replacing.Unlock()
	if err := j.inner.Start(ctx); err != nil {
		return err
	}
	j.set.jobs.mu.Lock()
	defer j.set.jobs.mu.Unlock()
	j.set.jobs.list = append(j.set.jobs.list, j)
	return j.restarter.Start(context.WithoutCancel(ctx))
}

func (j *job) Stop(ctx context.Context) error {
	j.set.jobs.mu.Lock()
	j.set.jobs.list = slices.DeleteFunc(j.set.jobs.list, func(other *job) bool { return other == j })
	j.set.jobs.mu.Unlock()
	return errors.Join(j.restarter.Stop(ctx), j.inner.Stop(ctx))
}

// keepCurrent restarts the job when it is told to. The queues have been replaced by then, so
// a failure cannot be refused, and the job is tried until it starts.
func (j *job) keepCurrent(ctx context.Context, log *zap.SugaredLogger) {
	var retry <-chan time.Time
	for {
		var tried chan struct{}
		select {
		case <-ctx.Done():
			return
		case tried = <-j.restarts:
		case <-retry:
		}
		err := errors.Join(j.inner.Stop(ctx), j.inner.Start(ctx))
		if tried != nil {
			if close(tried); err != nil && ctx.Err() == nil {
				log.Warnw("a job cannot start again after a reload; retrying", "error", err)
			}
		}
		if retry = nil; err != nil {
			retry = time.After(restartPause)
		}
	}
}

func (s *Set) restartJobs(ctx context.Context) {
	var waits []chan struct{}
	s.jobs.mu.Lock()
	for _, j := range s.jobs.list {
		tried := make(chan struct{})
		select {
		case j.restarts <- tried:
			waits = append(waits, tried)
		default: // it has yet to take an earlier order, and will then see these queues
		}
	}
	s.jobs.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, restartWait)
	defer cancel()
	for _, tried := range waits {
		select {
		case <-tried:
		case <-ctx.Done():
		}
	}
}
