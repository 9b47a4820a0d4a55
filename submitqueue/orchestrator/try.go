package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A try goes through the same stages as any request, as far as batch. It is then listed in the
// queue's Tries and not admitted to the plan, so nothing can land it or be built on top of it.
// Each pass of speculate shares the workers between the plan and that list.

// maxTries bounds the list, which every step reads.
const maxTries = 200

// keptForTries returns how many workers the plan must do without while there are tries.
// Up to a quarter are kept, so that a busy queue still gets to its tries.
func keptForTries(workers, tries int) int { return min(workers/4, tries) }

// roomForTries returns how many tries may be building while the plan has that many builds.
func roomForTries(workers, planned int) int { return min(workers-planned, max(1, workers/2)) }

// checkedTry sends a try on to be analyzed, unless it does not apply to trunk.
func (s *step) checkedTry(ctx context.Context, r storage.Request, m *pb.CheckResult) error {
	if r.Status != entity.Checking {
		return nil
	}
	if err := s.store.SaveRequest(ctx, r); err != nil {
		return err
	}
	if m.Fault != nil {
		return s.end(ctx, m.Request, endingOf(wire.ParseFault(m.Fault)))
	}
	s.send(topickey.Batch, &pb.BatchOrder{Request: m.Request, Trunk: m.Trunk})
	return nil
}

// queueTry adds an analyzed try to the list.
func (s *step) queueTry(ctx context.Context, r storage.Request, targets planner.Targets) error {
	switch {
	case r.Status != entity.Checking:
		return nil
	case len(s.queue.Tries) >= maxTries:
		return s.end(ctx, r.ID.Number, ending{status: entity.Errored, reason: fmt.Sprintf("the queue is at its limit of %d pending tries; try again later", maxTries)})
	}
	s.queue.Tries = append(s.queue.Tries, storage.Try{Request: r.ID.Number})
	s.send(topickey.Speculate, &pb.Nudge{})
	r.Targets, r.Status, r.Reason = targets, entity.Queued, "waiting for a worker"
	return s.save(ctx, r)
}

// unlistTry takes a try off the list unless it is queued or building, and stops its build.
func (s *step) unlistTry(ctx context.Context, r storage.Request) error {
	i := slices.IndexFunc(s.queue.Tries, func(t storage.Try) bool { return t.Request == r.ID.Number })
	if i < 0 || r.Status == entity.Queued || r.Status == entity.Building {
		return nil
	}
	build := s.queue.Tries[i].Build
	s.queue.Tries = slices.Delete(s.queue.Tries, i, i+1)
	return s.stopTryBuild(ctx, build)
}

// stopTryBuild stops a build, which may be 0 for none. The pass that follows hands its worker on
// and has its branch removed.
func (s *step) stopTryBuild(ctx context.Context, number int64) error {
	if number == 0 {
		s.send(topickey.Speculate, &pb.Nudge{})
		return nil
	}
	s.tellPlanner(planner.Event{Finished: &planner.Result{Build: planner.BuildID(number), Outcome: planner.Aborted}})
	return s.stopBuild(ctx, number)
}

// endTries ends each try whose build has ended.
func (s *step) endTries(ctx context.Context) error {
	for _, number := range s.tryBuilds() {
		b, err := s.build(ctx, number)
		if err != nil {
			return err
		}
		switch try := b.Requests[0]; {
		case b.Status.Live():
		case b.Status == entity.BuildStopped:
			err = s.setTryBuild(ctx, try, 0, fmt.Sprintf("build %d was cancelled on its CI; waiting for a worker", number))
		default:
			err = s.end(ctx, try, s.endingOfTry(b))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *step) endingOfTry(b entity.Build) ending {
	how := ending{status: entity.Failed, reason: describeFailure(b)}
	switch {
	case b.Status == entity.BuildPassed:
		how = ending{status: entity.Passed, reason: fmt.Sprintf("build %d passed on trunk at %s; a try lands nothing", b.ID.Number, b.Trunk.Short())}
	case b.Fault != nil:
		how = endingOf(b.Fault)
	case s.queue.Health == planner.Red:
		how.reason += "; trunk is red too, so the change may not be the cause"
	}
	how.build = b.ID.Number
	return how
}

// endingAsTry adapts an ending to a try. Validators and the combiner word theirs for a request to land.
func endingAsTry(status entity.Status, reason string) (entity.Status, string) {
	if status == entity.Rejected {
		status = entity.Failed
	}
	if cause, advised := strings.CutSuffix(reason, " land it again"); advised {
		reason = cause + " try it again"
	}
	return status, reason
}

// scheduleTries gives the oldest tries the workers that the plan has left, and takes back from
// the newest those that the plan now needs.
func (s *step) scheduleTries(ctx context.Context, plan *planner.State, workers int, kind candidateKind) error {
	room := roomForTries(workers, len(plan.Running()))
	for _, t := range slices.Backward(s.queue.Tries) {
		if t.Build == 0 || len(s.tryBuilds()) <= room {
			continue
		}
		if err := s.stopTryBuild(ctx, t.Build); err != nil {
			return err
		}
		if err := s.setTryBuild(ctx, t.Request, 0, fmt.Sprintf("build %d gave its worker to a landing; waiting for another", t.Build)); err != nil {
			return err
		}
	}
	room -= len(s.tryBuilds())
	for _, t := range s.queue.Tries {
		if t.Build != 0 || room <= 0 {
			continue
		}
		room--
		plan.LastBuild++ // The builds of a queue share one series of numbers.
		if err := s.startTry(ctx, t.Request, int64(plan.LastBuild), kind); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) startTry(ctx context.Context, try, build int64, kind candidateKind) error {
	r, err := s.request(ctx, try)
	if err != nil {
		return err
	}
	b := s.newBuild(build, []storage.Request{r}, kind)
	b.Try, b.Scope, b.Targets = true, 1, r.Targets
	if err := s.orderBuild(ctx, b, []storage.Request{r}); err != nil {
		return err
	}
	return s.setTryBuild(ctx, try, build, fmt.Sprintf("build %d is running", build))
}

// setTryBuild records a try's live build. With 0, the try is queued again.
func (s *step) setTryBuild(ctx context.Context, try, build int64, reason string) error {
	r, err := s.request(ctx, try)
	if err != nil {
		return err
	}
	s.queue.Tries[slices.IndexFunc(s.queue.Tries, func(t storage.Try) bool { return t.Request == try })].Build = build
	if r.Status, r.Reason, r.Build = entity.Building, reason, build; build == 0 {
		r.Status = entity.Queued
	}
	return s.save(ctx, r)
}

// restartTries has every listed try analyzed and built again.
func (s *step) restartTries(ctx context.Context) error {
	for _, t := range slices.Clone(s.queue.Tries) {
		r, err := s.request(ctx, t.Request)
		if err != nil {
			return err
		}
		s.send(topickey.Batch, &pb.BatchOrder{Request: t.Request, Trunk: string(s.queue.Trunk)})
		r.Status, r.Reason, r.Build = entity.Checking, "the build settings may have changed, so it is built again", 0
		if err := s.save(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// tryBuilds returns the numbers of the builds that tries are waiting for.
func (s *step) tryBuilds() (builds []int64) {
	for _, t := range s.queue.Tries {
		if t.Build != 0 {
			builds = append(builds, t.Build)
		}
	}
	return builds
}
