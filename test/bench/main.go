// Bench measures the sq binary, on default settings with a build of "true" and a
// remote over smart HTTP, beside a plain script. It prints a Markdown table, and exits
// with 1 if a figure misses its limit. It reads /proc, so it needs Linux.
//
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A bench is one run of the program.
type bench struct {
	binary, profiles, mysql string
	databases               []string

	changes, burst, bigBurst, queues, files, commits, branches int
	gap, idle, delay                                           time.Duration

	table
}

// A row measures a few figures, and adds them to the table.
type row struct {
	name    string
	measure func(*bench, context.Context) error
}

func rows() []row {
	return []row{
		{"one", (*bench).oneAtATime},
		{"git", (*bench).gitProcesses},
		{"burst", (*bench).bursts},
		{"running", (*bench).runningBuilds},
		{"analyses", (*bench).slowAnalyses},
		{"idle", (*bench).idleCost},
		{"kill", (*bench).recovery},
		{"large", (*bench).largeRepository},
		{"length", (*bench).longTrunk},
	}
}

func main() {
	if path := os.Getenv(profileVariable); path != "" {
		os.Exit(playSQ(path))
	}
	var names []string
	for _, r := range rows() {
		names = append(names, r.name)
	}
	b := &bench{mysql: os.Getenv("SQ_TEST_MYSQL")}
	chosen := flag.String("rows", strings.Join(names, ","), "what to measure")
	databases := flag.String("databases", sqlite+","+mariadb, "where to measure the rows one, idle and kill; burst, running and analyses use the first")
	flag.StringVar(&b.binary, "sq", "./sq", "the `binary` to measure")
	flag.StringVar(&b.profiles, "profile", "", "write a CPU profile of each server into this `directory`")
	flag.DurationVar(&b.delay, "delay", 50*time.Millisecond, "how long the remote waits before it answers each request")
	flag.IntVar(&b.branches, "branches", 5000, "how many other branches the remote has")
	flag.IntVar(&b.changes, "changes", 30, "how many changes to land one at a time")
	flag.DurationVar(&b.gap, "gap", 0, "the pause between those changes")
	flag.IntVar(&b.burst, "burst", 1000, "the size of the first burst")
	flag.IntVar(&b.bigBurst, "big-burst", 10_000, "the size of the second burst, or 0 for none")
	flag.IntVar(&b.queues, "queues", 100, "how many queues the second idle process has")
	flag.DurationVar(&b.idle, "idle", 20*time.Second, "how long to watch an idle process")
	flag.IntVar(&b.files, "files", 100_000, "the large repository's files")
	flag.IntVar(&b.commits, "commits", 50_000, "the commits of the large repository, and of the long trunk")
	flag.Parse()
	b.databases = strings.Split(*databases, ",")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, strings.Split(*chosen, ","))
	stop()
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	case b.missed:
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, names []string) (err error) {
	var chosen []row
	for _, name := range names {
		i := slices.IndexFunc(rows(), func(r row) bool { return r.name == name })
		if i < 0 {
			return fmt.Errorf("there is no row %q; -help lists them", name)
		}
		chosen = append(chosen, rows()[i])
	}
	for _, name := range b.databases {
		if name != sqlite && name != mariadb {
			return fmt.Errorf("-databases takes %s and %s, not %q", sqlite, mariadb, name)
		}
	}
	if min(b.changes, b.burst, b.queues, b.files, b.commits) < 1 || min(b.bigBurst, b.branches) < 0 || b.idle <= 0 {
		return errors.New("sizes and -idle must be positive")
	}
	if b.binary, err = filepath.Abs(b.binary); err != nil {
		return err
	}
	b.begin()
	for _, r := range chosen {
		if err := r.measure(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}
