package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// startUp is the job that checks each queue's implementations, and then applies the config.
// If the host has a ChangedAt, a later start applies only the queues that have changed since the last.
func startUp(d Deps, opts ...pipeline.Option) lifecycle.Component {
	var applied time.Time
	return lifecycle.NewGroup(
		configcheck.AtStart(d.QueueConfig, d.problems),
		lifecycle.OnStart(func(ctx context.Context) error {
			began := time.Now()
			err := d.applyConfig(ctx, applied, opts...)
			if err == nil && !applied.IsZero() {
				err = d.wakeBusyQueues(ctx, pipeline.NewPublisher(d, opts...))
			}
			if err == nil && d.ChangedAt != nil {
				applied = began
			}
			return err
		}),
	)
}

func (d Deps) problems(ctx context.Context, q queueconfig.Queue) []error {
	problems := []error{
		configcheck.Seam("BuildRunner", d.BuildRunner, q), configcheck.Seam("Analyzer", d.Analyzer, q), configcheck.Seam("Scorer", d.Scorer, q),
		configcheck.Seam("Validator", d.Validator, q), configcheck.Seam("ChangeProvider", d.ChangeProvider, q), configcheck.Source(ctx, d.SourceControl, q),
	}
	if d.Validator == nil && changeprovider.CapabilitiesOf(configcheck.Lookup(d.ChangeProvider, q)).Forge != nil {
		problems = append(problems, errors.New("it takes pull requests, so Deps.Validator must give it a validator from package pullrequest"))
	}
	return problems
}

// applyConfig puts this process's config in force for every queue, even while an older
// replica takes every message. It changes nothing and fails if, under this config, nobody
// could find out whether a push has landed. If since is not zero, it leaves out the queues
// that have not changed since then.
func (d Deps) applyConfig(ctx context.Context, since time.Time, opts ...pipeline.Option) error {
	queues, err := d.QueueConfig.List(ctx)
	if err != nil {
		return err
	}
	names, err := d.Storage.Orchestrator().QueueNames(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		if !q.WatchOnly && !slices.Contains(names, q.Name) {
			names = append(names, q.Name)
		}
	}
	if !since.IsZero() {
		names = slices.DeleteFunc(names, func(name string) bool { return d.ChangedAt(name).Before(since) })
	}
	for _, name := range names {
		err = errors.Join(err, d.checkPushInDoubt(ctx, queues, name))
	}
	if err != nil {
		return err
	}
	if d.started = time.Now(); !since.IsZero() {
		// Reloads can follow each other more closely than two clocks can be compared, and the last must win.
		d.started = d.started.Add(configcheck.Patience)
	}
	in := consumer.Delivery{Publisher: pipeline.NewPublisher(d, opts...)}
	for _, in.Partition = range names {
		// What cannot be done now, as when a factory lacks the queue, is left to the stages.
		_, err := d.checkConfig(ctx, in, readsOnly)
		if _, held := consumer.HoldDelay(err); err != nil && !held && !errs.IsOutage(err) && !errors.Is(err, entity.ErrNotFound) {
			return fmt.Errorf("apply the config of queue %s: %w", in.Partition, err)
		}
	}
	return nil
}

// wakeBusyQueues has each queue with pending requests act on the settings that a reload may have
// changed, such as its freezes or its number of workers. Otherwise they would wait for the next event.
func (d Deps) wakeBusyQueues(ctx context.Context, publisher consumer.Publisher) error {
	queues, err := d.QueueConfig.List(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		state, err := d.Storage.Orchestrator().Queue(ctx, q.Name)
		if err == nil && state.Watched && !q.WatchOnly {
			err = stage.Send(ctx, publisher, q.Name, stage.Message{Topic: topickey.Watch, Body: &pb.Nudge{}}, stage.Message{Topic: topickey.Speculate, Body: &pb.Nudge{}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkPushInDoubt refuses a config that has lost the repository to which a push may
// have been made. Another branch is no obstacle, since runway can still read the old one.
func (d Deps) checkPushInDoubt(ctx context.Context, queues queueconfig.Static, name string) error {
	queue, err := d.Storage.Orchestrator().Queue(ctx, name)
	if err != nil || queue.Push == nil || !queue.Push.Handed {
		return err
	}
	change := fmt.Sprintf("has no queue %q", name)
	if cfg, err := queues.Get(ctx, name); err == nil {
		now, _ := destination.LocatorOf(cfg, d.SourceControl).Destination()
		if (destination.Binding{Destination: queue.Config.Destination, Past: true}).Check(now) == nil {
			return nil
		}
		change = fmt.Sprintf("gives queue %q the repository %s", name, now.Repository)
	}
	var record storage.PushRecord
	err = d.Storage.InTx(ctx, func(ctx context.Context) (err error) {
		record, err = d.Storage.Runway().LockPush(ctx, name, queue.Push.Number)
		return err
	})
	if err != nil || !record.NeedsRemote() || record.Reported {
		return err
	}
	return fmt.Errorf("this config %s, but %s was being pushed, and only its own repository can show whether it landed; "+
		"run with that queue's earlier name and repo until the request has ended, and then make the change",
		change, entity.RequestID{Queue: name, Number: queue.Push.Requests()[0]})
}
