package main

import (
	"context"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

func (b *bench) largeRepository(ctx context.Context) error {
	tiny, _, err := b.ownTime(ctx, "tiny", entity.Rebase, nil)
	if err != nil {
		return err
	}
	large, checkout, err := b.ownTime(ctx, "large", entity.Rebase, history(b.files, b.commits))
	if err != nil {
		return err
	}
	slower := ratio(large, tiny)
	b.judge(fmt.Sprintf("Own time per change, with %d files and %d commits", b.files, b.commits),
		fmt.Sprintf("%.1f times a tiny repository's: %s and %s; checkout, %s, aside", slower, ms(large), ms(tiny), ms(checkout)),
		"3 times", slower <= 3)
	return nil
}

// longTrunk compares two trunks that have the same files and differ in their length.
func (b *bench) longTrunk(ctx context.Context) error {
	const files, fewCommits = 1000, 1000
	for _, strategy := range []entity.Strategy{entity.Rebase, entity.Merge} {
		short, _, err := b.ownTime(ctx, "short", strategy, history(files, fewCommits))
		if err != nil {
			return err
		}
		long, _, err := b.ownTime(ctx, "long", strategy, history(files, b.commits))
		if err != nil {
			return err
		}
		slower := ratio(long, short)
		b.judge(fmt.Sprintf("Own time per change under %s, on a trunk of %d commits", strategy, b.commits),
			fmt.Sprintf("%.1f times that on %d: %s and %s", slower, fewCommits, ms(long), ms(short)), "1.25 times", slower <= 1.25)
	}
	return nil
}

// history adds the files in its first commit, and edits one in each of the others.
func history(files, commits int) []rig.Commit {
	path := func(i int) string { return fmt.Sprintf("src/%d/%d/file-%d", i/2500, i/50%50, i) }
	all := []rig.Commit{{Branch: rig.Trunk, Base: "refs/heads/" + rig.Trunk, Message: "Add the files", Files: map[string]string{}}}
	for i := range files {
		all[0].Files[path(i)] = fmt.Sprintln("File", i)
	}
	for i := 1; i < commits; i++ {
		all = append(all, rig.Commit{Branch: rig.Trunk, Message: "Edit a file", Files: map[string]string{path(i % files): fmt.Sprintln("Edit", i)}})
	}
	return all
}

// ownTime splits the time from submission to landing into the build's, which is all
// checkout since its command does nothing, and the rest. It returns their medians.
func (b *bench) ownTime(ctx context.Context, name string, strategy entity.Strategy, history []rig.Commit) (own, checkout time.Duration, err error) {
	err = b.at(name, func(s *site) error {
		s.strategy = strategy
		m, err := s.serveWarm(ctx, sqlite, together(), min(b.changes, 9), history...)
		if err != nil {
			return err
		}
		built, err := s.metric(ctx, buildSeries)
		if err != nil {
			return err
		}
		var times, checkouts []time.Duration
		for _, branch := range m.branches[1:] {
			start, before := time.Now(), built
			if err := s.land(ctx, queueName(0), branch); err != nil {
				return err
			}
			took := time.Since(start)
			if built, err = s.metric(ctx, buildSeries); err != nil {
				return err
			}
			building := time.Duration((built - before) * float64(time.Second))
			times, checkouts = append(times, took-building), append(checkouts, building)
		}
		own, checkout = median(times), median(checkouts)
		return m.check(ctx, m.branches)
	})
	return own, checkout, err
}
