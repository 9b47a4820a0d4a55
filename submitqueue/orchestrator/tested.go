package orchestrator

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// wasTested reports whether a build would only repeat the checks that a pull request has passed.
// That holds only for a request's first build, so a later doubt is always settled by a real one.
func (s *step) wasTested(b entity.Build, requests []storage.Request) bool {
	if len(requests) != 1 || s.queue.Health == planner.Red {
		return false
	}
	r := requests[0]
	return r.Tested != nil && r.Tested.Trunk == b.Trunk && r.Build == 0
}

// passByChecks records a build as passed on the strength of its request's checks, and runs nothing.
func (s *step) passByChecks(ctx context.Context, b entity.Build, r storage.Request) error {
	tested := r.Tested
	r.Tested = nil
	if err := s.store.SaveRequest(ctx, r); err != nil {
		return err
	}
	b.Status, b.Checks, b.StandIn, b.NoBranch = entity.BuildPassed, tested.Checks, false, true
	b.Commit, b.Tree, b.Base = tested.Head, tested.Tree, b.Trunk
	b.Summary = wire.Text("not run, since the pull request had passed " + tested.Checks.String())
	return s.finishBuild(ctx, b)
}
