// Package pipeline turns a service's table of stages into one component.
//
// A service declares what it needs, as a type that implements [Deps], and what
// it does, as a slice of [Stage]. [Construct] is the only assembly code.
package pipeline

import (
	"errors"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

const dlqSuffix = "_dlq"

// A Stage is one row of a service's table: a topic and what consumes it.
type Stage[D any] struct {
	Key consumer.TopicKey

	// New builds the controller. Construct calls it once, so that a missing
	// dependency fails at boot and never in the middle of a delivery.
	New func(D) (consumer.Controller, error)

	// DLQ, if set, builds the reconciler of the stage's dead letters. It reads
	// <topic>_dlq in the stage's group, and is retried until it succeeds. A
	// stage without one never runs out of attempts.
	DLQ func(D) (consumer.Controller, error)

	// Job, if set, builds what must run along with the stage, such as a check at
	// start or a periodic task. It gets Construct's options. Jobs start in the
	// table's order before any stage does, and one that fails stops the start.
	Job func(D, ...Option) lifecycle.Component

	// Concurrency is how many subpartitions a process serves at once; 0 means 16. An
	// idle slot costs nothing, so a stage that blocks may have thousands.
	Concurrency int

	// Coalesce is for a stage whose messages mean only "look again": one
	// delivery replaces all that are waiting in the subpartition, and a new message
	// cuts a hold short.
	Coalesce bool

	// Batch is how many waiting messages of a subpartition one delivery may hold; see
	// [consumer.Delivery.Behind]. If such a delivery fails, ever smaller ones are
	// tried, so only a message that fails alone uses an attempt.
	Batch int
}

// Group is the name of a stage's consumer group, which is what a gate closes.
func Group(service string, key consumer.TopicKey) string { return service + "-" + string(key) }

// Construct builds every stage's controllers and returns the component that
// feeds them. It does not touch the database. Starting the component registers
// the stages, which is all that an operator's tools need to know them.
func Construct[D Deps](deps D, stages []Stage[D], opts ...Option) (lifecycle.Component, error) {
	rt, o := deps.Runtime().withDefaults(), newOptions(opts)
	if err := rt.validate(); err != nil {
		return nil, err
	}
	var subscriptions []consumer.Subscription
	for _, stage := range stages {
		subs, err := stage.subscriptions(deps, Group(rt.Service, stage.Key), o.topic(stage.Key))
		if err == nil {
			subscriptions, err = appendDistinct(subscriptions, subs)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: stage %s: %w", rt.Service, stage.Key, err)
		}
	}
	cfg := consumer.Config{
		Queues: rt.Queues, Gate: rt.Gate, Publisher: newPublisher(rt, o),
		Logger: rt.Logger, Scope: rt.Scope, Retry: o.retry, Classifiers: o.classifiers,
	}
	// The check follows the components, since one of them may migrate.
	members := append(slices.Clip(o.components), schemaCheck(rt))
	for _, stage := range stages {
		if stage.Job != nil {
			members = append(members, stage.Job(deps, opts...))
		}
	}
	var relay *consumer.Engine
	if rt.usesOutbox() {
		relay = newRelay(rt, o)
		members = append(members, relay)
	}
	engine := consumer.New(cfg, subscriptions...)
	return register(rt, o.node, lifecycle.NewGroup(append(members, engine)...), engine, relay), nil
}

func (s Stage[D]) subscriptions(deps D, group, topic string) ([]consumer.Subscription, error) {
	if s.Key == "" || s.New == nil {
		return nil, errors.New("a stage needs a Key and a New")
	}
	controller, err := build(s.New, deps)
	if err != nil {
		return nil, err
	}
	primary := consumer.Subscription{
		Topic: topic, Group: group, Controller: controller, Concurrency: s.Concurrency, Coalesce: s.Coalesce, Batch: s.Batch,
	}
	if s.DLQ == nil {
		return []consumer.Subscription{primary}, nil
	}
	reconciler, err := build(s.DLQ, deps)
	if err != nil {
		return nil, fmt.Errorf("dead-letter reconciler: %w", err)
	}
	primary.DeadLetterTopic = topic + dlqSuffix
	return []consumer.Subscription{
		primary,
		{Topic: primary.DeadLetterTopic, Group: group, Controller: reconciler, NeverGiveUp: true},
	}, nil
}

// build recovers because the usual sign of a missing seam is a nil dereference.
func build[D any](constructor func(D) (consumer.Controller, error), deps D) (c consumer.Controller, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("constructor panicked: %v", r)
		}
	}()
	if c, err = constructor(deps); err == nil && c == nil {
		err = errors.New("constructor returned no controller")
	}
	return c, err
}

func appendDistinct(all, more []consumer.Subscription) ([]consumer.Subscription, error) {
	for _, sub := range more {
		if err := (messagequeue.Message{Topic: sub.Topic}).Validate(); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(other consumer.Subscription) bool { return other.Topic == sub.Topic }) {
			return nil, fmt.Errorf("topic %q already has a consumer", sub.Topic)
		}
		all = append(all, sub)
	}
	return all, nil
}
