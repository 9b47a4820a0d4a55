package stovepipe

import (
	"context"
	"fmt"
	"strconv"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/announce"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/flakes"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A step is one transaction on one trunk.
type step struct {
	storage.Trunk
	job         job
	store       storage.Stovepipe
	quarantines storage.Quarantines
	now         time.Time
}

// step locks the trunk's state and calls update, perhaps more than once. It then runs the
// search, and commits the state together with the messages that the search causes.
func (d Deps) step(ctx context.Context, j job, update func(context.Context, *step) error) error {
	return d.Storage.InTx(ctx, func(ctx context.Context) (err error) {
		// A reload during a build may have changed such settings as AutoRevert.
		if j.queue, err = d.watchedQueue(ctx, j.Partition); err != nil {
			return err
		}
		s := &step{job: j, store: d.Storage.Stovepipe(), quarantines: d.Storage.Gateway()}
		if s.Trunk, s.now, err = s.store.Lock(ctx, j.Partition); err != nil {
			return err
		}
		if !s.Config.Since.Equal(j.config.Since) {
			return configcheck.HandBack()
		}
		if retryBlockedDue(j, s.Trunk, s.now) {
			s.RetryBlockedAt = time.Time{}
			s.RetryBlocked()
		}
		if err := update(ctx, s); err != nil {
			return err
		}
		decision := s.Plan(searchConfig(j.queue.Stovepipe))
		if err := s.carryOut(ctx, decision); err != nil {
			return err
		}
		if err := s.store.SaveTrunk(ctx, j.Partition, s.Trunk); err != nil {
			return err
		}
		events := s.hookEvents(decision)
		if err := announce.AddFailedTests(ctx, events, s.store.Build); err != nil {
			return err
		}
		return announce.Publish(ctx, j.Publisher, topickey.Announce, d.hooks(), events...)
	})
}

func searchConfig(c *queueconfig.Stovepipe) search.Config {
	return search.Config{Workers: c.Parallel, Retries: c.Retries, Targets: c.Targets, AutoRevert: c.AutoRevert}
}

func (s *step) carryOut(ctx context.Context, decision search.Decision) error {
	for _, stopped := range decision.Stop {
		if err := s.endBuild(ctx, stopped.Number, entity.BuildStopped, buildrunner.Result{}); err != nil {
			return err
		}
	}
	var messages []stage.Message
	for _, b := range decision.Start {
		err := s.store.SaveBuild(ctx, entity.Build{
			ID: s.job.build(b.Number), Trunk: b.Commit, Commit: b.Commit, Base: b.Base,
			Targets: planner.Targets{b.Target}, Status: entity.BuildRunning, StartedAt: s.now, Settings: s.Config.Settings,
		})
		if err != nil {
			return err
		}
		messages = append(messages, stage.Message{Topic: topickey.Verify, Key: strconv.FormatInt(b.Number, 10), Body: &pb.BuildOrder{Build: b.Number}})
	}
	for _, c := range decision.Reverts {
		messages = append(messages, stage.Message{Topic: topickey.Revert, Body: &pb.RevertOrder{Commit: string(c.ID), Key: revertKey(c)}})
	}
	if wanted := promotion(s.job, &s.State); wanted != s.Promotion {
		s.Promotion = wanted
		messages = append(messages, stage.Message{Topic: topickey.Promote, Body: &pb.Nudge{}})
	}
	return stage.Send(ctx, s.job.Publisher, s.job.Partition, messages...)
}

// revertKey returns the idempotency key of a culprit's revert. The culprits of one request
// have the same key, because one revert undoes them all.
func revertKey(c search.Commit) string {
	if c.Request != 0 {
		return fmt.Sprint("auto_revert of request ", c.Request)
	}
	return "auto_revert of " + string(c.ID)
}

func (s *step) endBuild(ctx context.Context, number int64, status entity.BuildStatus, result buildrunner.Result) error {
	b, err := s.store.Build(ctx, s.job.build(number))
	if err != nil || !b.Status.Live() {
		return err
	}
	s.BuildWaits.Set(&b, "", s.now)
	b.Status, b.Summary, b.Tests, b.EndedAt = status, wire.Text(result.Summary), result.Tests, s.now
	if err := (flakes.Learner{Store: s.store, Quarantines: s.quarantines}).Learn(ctx, &b); err != nil {
		return err
	}
	return s.store.SaveBuild(ctx, b)
}

// hookEvents returns the events that a decision causes.
func (s *step) hookEvents(decision search.Decision) (events []hook.Event) {
	add := func(kind hook.Type, c search.Commit, target planner.Target, reason string) {
		events = append(events, hook.Event{
			Type: kind, At: s.now, Source: topickey.Stovepipe, Queue: s.job.Partition,
			Trunk: &hook.Trunk{
				Commit: c.ID, Reason: reason, Build: c.Tallies[target].Build,
				Author: c.Author, Subject: c.Subject, Request: requestID(s.job.Partition, c), Target: string(target),
			},
		})
	}
	if c := decision.Red; c != nil {
		add(hook.TrunkRed, *c, planner.Everything, "it fails, though the cause may be an earlier commit")
	}
	for _, c := range decision.Culprits {
		add(hook.TrunkCulprit, c, c.Blame.Target, "it fails, and its parent passed")
	}
	if c := decision.Recovered; c != nil {
		add(hook.TrunkGreen, *c, planner.Everything, "")
	}
	return events
}

func (j job) build(number int64) entity.BuildID {
	return entity.BuildID{Queue: j.Partition, Number: number}
}

func requestID(queue string, c search.Commit) string {
	if c.Request == 0 {
		return ""
	}
	return entity.RequestID{Queue: queue, Number: c.Request}.String()
}

// describe returns the text for a field of [storage.Troubles], or "" if there is no error.
func describe(what string, err error) string {
	if err == nil {
		return ""
	}
	return wire.Text(what + ": " + err.Error())
}
