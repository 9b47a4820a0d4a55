package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
)

// ApplyConfig puts this process's config in force for every queue. Call it once the
// storage is ready, and before the stages start. Give it the options that
// [pipeline.Construct] gets.
//
// The stages do the same for a queue when they first have a message for it. This call
// makes the change take effect at once, and not only once an older replica yields one.
func ApplyConfig(ctx context.Context, d Deps, opts ...pipeline.Option) error {
	queues, err := d.QueueConfig.List(ctx)
	if err != nil {
		return err
	}
	d.started = time.Now()
	in := consumer.Delivery{Publisher: pipeline.NewPublisher(d, opts...)}
	for _, q := range queues {
		in.Partition = q.Name
		if _, err := d.checkConfig(ctx, in, onlyLooks); err != nil && !errors.Is(err, configcheck.ErrWait) {
			return fmt.Errorf("apply the config of queue %s: %w", q.Name, err)
		}
	}
	return nil
}

// timed notes when a stage is constructed, which is when its process took up the config.
func timed(construct func(Deps) (consumer.Controller, error)) func(Deps) (consumer.Controller, error) {
	return func(d Deps) (consumer.Controller, error) {
		d.started = time.Now()
		return construct(d)
	}
}

// A purpose is what a stage does with a queue's evidence.
type purpose bool

const (
	usesEvidence purpose = true
	// onlyLooks leaves the evidence that version 1 stored as it is, until it is needed.
	onlyLooks purpose = false
)

// inForce runs a handler only in a process whose config of the queue is in force.
func inForce[P any](why purpose, handle stage.Handler[Deps, P]) stage.Handler[Deps, P] {
	return func(d Deps, ctx context.Context, in consumer.Delivery, message P) error {
		d, err := d.checkConfig(ctx, in, why)
		if err != nil {
			return err
		}
		return handle(d, ctx, in, message)
	}
}

// checkConfig puts this process's config in force if it may, and otherwise gives
// [configcheck.ErrWait]. So does any step of the Deps that it returns, once that config
// has been replaced.
func (d Deps) checkConfig(ctx context.Context, in consumer.Delivery, why purpose) (Deps, error) {
	own, err := d.ownConfig(ctx, in.Partition)
	if err != nil {
		return d, err
	}
	queue, err := d.Storage.Orchestrator().Queue(ctx, in.Partition)
	if err != nil || why == onlyLooks && queue.Config.Settings == "" && queue.Trunk != "" && queue.NextConfig == nil && queue.Push == nil {
		return d, err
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
		err = configcheck.ErrWait
	}
	d.config = &queue.Config
	return d, err
}

func (d Deps) ownConfig(ctx context.Context, queue string) (configcheck.Own, error) {
	if cfg, err := d.QueueConfig.Get(ctx, queue); err != nil || cfg.WatchOnly {
		return configcheck.Own{}, err
	}
	runner, err := d.BuildRunner.For(buildrunner.Config{QueueName: queue})
	if err != nil {
		return configcheck.Own{}, err
	}
	analyzer, err := d.analyzer(queue)
	return configcheck.New(queue, runner, analyzer, d.started), err
}

func (s *step) judgeConfig(ctx context.Context, own configcheck.Own) (configcheck.Verdict, error) {
	latest := &s.queue.Config
	if s.queue.NextConfig != nil {
		latest = s.queue.NextConfig
	}
	verdict := own.Judge(latest, s.now)
	if verdict != configcheck.Replace {
		return verdict, nil
	}
	s.queue.NextConfig = new(own.Config)
	s.queue.NextConfig.Since = s.now
	return verdict, s.takeUpNextConfig(ctx)
}

// takeUpNextConfig puts the next config in force, if there is one. It does not while
// runway holds a push, which may already have landed under the old one.
func (s *step) takeUpNextConfig(ctx context.Context) error {
	next := s.queue.NextConfig
	if next == nil || s.queue.Push != nil && s.queue.Push.Handed {
		return nil
	}
	s.queue.Config, s.queue.NextConfig = *next, nil
	return s.startAfresh(ctx)
}

// configReplaced reports whether the config that a handler began under is no longer in force.
func (d Deps) configReplaced(queue storage.Queue) bool {
	return d.config != nil && !d.config.Since.Equal(queue.Config.Since)
}
