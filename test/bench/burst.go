package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	submitters = 16
	// The script is timed on the start of a burst, while trunk is small and it is fastest.
	scriptSample = 100
)

func (b *bench) bursts(ctx context.Context) error {
	var plain time.Duration
	n := min(b.burst, scriptSample)
	err := b.at("script", func(s *site) error {
		times, _, err := s.timeScript(ctx, n, b.burst)
		for _, t := range times {
			plain += t
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, strategy := range []entity.Strategy{entity.Rebase, entity.Merge} {
		if err := b.burstsUnder(ctx, strategy, float64(n)/plain.Seconds()); err != nil {
			return err
		}
	}
	return nil
}

// burstsUnder is given how many changes the script lands in a second.
func (b *bench) burstsUnder(ctx context.Context, strategy entity.Strategy, plainRate float64) error {
	first, err := b.oneBurst(ctx, strategy, b.burst)
	if err != nil {
		return err
	}
	rate := float64(b.burst) / first.elapsed.Seconds()
	b.judge(fmt.Sprintf("A burst of %d under %s, on %s", b.burst, strategy, b.databases[0]),
		fmt.Sprintf("%.1f landed a second, in %.1f s; the script %.1f", rate, first.elapsed.Seconds(), plainRate),
		"8 times the script's", rate >= 8*plainRate)
	b.noteBurst(strategy, b.burst, first)
	if b.bigBurst == 0 {
		return nil
	}

	second, err := b.oneBurst(ctx, strategy, b.bigBurst)
	if err != nil {
		return err
	}
	longer, limit := ratio(second.elapsed, first.elapsed), 1.2*float64(b.bigBurst)/float64(b.burst)
	b.judge(fmt.Sprintf("A burst of %d under %s", b.bigBurst, strategy),
		fmt.Sprintf("%.1f times as long, %.1f s", longer, second.elapsed.Seconds()), fmt.Sprintf("%.3g times", limit), longer <= limit)
	b.judge(fmt.Sprintf("Peak memory in a burst of %d under %s", b.bigBurst, strategy), fmt.Sprintf("%.0f MB", second.peak), "500 MB", second.peak < 500)
	b.noteBurst(strategy, b.bigBurst, second)
	return nil
}

func (b *bench) noteBurst(strategy entity.Strategy, n int, c cost) {
	b.note(fmt.Sprintf("Per change in a burst of %d under %s", n, strategy),
		fmt.Sprintf("%.0f statements, %s of CPU time with git's", c.statements/float64(n), ms(c.cpu/time.Duration(n))))
}

// oneBurst measures from the first submission to the last landing.
func (b *bench) oneBurst(ctx context.Context, strategy entity.Strategy, n int) (c cost, err error) {
	err = b.at(fmt.Sprintf("burst-%s-%d", strategy, n), func(s *site) error {
		s.strategy = strategy
		m, err := s.serveWarm(ctx, b.databases[0], together(), n)
		if err != nil {
			return err
		}
		c, err = s.costOf(ctx, func() error {
			calls, ctx := errgroup.WithContext(ctx)
			calls.SetLimit(1 + submitters)
			calls.Go(func() error { return s.awaitLandings(ctx, len(m.branches)) })
			for _, branch := range m.branches[1:] {
				calls.Go(func() error {
					_, err := s.submit(ctx, queueName(0), branch)
					return err
				})
			}
			return calls.Wait()
		})
		if err != nil {
			return err
		}
		return m.check(ctx, m.branches)
	})
	return c, err
}

// awaitLandings follows the queue from its first event until n requests have landed.
func (s *site) awaitLandings(ctx context.Context, n int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()
	stream, err := s.gateway.Watch(ctx, &pb.WatchRequest{Queue: queueName(0), After: new(int64(0))})
	if err != nil {
		return err
	}
	for landed := map[string]bool{}; len(landed) < n; silence.Reset(patience) {
		event, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("after %d of %d landings: %w", len(landed), n, err)
		}
		if r := event.Request; client.Ended(r) {
			if err := requireLanded(r); err != nil {
				return err
			}
			landed[r.Id] = true
		}
	}
	return nil
}
