package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

// coolDown is how long a process gets to end its git processes.
const coolDown = 40 * time.Second

func (b *bench) idleCost(ctx context.Context) error {
	for _, database := range b.databases {
		for _, queues := range slices.Compact([]int{1, b.queues}) {
			if err := b.at(fmt.Sprintf("idle-%s-%d", database, queues), func(s *site) error { return s.idleWith(ctx, database, queues) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// idleWith first lands a change in every queue, so that whatever a queue keeps is there.
func (s *site) idleWith(ctx context.Context, database string, queues int) (err error) {
	s.otherBranches = 0 // an idle queue never lists them, and they take long to make
	samples := make([]sample, queues)
	for i := range queues {
		if samples[i], err = s.newSample(ctx, queueName(i), 1); err != nil {
			return err
		}
	}
	if err := s.serve(ctx, database, together(), samples...); err != nil {
		return err
	}
	for i, m := range samples {
		if err := s.land(ctx, queueName(i), m.branches[0]); err != nil {
			return err
		}
		if err := m.check(ctx, m.branches); err != nil {
			return err
		}
	}
	if err := lifecycle.Sleep(ctx, coolDown); err != nil {
		return err
	}
	c, err := s.costOf(ctx, func() error { return lifecycle.Sleep(ctx, s.bench.idle) })
	if err != nil {
		return err
	}
	rate, percent := c.statements/c.elapsed.Seconds(), 100*ratio(c.cpu, c.elapsed)
	s.bench.judge(fmt.Sprintf("Idle on %s, queues: %d", database, queues),
		fmt.Sprintf("%.1f statements a second, %.2f%% of a core, %.0f MB", rate, percent, c.resident),
		"10, 1%, 100 MB", rate <= 10 && percent <= 1 && c.resident <= 100)
	return nil
}
