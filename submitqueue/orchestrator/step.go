package orchestrator

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/announce"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A step is one transaction on one queue. It collects the messages and events that its
// changes cause, and commits them together with those changes.
type step struct {
	store storage.Orchestrator
	name  string
	queue storage.Queue
	now   time.Time
	// before is the queue as it was locked, in JSON, so that an unchanged queue is not saved.
	before []byte

	plannerEvents []planner.Event
	hookEvents    []hook.Event
	messages      []stage.Message
	// updated and ended are the requests that the gateway is to be told about.
	updated []*pb.Request
	ended   []int64
}

// step locks the delivery's queue and calls take. If the database restarts the transaction,
// take is called again.
func (d Deps) step(ctx context.Context, in consumer.Delivery, take func(context.Context, *step) error) error {
	return d.Storage.InTx(ctx, func(ctx context.Context) (err error) {
		s := &step{store: d.Storage.Orchestrator(), name: in.Partition}
		if s.queue, s.now, err = s.store.Lock(ctx, s.name); err != nil {
			return err
		}
		if d.configReplaced(s.queue) {
			return configcheck.HandBack()
		}
		if s.before, err = json.Marshal(s.queue); err != nil {
			return err
		}
		if err := take(ctx, s); err != nil {
			return err
		}
		if err := s.commit(ctx, in.Publisher); err != nil {
			return err
		}
		if err := announce.AddFailedTests(ctx, s.hookEvents, s.store.Build); err != nil {
			return err
		}
		return announce.Publish(ctx, in.Publisher, topickey.Hook, d.hooks(), s.hookEvents...)
	})
}

// stepEach takes one step for all the messages of a delivery.
func stepEach[M any](ctx context.Context, d Deps, in consumer.Delivery, messages []M, take func(*step, context.Context, M) error) error {
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		for _, m := range messages {
			if err := take(s, ctx, m); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *step) commit(ctx context.Context, publisher consumer.Publisher) error {
	if err := s.drainBacklog(ctx); err != nil {
		return err
	}
	if len(s.plannerEvents) > 0 {
		s.queue.PlannerEvents = append(s.queue.PlannerEvents, s.plannerEvents...)
		s.send(topickey.Speculate, &pb.Nudge{})
	}
	for requests := range slices.Chunk(s.updated, stage.RequestsPerStep) {
		s.send(topickey.Log, &pb.LogOrder{Requests: requests})
	}
	for requests := range slices.Chunk(s.ended, stage.RequestsPerStep) {
		s.send(topickey.Conclude, &pb.ConcludeOrder{Requests: requests})
	}
	left, err := json.Marshal(s.queue)
	if err == nil && !bytes.Equal(left, s.before) {
		err = s.store.SaveQueue(ctx, s.name, s.queue)
	}
	if err != nil {
		return err
	}
	return stage.Send(ctx, publisher, s.name, s.messages...)
}

// tellPlanner stores an event for the planner's next pass.
func (s *step) tellPlanner(e planner.Event) { s.plannerEvents = append(s.plannerEvents, e) }

// send publishes a message, in order with the queue's others on that topic.
func (s *step) send(topic consumer.TopicKey, body proto.Message) {
	s.messages = append(s.messages, stage.Message{Topic: topic, Body: body})
}

// sendForBuild publishes a message that may be handled at the same time as other builds'.
func (s *step) sendForBuild(topic consumer.TopicKey, build int64, body proto.Message) {
	s.messages = append(s.messages, stage.Message{Topic: topic, Key: strconv.FormatInt(build, 10), Body: body})
}

func (s *step) requestID(number int64) entity.RequestID {
	return entity.RequestID{Queue: s.name, Number: number}
}

func (s *step) request(ctx context.Context, number int64) (storage.Request, error) {
	return s.store.Request(ctx, s.requestID(number))
}

func (s *step) build(ctx context.Context, number int64) (entity.Build, error) {
	return s.store.Build(ctx, entity.BuildID{Queue: s.name, Number: number})
}

// readRequests returns the requests with these numbers, in that order.
func readRequests(ctx context.Context, store storage.Orchestrator, queue string, numbers []int64) ([]storage.Request, error) {
	requests := make([]storage.Request, len(numbers))
	for i, number := range numbers {
		var err error
		if requests[i], err = store.Request(ctx, entity.RequestID{Queue: queue, Number: number}); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

func toWire(r storage.Request) *pb.Request { return wire.Request(r.Request) }

func digests(requests []storage.Request) []entity.Digest {
	return wire.Map(requests, storage.Request.Digest)
}
