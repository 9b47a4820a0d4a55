package stovepipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/landing"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

// maxAnalyzed is how many of the commits that one poll finds are analyzed, from the newest.
// The others affect everything.
const maxAnalyzed = 256

// process polls the remote for trunk, and stores the commits that are new. Its messages
// carry nothing, so they may be repeated, reordered or lost.
func (d Deps) process(ctx context.Context, j job, _ *pb.Nudge) error {
	known, err := d.Storage.Stovepipe().Trunk(ctx, j.Partition)
	if err != nil {
		return err
	}
	tip := known.Tip()
	move, err := d.readTrunk(ctx, j, &known.State)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	trouble := describe("cannot read trunk", err)
	if move == nil && trouble == known.Troubles.Reading && nothingToDo(j, known) {
		return consumer.Hold(j.queue.Poll)
	}
	if err != nil {
		j.Logger.Warnw("cannot read trunk", "error", err)
	}
	err = d.step(ctx, j, func(_ context.Context, s *step) error {
		// If the stored tip has changed, this process was frozen and what it read is stale.
		if move != nil && s.Tip() == tip {
			s.Follow(move.parent, slices.Clone(move.commits), move.rewritten)
		}
		s.Troubles.Reading = trouble
		return nil
	})
	return cmp.Or(err, consumer.Hold(j.queue.Poll))
}

// nothingToDo reports whether a step would change nothing, so that most polls can skip the
// transaction. It modifies the state in t, which the caller must not use afterwards.
func nothingToDo(j job, t storage.Trunk) bool {
	decision := t.Plan(searchConfig(j.queue.Stovepipe))
	return len(decision.Start)+len(decision.Reverts) == 0 && t.Promotion == promotion(j, &t.State) &&
		!retryBlockedDue(j, t, time.Now())
}

// retryBlockedDue reports whether it is time to retry the builds that are blocked. A
// time that is further off than the interval was set before the clock went back.
func retryBlockedDue(j job, t storage.Trunk, now time.Time) bool {
	left := t.RetryBlockedAt.Sub(now)
	return !t.RetryBlockedAt.IsZero() && (left < 0 || left > j.queue.Recheck)
}

// A trunkMove holds the arguments of [search.State.Follow].
type trunkMove struct {
	parent    entity.SHA
	commits   []search.Commit
	rewritten bool
}

// readTrunk returns how trunk has moved from the known tip. It returns nil if trunk has not
// moved, and with any error.
func (d Deps) readTrunk(ctx context.Context, j job, known *search.State) (*trunkMove, error) {
	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: j.Partition})
	if err != nil {
		return nil, err
	}
	tip, err := source.Trunk(ctx)
	if err != nil || tip == known.Tip() {
		return nil, err
	}
	// The ledger says which request landed a commit, so one that it cannot know yet must wait.
	if queue, err := d.Storage.Orchestrator().Queue(ctx, j.Partition); err != nil || queue.SettledTrunk(tip) != tip {
		return nil, err
	}
	added, reachesKnown, err := newCommits(ctx, source, tip, known)
	if err != nil {
		return nil, err
	}
	move := &trunkMove{parent: tip}
	if len(added) > 0 {
		move.parent = added[len(added)-1].Parent
	}
	// If the new commits do not start from the old tip, then either a merge among them
	// contains it, or trunk was rewritten.
	var withOldTip int
	if known.Tip() != "" && move.parent != known.Tip() {
		if withOldTip, err = countContaining(ctx, source, added, known.Tip()); err != nil {
			return nil, err
		}
		move.rewritten = withOldTip == 0
		if !reachesKnown {
			added = added[:max(1, withOldTip)] // as on a first start, older commits are not built
		}
	}
	if move.commits, err = d.describeCommits(ctx, j, source, added); err != nil {
		return nil, err
	}
	if withOldTip > 0 {
		move.commits[len(added)-withOldTip].PullMerge = true
	}
	return move, nil
}

// countContaining counts the commits of a first-parent history, newest first, that contain old.
func countContaining(ctx context.Context, source sourcecontrol.SourceControl, history []sourcecontrol.Commit, old entity.SHA) (n int, err error) {
	n = sort.Search(len(history), func(i int) bool {
		var has bool
		if err == nil {
			has, err = source.Contains(ctx, history[i].ID, old)
		}
		return !has
	})
	return n, err
}

// newCommits returns the first-parent history from tip back to a known commit, newest first,
// and whether it found such a commit. If no commit is known yet, it returns only the tip.
func newCommits(ctx context.Context, source sourcecontrol.SourceControl, tip entity.SHA, known *search.State) ([]sourcecontrol.Commit, bool, error) {
	if known.Tip() == "" {
		history, err := source.Line(ctx, tip, 1)
		return history, false, err
	}
	// A short read comes first, since a long one makes a shallow git cache fetch more history.
	for limit := 64; ; limit = search.Window {
		history, err := source.Line(ctx, tip, limit)
		if i := slices.IndexFunc(history, func(c sourcecontrol.Commit) bool { return known.Index(c.ID) >= 0 }); i >= 0 {
			return history[:i], true, nil
		}
		if err != nil || len(history) < limit || limit == search.Window {
			return history, false, err
		}
	}
}

// describeCommits finds which request landed each commit, and which targets it affects. It
// takes the newest commit first, and returns the oldest first.
func (d Deps) describeCommits(ctx context.Context, j job, source sourcecontrol.SourceControl, history []sourcecontrol.Commit) ([]search.Commit, error) {
	requests, err := landing.Requests(ctx, d.Storage.Runway(), j.Partition, history)
	if err != nil {
		return nil, err
	}
	commits := make([]search.Commit, len(history))
	for i, c := range history {
		commits[i] = search.Commit{ID: c.ID, Author: fmt.Sprintf("%.200s", c.Author), Subject: fmt.Sprintf("%.200s", c.Subject), Request: requests[i]}
		if i < maxAnalyzed && c.Parent != "" {
			if commits[i].Affects, err = d.affects(ctx, j, sourcecontrol.Diff{Source: source, Base: c.Parent, Heads: []entity.SHA{c.ID}}); err != nil {
				return nil, err
			}
		}
	}
	slices.Reverse(commits)
	return commits, nil
}

func (d Deps) affects(ctx context.Context, j job, diff sourcecontrol.Diff) (planner.Targets, error) {
	analyzer, err := d.analyzer(j)
	if err != nil {
		return nil, err
	}
	targets, err := analyzer.Analyze(ctx, diff)
	switch {
	case err == nil:
		return planner.NewTargets(targets...), nil
	case ctx.Err() != nil || errs.IsOutage(err) || errors.Is(err, conflict.ErrInterrupted):
		return nil, err
	default:
		j.Logger.Warnw("the analyzer failed, so the commit affects everything", "commit", diff.Heads[0], "error", err)
		return nil, nil
	}
}
