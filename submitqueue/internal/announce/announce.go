// Package announce lets any service tell the hooks what it has seen.
//
// The service adds [Stage] to its table under a topic of its own, and calls
// [Publish] in the transaction that causes an event. It needs no other service to
// be running. Each receiver has a lane of its own in each queue, so it hears of
// that queue in order and holds up nobody else.
package announce

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

const (
	// lanes is so many that receivers that hang cannot take them all.
	lanes = 4096
	// lastAttempts is how often an event that is older than RetryFor is still tried. After a
	// replay or a long stop, an event can be that old on its first attempt.
	lastAttempts = 3
)

// Publish gives each event its ID and queues it for the receivers that want it,
// within ctx's transaction.
func Publish(ctx context.Context, p consumer.Publisher, topic consumer.TopicKey, receivers []hook.Receiver, events ...hook.Event) error {
	var messages []consumer.Message
	for _, e := range events {
		e.ID, e.At = "evt_"+rand.Text(), e.At.UTC()
		for _, r := range receivers {
			if !r.Wants(e) {
				continue
			}
			payload, err := json.Marshal(e)
			if err != nil {
				return fmt.Errorf("write a %s event: %w", e.Type, err)
			}
			messages = append(messages, consumer.Message{Topic: topic, Partition: e.Queue, Key: r.Name, Payload: payload})
		}
	}
	if len(messages) == 0 {
		return nil
	}
	return p.Publish(ctx, messages...)
}

// Check refuses receivers that cannot be told apart or delivered to.
func Check(receivers []hook.Receiver) error {
	for i, r := range receivers {
		if r.Name == "" || r.Hook == nil || indexOf(r.Name, receivers) < i {
			return fmt.Errorf("receiver %q needs a Hook and a Name of its own", r.Name)
		}
		if err := entity.CheckLength("a receiver's name", r.Name); err != nil {
			return err
		}
	}
	return nil
}

func indexOf(name string, receivers []hook.Receiver) int {
	return slices.IndexFunc(receivers, func(r hook.Receiver) bool { return r.Name == name })
}

// Stage returns the stage that delivers what is published to topic. It calls receivers for each delivery.
func Stage[D any](topic consumer.TopicKey, receivers func(D) []hook.Receiver) pipeline.Stage[D] {
	return pipeline.Stage[D]{Key: topic, Concurrency: lanes, New: func(deps D) (consumer.Controller, error) {
		return consumer.ControllerFunc(func(ctx context.Context, in consumer.Delivery) error {
			return deliver(ctx, in, receivers(deps))
		}), Check(receivers(deps))
	}}
}

// deliver gives a message to the receiver that is named by the key of its lane.
func deliver(ctx context.Context, in consumer.Delivery, receivers []hook.Receiver) error {
	i := indexOf(in.Key, receivers)
	if i < 0 {
		return errs.Permanent(fmt.Errorf("there is no hook named %q any more", in.Key))
	}
	r := receivers[i]
	var e hook.Event
	if err := json.Unmarshal(in.Payload, &e); err != nil {
		return errs.Permanent(fmt.Errorf("read the event: %w", err))
	}
	e.URL = pageOf(e, r.Console)
	err := r.Hook.Deliver(ctx, e)
	if err == nil {
		return nil
	}
	refused := errs.IsPermanent(err)
	err = fmt.Errorf("hook %s: %w", r.Name, err)
	// Going by age, and not by time spent failing, bounds a dead receiver's backlog.
	switch overdue := time.Since(e.At) > cmp.Or(r.RetryFor, hook.DefaultRetryFor); {
	case refused, overdue && in.Attempt >= lastAttempts:
		return errs.Permanent(err)
	case overdue:
		return errors.New(err.Error()) // without its marks, so that it uses an attempt
	default:
		return errs.Outage(err)
	}
}

// pageOf returns the link to the page that says most about an event.
func pageOf(e hook.Event, console entity.ConsoleURL) string {
	switch {
	case e.Request != nil:
		id, _ := entity.ParseRequestID(e.Request.ID) // the orchestrator wrote it
		return console.Request(id)
	case e.Trunk == nil || e.Trunk.Build == 0:
		return console.Queue(e.Queue)
	case e.Source == topickey.Stovepipe:
		return console.TrunkBuild(entity.BuildID{Queue: e.Queue, Number: e.Trunk.Build})
	default:
		return console.Build(entity.BuildID{Queue: e.Queue, Number: e.Trunk.Build})
	}
}
