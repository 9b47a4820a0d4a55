package stovepipe

import (
	"cmp"
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

// promotion returns where the promoted branch should be. It is zero if the queue has no such
// branch, or no commit is green.
func promotion(j job, s *search.State) storage.Promotion {
	branch, green := j.queue.Stovepipe.Promote, s.GreenFor(planner.Everything)
	if branch == "" || green == "" {
		return storage.Promotion{}
	}
	return storage.Promotion{Branch: branch, Commit: green}
}

// promote moves the promoted branch to the newest green commit. If the remote refuses,
// it stores the reason for users to see and goes on trying, since only a person can mend that.
func (d Deps) promote(ctx context.Context, j job, _ *pb.Nudge) error {
	known, err := d.Storage.Stovepipe().Trunk(ctx, j.Partition)
	if err != nil {
		return err
	}
	promoter, err := d.Promoter.For(sourcecontrol.Config{QueueName: j.Partition})
	if err != nil {
		return err
	}
	at, wanted := known.Promoted, promotion(j, &known.State)
	var refusal error
	if wanted.Commit != "" {
		at, refusal = promoter.Promote(ctx, wanted.Branch, wanted.Commit)
	}
	at, trouble := cmp.Or(at, known.Promoted), describe("cannot promote "+wanted.Branch, refusal)
	if at != known.Promoted || trouble != known.Troubles.Promoting {
		err = d.step(ctx, j, func(_ context.Context, s *step) error {
			s.Promoted, s.Troubles.Promoting = at, trouble
			return nil
		})
		if refusal != nil && err == nil {
			j.Logger.Warnw("cannot promote", "branch", wanted.Branch, "error", refusal)
		}
	}
	if refusal != nil && err == nil {
		return consumer.Hold(j.queue.Poll)
	}
	return err
}
