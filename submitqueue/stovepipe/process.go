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

// maxAnalyzed is how many commits of one look are analyzed, from the newest. The
// others affect everything.
const maxAnalyzed = 256

// process asks the remote where trunk is, and takes in the commits that are new.
// Its messages carry nothing, so they may be repeated, reordered or lost.
func (d Deps) process(ctx context.Context, j job, _ *pb.Nudge) error {
	known, err := d.Storage.Stovepipe().Trunk(ctx, j.Partition)
	if err != nil {
		return err
	}
	tip := known.Tip()
	seen, err := d.look(ctx, j, &known.State)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	trouble := describe("cannot read trunk", err)
	if seen == nil && trouble == known.Troubles.Reading && idle(j, known) {
		return consumer.Hold(j.queue.Poll)
	}
	if err != nil {
		j.Logger.Warnw("cannot read trunk", "error", err)
	}
	err = d.step(ctx, j, func(_ context.Context, s *step) error {
		// If the tip has changed, this process was frozen and its look is stale.
		if seen != nil && s.Tip() == tip {
			s.Follow(seen.parent, slices.Clone(seen.commits), seen.rewritten)
		}
		s.Troubles.Reading = trouble
		return nil
	})
	return cmp.Or(err, consumer.Hold(j.queue.Poll))
}

// idle reports whether a step would do nothing, so that most polls write nothing.
// It uses up its copy of the trunk.
func idle(j job, t storage.Trunk) bool {
	decision := t.Pass(searchConfig(j.queue.Stovepipe))
	return len(decision.Start)+len(decision.Reverts) == 0 && t.Promotion == promotion(j, &t.State) &&
		!retryBlockedDue(j, t, time.Now())
}

// retryBlockedDue reports whether builds that could not be run are to be tried again. A time
// that is further off than the interval was set before the clock went back.
func retryBlockedDue(j job, t storage.Trunk, now time.Time) bool {
	left := t.RetryBlockedAt.Sub(now)
	return !t.RetryBlockedAt.IsZero() && (left < 0 || left > j.queue.Recheck)
}

// A sighting holds the arguments of [search.State.Follow].
type sighting struct {
	parent    entity.SHA
	commits   []search.Commit
	rewritten bool
}

// look returns nil if trunk has not moved, and with any error.
func (d Deps) look(ctx context.Context, j job, known *search.State) (*sighting, error) {
	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: j.Partition})
	if err != nil {
		return nil, err
	}
	tip, err := source.Trunk(ctx)
	if err != nil || tip == known.Tip() {
		return nil, err
	}
	line, joined, err := newCommits(ctx, source, tip, known)
	if err != nil {
		return nil, err
	}
	seen := &sighting{parent: tip}
	if len(line) > 0 {
		seen.parent = line[len(line)-1].Parent
	}
	var heirs int
	if known.Tip() != "" && seen.parent != known.Tip() {
		if heirs, err = containing(ctx, source, line, known.Tip()); err != nil {
			return nil, err
		}
		seen.rewritten = heirs == 0
		if !joined {
			line = line[:max(1, heirs)] // as on a first start, what lies behind is left alone
		}
	}
	if seen.commits, err = d.study(ctx, j, source, line); err != nil {
		return nil, err
	}
	if heirs > 0 {
		seen.commits[len(line)-heirs].Rejoins = true
	}
	return seen, nil
}

// containing counts the commits of a line, newest first, that contain old.
func containing(ctx context.Context, source sourcecontrol.SourceControl, line []sourcecontrol.Commit, old entity.SHA) (n int, err error) {
	n = sort.Search(len(line), func(i int) bool {
		var has bool
		if err == nil {
			has, err = source.Contains(ctx, line[i].ID, old)
		}
		return !has
	})
	return n, err
}

// newCommits walks back from tip, newest first, and reports whether it came to a
// known commit. With none known it takes only the tip, whatever lies behind.
func newCommits(ctx context.Context, source sourcecontrol.SourceControl, tip entity.SHA, known *search.State) ([]sourcecontrol.Commit, bool, error) {
	if known.Tip() == "" {
		line, err := source.Line(ctx, tip, 1)
		return line, false, err
	}
	for limit := 64; ; limit = search.Window {
		line, err := source.Line(ctx, tip, limit)
		if i := slices.IndexFunc(line, func(c sourcecontrol.Commit) bool { return known.Index(c.ID) >= 0 }); i >= 0 {
			return line[:i], true, nil
		}
		if err != nil || len(line) < limit || limit == search.Window {
			return line, false, err
		}
	}
}

// study finds who landed each commit and what it affects. It returns the oldest first.
func (d Deps) study(ctx context.Context, j job, source sourcecontrol.SourceControl, line []sourcecontrol.Commit) ([]search.Commit, error) {
	requests, err := landing.Requests(ctx, d.Storage.Runway(), j.Partition, line)
	if err != nil {
		return nil, err
	}
	commits := make([]search.Commit, len(line))
	for i, c := range line {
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
