package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/health"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// maxNamed is how many requests a sentence names before it only counts them.
const maxNamed = 5

func (s *server) Explain(ctx context.Context, call *pb.ExplainRequest) (_ *pb.Explanation, err error) {
	defer wire.AsStatus(&err)
	r, err := s.request(ctx, call.Id)
	if err != nil {
		return nil, err
	}
	e := &pb.Explanation{Request: wire.Request(r)}
	var held holds
	switch {
	case r.Status == entity.Landed && r.Build == 0:
		state, err := s.orchestrator.Queue(ctx, r.ID.Queue)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(state.Restores, func(restore storage.Restore) bool { return restore.At.Equal(r.UpdatedAt) }) {
			addLine(e, "it landed as %s after the backup that the database was restored from, so its build is not on record", r.Commit.Short())
		} else {
			addLine(e, "it was on trunk already, as %s, so nothing was built or pushed", r.Commit.Short())
		}
	case r.Status == entity.Landed:
		addLine(e, "it landed as %s, %s after it was accepted", r.Commit.Short(), r.UpdatedAt.Sub(r.AcceptedAt).Round(100*time.Millisecond))
	case r.Status.Terminal():
		addLine(e, "%s", r.Reason)
	default:
		held = s.holdsOn(ctx, r.ID.Queue)
		e.Request = held.show(r)
		if err := s.explainWait(ctx, r, held.reasons(r), e); err != nil {
			return nil, err
		}
	}
	if r.Build == 0 {
		return e, nil
	}
	b, err := s.orchestrator.Build(ctx, entity.BuildID{Queue: r.ID.Queue, Number: r.Build})
	if errors.Is(err, entity.ErrNotFound) {
		return e, nil // the build has been pruned
	} else if err != nil {
		return nil, err
	}
	e.Build = held.showBuild(b)
	if others := slices.DeleteFunc(slices.Clone(e.Build.Requests), func(id string) bool { return id == r.ID.String() }); len(others) > 0 {
		addLine(e, "build %d has it together with %s", r.Build, firstFew(others))
	}
	if b.Status != entity.BuildFailed {
		return e, nil
	}
	return e, s.explainFailure(ctx, b, e)
}

// An explanation quotes at most this much of the end of a log.
const logEndLines, logEndBytes = 15, 4 << 10

// explainFailure adds the tests that failed in a build. If none of them made it fail, it adds the end of the log.
func (s *server) explainFailure(ctx context.Context, b entity.Build, e *pb.Explanation) error {
	if tests := b.Tests; tests != nil {
		e.FailedTests = wire.Map(tests.Failed, func(t entity.FailedTest) *pb.FailedTest {
			return &pb.FailedTest{Test: wire.Text(string(t.Name)), Message: wire.Text(t.Message), PassedOnRerun: t.PassedOnRerun, Quarantined: t.Quarantined}
		})
		if e.MoreFailedTests = int32(tests.Unlisted()); tests.Blocking > 0 {
			return nil
		}
	}
	output, err := s.orchestrator.OutputEnd(ctx, b.ID, logEndBytes)
	lines := slices.Collect(strings.Lines(string(output)))
	if len(output) == logEndBytes && len(lines) > 1 {
		lines = lines[1:] // its start is missing
	}
	e.LogEnd = wire.Map(lines[max(0, len(lines)-logEndLines):], safetext.LogLine)
	return err
}

// explainWait adds what holds a pending request, and what the planner expects of it.
func (s *server) explainWait(ctx context.Context, r entity.Request, reasons []string, e *pb.Explanation) error {
	for _, text := range reasons {
		addLine(e, "%s", text)
	}
	if r.Try {
		addLine(e, "it is a try: it is built on trunk when a worker is free of landings, and lands nothing")
		return nil
	}
	queue, err := s.queue(ctx, r.ID.Queue)
	if err != nil {
		return err
	}
	plan, err := s.orchestrator.Plan(ctx, queue.Name)
	if err != nil {
		return err
	}
	// A second reason means that a pause, freeze, gate or outage is holding the request. Nobody
	// knows for how long, so the planner is asked as if the queue were paused.
	view, planned := plan.Explain(planner.ChangeID(r.ID.Number), queue.Input(time.Now(), len(reasons) > 1))
	if !planned {
		e.NoEstimate = string(planner.NotPlanned)
		return nil
	}
	if e.NoEstimate = string(view.NoEstimate); view.NoEstimate == "" {
		e.ExpectedAt = wire.Time(view.ETA)
	}
	e.Behind = wire.Map(view.Behind, func(id planner.ChangeID) string {
		return entity.RequestID{Queue: queue.Name, Number: int64(id)}.String()
	})
	if len(e.Behind) > 0 {
		addLine(e, "it is behind %s", firstFew(e.Behind))
	}
	if view.Suspect && view.Reason != planner.ForGreenTrunk {
		addLine(e, "it was in a build that failed, so others are being built without it until the cause is found")
	}
	setbacks := health.Setbacks{Request: r.ID, Count: plan.Change(planner.ChangeID(r.ID.Number)).Setbacks}
	if setbacks.Starved() {
		state, err := s.orchestrator.Queue(ctx, queue.Name)
		if err != nil {
			return err
		}
		setbacks.Authors = state.Setbacks.Authors
		addLine(e, "%s", setbacks)
	}
	return nil
}

func addLine(e *pb.Explanation, format string, args ...any) {
	e.Lines = append(e.Lines, wire.Text(fmt.Sprintf(format, args...)))
}

// firstFew names the first few of a list.
func firstFew(ids []string) string {
	if len(ids) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:maxNamed], ", "), len(ids)-maxNamed)
	}
	return strings.Join(ids, ", ")
}
