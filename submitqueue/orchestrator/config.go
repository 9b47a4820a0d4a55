package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// withStartTime records when a stage is constructed. Of two processes with different
// configs, the one that started later wins: see package configcheck.
func withStartTime(construct func(Deps) (consumer.Controller, error)) func(Deps) (consumer.Controller, error) {
	return func(d Deps) (consumer.Controller, error) {
		d.started = time.Now()
		return construct(d)
	}
}

// A purpose is what a stage needs the config for.
type purpose int

const (
	usesEvidence purpose = iota
	// readsOnly is for a stage that uses no build results. Results that release 1 stored
	// have no settings digest, and such a stage does not discard them.
	readsOnly
	// findsDefault also asks the remote for its default branch, if the queue follows that.
	findsDefault
)

// withCurrentConfig runs a handler only if this process's config of the queue is the stored
// one, and binds the handler's git calls to the queue's destination. If that config has no
// build for the queue, the handler does not run.
func withCurrentConfig[P any](why purpose, handle stage.Handler[Deps, P]) stage.Handler[Deps, P] {
	return func(d Deps, ctx context.Context, in consumer.Delivery, message P) error {
		d, err := d.checkConfig(ctx, in, why)
		if err != nil {
			return err
		}
		if d.config.Settings == configcheck.NoBuild {
			return d.awaitQueue(ctx, in)
		}
		return handle(d, destination.Expect(ctx, d.config.Destination), in, message)
	}
}

// awaitQueue handles a message for a queue that this process has no build for. A request
// that was accepted after the queue was removed, or before it was ever added, shows that
// a gateway has another config, so the message waits. Older requests are cancelled.
func (d Deps) awaitQueue(ctx context.Context, in consumer.Delivery) error {
	var waiting bool
	err := d.step(ctx, in, func(ctx context.Context, s *step) error {
		waiting = false
		err := s.eachActive(ctx, func(r storage.Request) error {
			if waiting = r.AcceptedAt.After(s.queue.Config.Since) && s.now.Sub(r.AcceptedAt) < configcheck.RolloutLimit; waiting {
				return errStopVisiting // later requests are newer still
			}
			return s.end(ctx, r.ID.Number, ending{status: entity.Cancelled, reason: removedReason(s.name)})
		})
		s.queue.Watched = s.queue.Watched && waiting
		return err
	})
	if err == nil && waiting {
		return configcheck.UnknownQueue(topickey.Orchestrator, in.Partition)
	}
	return err
}

// checkConfig stores this process's config as the queue's current one if it may, and
// otherwise returns [configcheck.HandBack]. The Deps that it returns remember that config,
// and their steps also return HandBack once another process has replaced it.
func (d Deps) checkConfig(ctx context.Context, in consumer.Delivery, why purpose) (Deps, error) {
	own, ownErr := d.ownConfig(ctx, in.Partition)
	queue, err := d.Storage.Orchestrator().Queue(ctx, in.Partition)
	if err := cmp.Or(ownErr, err); err != nil {
		return d, err
	}
	if why == findsDefault || own.DefaultMoved(queue.Config) {
		if err := own.FindDefault(ctx); err != nil {
			return d, err
		}
	}
	switch unset := queue.Config.Settings == "" && queue.NextConfig == nil; {
	case unset && own.Settings == configcheck.NoBuild:
		if queue.Trunk == "" {
			// The queue may be new. Storing nothing lets the first process that has it take it up.
			d.config = &own.Config
			return d, nil
		}
	case unset && why == readsOnly && queue.Trunk != "" && queue.Push == nil && !own.Destination.Contradicts(queue.Config.Destination):
		own = own.WithoutSettings()
	}
	verdict := configcheck.Proceed
	if queue.NextConfig != nil || !own.InForce(queue.Config) {
		err = d.step(ctx, in, func(ctx context.Context, s *step) (err error) {
			verdict, err = s.judgeConfig(ctx, own)
			queue = s.queue
			return err
		})
	}
	if err == nil && (verdict == configcheck.Wait || queue.NextConfig != nil) {
		err = configcheck.HandBack()
	}
	d.config = &queue.Config
	return d, err
}

func (d Deps) ownConfig(ctx context.Context, queue string) (configcheck.Own, error) {
	// The time is read first, so that a reload meanwhile cannot make the old config look new.
	started := configcheck.TakenUp(queue, d.started, d.ChangedAt)
	cfg, err := d.QueueConfig.Get(ctx, queue)
	if errors.Is(err, entity.ErrNotFound) || err == nil && cfg.WatchOnly {
		return configcheck.Own{Config: storage.Config{Settings: configcheck.NoBuild}, Started: started}, nil
	}
	runner, runnerErr := d.BuildRunner.For(buildrunner.Config{QueueName: queue})
	analyzer, analyzerErr := d.analyzer(queue)
	if err := cmp.Or(err, runnerErr, analyzerErr); err != nil {
		return configcheck.Own{}, err
	}
	return configcheck.New(queue, destination.LocatorOf(cfg, d.SourceControl), runner, analyzer, started), nil
}

func (s *step) judgeConfig(ctx context.Context, own configcheck.Own) (configcheck.Verdict, error) {
	if own.Settings == "" && s.queue.Config.Settings != "" {
		return configcheck.Wait, nil // another stage has just replaced what version 1 stored
	}
	latest := cmp.Or(s.queue.NextConfig, &s.queue.Config)
	verdict := own.Judge(latest, s.now)
	if verdict != configcheck.Replace {
		return verdict, nil
	}
	s.queue.NextConfig = new(own.Replacing(s.queue.Config, s.now))
	return verdict, s.applyNextConfig(ctx)
}

// applyNextConfig makes the pending config the current one, if there is one. It waits while
// runway has a push, which may already have landed under the old one.
func (s *step) applyNextConfig(ctx context.Context) error {
	q := &s.queue
	if q.NextConfig == nil || q.Push != nil && q.Push.Handed {
		return nil
	}
	if q.NextConfig.Destination.Contradicts(q.Config.Destination) {
		q.Past = append(q.Past, q.Period(s.now))
		q.Trunk, q.Origin, q.AnnouncedRed = "", "", false
	}
	q.Config, q.NextConfig = *q.NextConfig, nil
	if err := s.cancelMisdirected(ctx); err != nil {
		return err
	}
	return s.discardEvidence(ctx)
}

// configReplaced reports whether the config that a handler began under is no longer in force.
func (d Deps) configReplaced(queue storage.Queue) bool {
	return d.config != nil && !d.config.Since.Equal(queue.Config.Since)
}
