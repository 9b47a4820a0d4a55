package stovepipe

import (
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// wakeEvery is how long it takes to notice that a queue has come to be watched.
const wakeEvery = time.Minute

// Poller returns the component that starts the polling of each watched queue. The
// polling itself is one message that process keeps putting off, so however many
// replicas there are, one polls. Starting the [Stages] runs one.
func Poller(d Deps, opts ...pipeline.Option) lifecycle.Component {
	publisher := pipeline.NewPublisher(d, opts...)
	return lifecycle.Loop(func(ctx context.Context) {
		for started := map[string]bool{}; ; {
			pause := wakeEvery
			if err := d.startPolls(ctx, publisher, started); err != nil {
				pause = time.Second // the engine reports a database that is away
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}, nil)
}

func (d Deps) startPolls(ctx context.Context, publisher consumer.Publisher, started map[string]bool) error {
	queues, err := d.QueueConfig.List(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		if q.Stovepipe == nil || started[q.Name] {
			continue
		}
		if err := lookAtTrunk(ctx, publisher, q.Name); err != nil {
			return err
		}
		started[q.Name] = true
	}
	return nil
}

func lookAtTrunk(ctx context.Context, publisher consumer.Publisher, queue string) error {
	return stage.Send(ctx, publisher, queue, stage.Message{Topic: topickey.Process, Body: &pb.Nudge{}})
}
