// Chaos runs a fleet of real sq processes under a steady flow of changes, does them
// harm at random, and then checks that no promise was broken and nothing leaked.
// docs/reliability.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// patience turns a hang into a failure. Nothing is expected to come near it.
const patience = 5 * time.Minute

func main() {
	binary := flag.String("sq", "./sq", "the `path` of the binary to test")
	duration := flag.Duration("duration", 30*time.Minute, "how long faults go on")
	seed := flag.Uint64("seed", 0, "decides the changes and the faults; 0 picks one")
	keep := flag.Bool("keep", false, "keep the logs even if all is well")
	flag.Parse()
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1e9)
	}
	if err := inTempDir(*binary, *duration, *seed, *keep); err != nil {
		fmt.Fprintf(os.Stderr, "FAIL with seed %d:\n%v\n", *seed, err)
		os.Exit(1)
	}
	fmt.Println("ok")
}

// inTempDir gives a run a directory, which a failure leaves behind.
func inTempDir(binary string, duration time.Duration, seed uint64, keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sq-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("seed %d, for %s, in %s\n", seed, duration, dir)
	switch err := run(ctx, binary, dir, duration, seed); {
	case keep:
		return err
	case ctx.Err() != nil:
		return errors.Join(context.Cause(ctx), os.RemoveAll(dir))
	case err != nil:
		return fmt.Errorf("%w\nThe journal, the logs, the remote and the database are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func run(ctx context.Context, binary, dir string, duration time.Duration, seed uint64) error {
	ctx, cancel := context.WithTimeout(ctx, duration+3*patience)
	defer cancel()
	f := &fleet{dir: dir, calm: make(chan struct{})}
	defer f.close()
	if err := f.start(ctx, binary); err != nil {
		return err
	}
	users := newTraffic(f)

	// With no other fault in the way, this restart is sure to leave an old pass waiting.
	// What is opened at first use must be open before the first measurement.
	if err := errors.Join(users.reconfigure(ctx, dice(seed, 4)), users.goodAndBad(ctx, dice(seed, 0)), f.settle(ctx)); err != nil {
		return fmt.Errorf("before the other faults: %w", err)
	}
	before, err := atRest(ctx, f.veterans())
	if err != nil {
		return err
	}

	var (
		all                              sync.WaitGroup
		done                             tally
		trafficErr, faultErr, restartErr error
	)
	all.Go(func() {
		defer close(f.calm)
		trafficErr = play(ctx, duration, trafficPace, dice(seed, 1), users.deck())
	})
	all.Go(func() { faultErr = play(ctx, duration, faultPace, dice(seed, 2), f.faults(&done)) })
	all.Go(func() { restartErr = users.reconfigureEarly(ctx, dice(seed, 3), duration) })
	all.Wait()
	fmt.Printf("faults: %s\nreverts, resubmissions and restarts: %s\n", &done, &users.chores)
	fmt.Printf("longest fault: %s\nlongest wait for a request: %s, of %s allowed\n", &f.longestFault, &users.longestWait, patience)

	return errors.Join(trafficErr, faultErr, restartErr, checkDose(&done, duration), users.chores.checkNoneMissing(),
		f.settle(ctx), users.noteRepeatedReverts(ctx), f.judge(ctx), checkGrowth(ctx, before, time.Minute), f.checkLogs())
}
