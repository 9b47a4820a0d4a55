package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

// aftermath is how long work may go on after a landing is reported, such as the
// removal of its branch. That waits for the next poll, and is charged to the changes.
const aftermath = 6 * time.Second

func (b *bench) oneAtATime(ctx context.Context) error {
	for _, d := range []deployment{
		{"one process on SQLite", sqlite, together(), entity.Rebase, 2},
		{"one process on SQLite", sqlite, together(), entity.Merge, 2},
		{"one process on MariaDB", mariadb, together(), entity.Rebase, 10},
		{"three processes on MariaDB", mariadb, apart(), entity.Rebase, 10},
	} {
		if !slices.Contains(b.databases, d.database) {
			continue
		}
		if err := b.at(fmt.Sprintf("one-%s-%s-%d", d.strategy, d.database, len(d.services)), func(s *site) error { return s.oneAtATime(ctx, d) }); err != nil {
			return err
		}
	}
	return nil
}

// A deployment is a way to run the queue, and how many times the script's time it may take.
type deployment struct {
	name, database string
	services       [][]string
	strategy       entity.Strategy
	limit          float64
}

func (s *site) oneAtATime(ctx context.Context, d deployment) error {
	b := s.bench
	s.strategy = d.strategy
	plain, plainTraffic, err := s.timeScript(ctx, b.changes, b.changes)
	if err != nil {
		return err
	}
	m, err := s.serveWarm(ctx, d.database, d.services, b.changes)
	if err != nil {
		return err
	}
	m.host.TakeTraffic()
	var times []time.Duration
	c, err := s.costOf(ctx, func() (err error) {
		times, err = s.landEach(ctx, m.branches[1:])
		return err
	})
	if err != nil {
		return err
	}
	statements, slower := c.statements/float64(b.changes), ratio(median(times), median(plain))
	name := fmt.Sprintf(" under %s, %s", d.strategy, d.name)
	b.judge("One change"+name,
		fmt.Sprintf("%.1f times the script: median %s, p95 %s; the script %s", slower, ms(median(times)), ms(percentile(times, 95)), ms(median(plain))),
		fmt.Sprint(d.limit, " times"), slower <= d.limit)
	requests, size := perChange(m.host.TakeTraffic(), b.changes)
	plainRequests, plainSize := perChange(plainTraffic, b.changes)
	b.judge("HTTP requests per change"+name, fmt.Sprintf("%.1f; the script %.1f", requests, plainRequests), "12", requests <= 12)
	b.judge("Downloaded per change"+name, fmt.Sprintf("%.2f MB; the script %.2f MB", size, plainSize), "1.2 MB", size <= 1.2)
	b.note("SQL statements per change"+name, fmt.Sprintf("%.0f", statements))
	b.note("CPU time per change with git's"+name, ms(c.cpu/time.Duration(b.changes)))
	return m.check(ctx, m.branches)
}

func perChange(t rig.Traffic, changes int) (requests, megabytes float64) {
	return float64(t.Requests) / float64(changes), float64(t.Bytes) / megabyte / float64(changes)
}

// timeScript has the script land n changes on a remote that has a number of them.
func (s *site) timeScript(ctx context.Context, n, of int) ([]time.Duration, rig.Traffic, error) {
	m, err := s.newSample(ctx, "script", of)
	if err != nil {
		return nil, rig.Traffic{}, err
	}
	times, err := s.runScript(ctx, m, n)
	return times, m.host.TakeTraffic(), err
}

// serveWarm serves a sample with n changes left. Its first has landed, which fills
// the git caches as the script's clone does.
func (s *site) serveWarm(ctx context.Context, database string, services [][]string, n int, history ...rig.Commit) (sample, error) {
	m, err := s.newSample(ctx, "remote", n+1, history...)
	if err != nil {
		return m, err
	}
	if err := s.serve(ctx, database, services, m); err != nil {
		return m, err
	}
	_, err = s.landEach(ctx, m.branches[:1])
	return m, err
}

// landEach lands the branches one at a time, and waits out the aftermath.
func (s *site) landEach(ctx context.Context, branches []string) ([]time.Duration, error) {
	times, err := timeEach(ctx, branches, s.bench.gap, func(branch string) error {
		return s.land(ctx, queueName(0), branch)
	})
	if err != nil {
		return nil, err
	}
	return times, lifecycle.Sleep(ctx, aftermath)
}

// gitProcesses is a row of its own because tracing git slows it down.
func (b *bench) gitProcesses(ctx context.Context) error {
	return b.at("git", func(s *site) error {
		n := min(b.changes, 10)
		started, err := s.traceGit()
		if err != nil {
			return err
		}
		if _, _, err := s.timeScript(ctx, n, n); err != nil {
			return err
		}
		plain, err := started()
		if err != nil {
			return err
		}
		m, err := s.serveWarm(ctx, sqlite, together(), n)
		if err != nil {
			return err
		}
		if _, err := started(); err != nil {
			return err
		}
		if _, err := s.landEach(ctx, m.branches[1:]); err != nil {
			return err
		}
		ours, err := started()
		if err != nil {
			return err
		}
		b.note("Git processes per change, with those that git starts",
			fmt.Sprintf("%.0f; the script %.0f", float64(ours)/float64(n), float64(plain)/float64(n)))
		return m.check(ctx, m.branches)
	})
}

// traceGit puts a git on the site's PATH that has every git process below it keep a
// trace. The function that it returns counts those started since its last call.
func (s *site) traceGit() (func() (int, error), error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	// The shim finds both beside itself, since sq chooses what environment git gets.
	const shim = "#!/bin/sh\nGIT_TRACE2=\"${0%/*}/trace\" GIT_TRACE2_BRIEF=1 exec \"${0%/*}/real/git\" \"$@\"\n"
	if err := os.Mkdir(filepath.Join(s.dir, "real"), 0o755); err != nil {
		return nil, err
	}
	if err := os.Symlink(git, filepath.Join(s.dir, "real", "git")); err != nil {
		return nil, err
	}
	s.env = append(s.env, "PATH="+s.dir+":"+os.Getenv("PATH"))
	seen := 0
	return func() (int, error) {
		trace, err := os.ReadFile(filepath.Join(s.dir, "trace"))
		n := strings.Count(string(trace), "\nstart ") - seen
		seen += n
		return n, err
	}, os.WriteFile(filepath.Join(s.dir, "git"), []byte(shim), 0o755)
}
