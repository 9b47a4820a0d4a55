package simcmd

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

// runAll simulates side by side, and shows a progress bar if status is a terminal.
func runAll(ctx context.Context, status *screen.Screen, trace sim.Trace, runs []sim.Options) ([]sim.Result, error) {
	percent := make([]atomic.Int64, len(runs))
	defer status.Animate(func(int) []string {
		var sum int64
		for i := range percent {
			sum += percent[i].Load()
		}
		return []string{bar(status, int(sum)/len(runs))}
	})()

	results := make([]sim.Result, len(runs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, opts := range runs {
		opts.Progress = func(done float64) { percent[i].Store(int64(100 * done)) }
		group.Go(func() (err error) {
			results[i], err = sim.Run(ctx, trace, opts)
			return err
		})
	}
	return results, group.Wait()
}

func bar(status *screen.Screen, percent int) string {
	const width = 40
	full := width * percent / 100
	return fmt.Sprintf("%s Simulating %s%s %3d%%", screen.Spinner(),
		status.Paint(screen.Cyan, strings.Repeat("█", full)), status.Paint(screen.Faint, strings.Repeat("░", width-full)), percent)
}
