package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// prepared records the commit that runway made for a build. It starts the build, unless the
// same commits have already passed.
func (d Deps) prepared(ctx context.Context, in consumer.Delivery, m *pb.PrepareResult) error {
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		b, err := s.build(ctx, m.Build)
		switch {
		case err != nil || b.Status == entity.BuildRunning:
			return err
		case !b.Status.Live():
			// The build has ended, and its branch may have been pushed after the sweep that
			// followed. This event changes nothing in the plan, but it causes another sweep.
			s.tellPlanner(planner.Event{Finished: &planner.Result{Build: planner.BuildID(m.Build), Outcome: planner.Aborted}})
			return nil
		case m.Fault != nil:
			b.Status, b.Fault = entity.BuildImpossible, wire.ParseFault(m.Fault)
			return s.finishBuild(ctx, b)
		case len(m.Tips) != len(b.Requests)+1:
			return errs.Permanent(fmt.Errorf("runway answered with %d commits for %d requests", len(m.Tips), len(b.Requests)))
		}

		setCommits(&b, wire.Strings[entity.SHA](m.Tips))
		b.Tree, b.StandIn = entity.SHA(m.Tree), !m.NoStandIn // a merger may make a stand-in unasked
		// A build of trunk alone has no Tree and so reuses no pass: it looks for causes outside the repository.
		earlier, err := s.store.PassedBuild(ctx, s.name, b.Tree)
		if err == nil && earlier.ID.Number > s.queue.ReuseAfter && vouchesFor(earlier, b) {
			b.Status, b.SameAs = entity.BuildPassed, earlier.ID.Number
			return s.finishBuild(ctx, b)
		}
		if err != nil && !errors.Is(err, entity.ErrNotFound) {
			return err
		}
		b.Status = entity.BuildRunning
		s.sendForBuild(topickey.Build, m.Build, &pb.BuildOrder{Build: m.Build})
		return s.store.SaveBuild(ctx, b)
	})
}

func (d Deps) preparedFailed(ctx context.Context, in consumer.Delivery, m *pb.PrepareResult) error {
	return d.giveUpBuild(ctx, in, m.Build)
}

// vouchesFor reports whether an earlier pass on b's tree was also of b's commits, under
// b's settings. A build can read messages and authors, so the tree alone is not enough.
func vouchesFor(earlier, b entity.Build) bool {
	// The earlier build may have begun with requests that have since landed.
	landed := len(earlier.Submitted) - len(b.Submitted)
	if earlier.Settings != b.Settings || landed < 0 || !slices.Equal(earlier.Submitted[landed:], b.Submitted) {
		return false
	}
	// A retry's commits differ from the first try's only in what the queue adds, such as the date.
	return earlier.Commit == b.Commit || earlier.Trunk == b.Trunk && landed == 0
}
