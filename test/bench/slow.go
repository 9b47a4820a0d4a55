package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// runningBuilds measures what builds cost the database while they do nothing but run.
func (b *bench) runningBuilds(ctx context.Context) error {
	const builds = 50
	return b.at("running", func(s *site) error {
		s.queueKeys = `analyzer: fileoverlap, max_batch: 1, build: {command: "sleep 600", parallel: 60}`
		if _, err := s.submitAll(ctx, builds); err != nil {
			return err
		}
		if err := s.awaitRunning(ctx, builds); err != nil {
			return err
		}
		if err := lifecycle.Sleep(ctx, 5*time.Second); err != nil { // for their checkouts
			return err
		}
		c, err := s.costOf(ctx, func() error { return lifecycle.Sleep(ctx, b.idle) })
		if err != nil {
			return err
		}
		rate := c.statements / c.elapsed.Seconds()
		b.judge(fmt.Sprint(builds, " running builds, on ", b.databases[0]), fmt.Sprintf("%.1f statements a second", rate), "20", rate <= 20)
		return nil
	})
}

// slowAnalyses measures how long requests take to land when each analysis is slow.
func (b *bench) slowAnalyses(ctx context.Context) error {
	const changes = 16
	return b.at("analyses", func(s *site) error {
		s.queueKeys = `analyzer: {command: "sleep 3; echo app"}, build: {command: "true"}`
		start, err := s.submitAll(ctx, changes)
		if err != nil {
			return err
		}
		if err := s.awaitLandings(ctx, changes); err != nil {
			return err
		}
		took := time.Since(start)
		b.judge(fmt.Sprint(changes, " changes whose analyses take 3 s each"), fmt.Sprintf("%.1f s", took.Seconds()), "24 s", took < 24*time.Second)
		return nil
	})
}

// submitAll starts a server and submits n changes. It returns when the first was submitted.
func (s *site) submitAll(ctx context.Context, n int) (start time.Time, _ error) {
	m, err := s.newSample(ctx, queueName(0), n)
	if err != nil {
		return start, err
	}
	if err := s.serve(ctx, s.bench.databases[0], together(), m); err != nil {
		return start, err
	}
	start = time.Now()
	for _, branch := range m.branches {
		if _, err := s.submit(ctx, queueName(0), branch); err != nil {
			return start, err
		}
	}
	return start, nil
}

func (s *site) awaitRunning(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for lifecycle.Sleep(ctx, 200*time.Millisecond) == nil {
		list, err := s.gateway.ListBuilds(ctx, &pb.ListBuildsRequest{Queue: queueName(0), PageSize: int32(2 * n)})
		if err != nil {
			return err
		}
		if len(slices.DeleteFunc(list.Builds, func(b *pb.Build) bool { return b.Status != string(entity.BuildRunning) })) >= n {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("%d builds were never running at once", n), ctx.Err())
}
