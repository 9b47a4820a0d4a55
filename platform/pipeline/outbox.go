package pipeline

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/consumergate/noopgate"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// A message waits in its service's outbox topic under its own partition, with
// its topic as the key, which keeps every subpartition of the destination in order.
// The payload is the length of its key in one byte, its key, and its payload.

const outboxKey = "outbox"

// OutboxTopic returns the topic of a service's outbox.
func OutboxTopic(service string) string { return service + "_" + outboxKey }

func publishToOutbox(ctx context.Context, rt Runtime, messages []messagequeue.Message) error {
	wrapped := make([]messagequeue.Message, len(messages))
	for i, m := range messages {
		// Once the transaction commits it is too late to refuse the message.
		if err := m.Validate(); err != nil {
			return err
		}
		wrapped[i] = messagequeue.Message{
			Topic: OutboxTopic(rt.Service), Partition: m.Partition, Key: m.Topic,
			Payload: append(append([]byte{byte(len(m.Key))}, m.Key...), m.Payload...),
		}
	}
	return rt.Outbox.Append(ctx, wrapped...)
}

// Unwrap returns the message that one of an outbox stands for.
func Unwrap(m messagequeue.Message) (messagequeue.Message, error) {
	if len(m.Payload) == 0 || len(m.Payload) <= int(m.Payload[0]) {
		return messagequeue.Message{}, errs.Permanent(errors.New("malformed message in the outbox"))
	}
	keyEnd := 1 + int(m.Payload[0])
	return messagequeue.Message{
		Topic: m.Key, Partition: m.Partition, Key: string(m.Payload[1:keyEnd]), Payload: m.Payload[keyEnd:],
	}, nil
}

// newRelay returns the consumer that moves messages from Outbox to Queues.
func newRelay(rt Runtime, o *options) *consumer.Engine {
	forward := func(ctx context.Context, d consumer.Delivery) error {
		m, err := Unwrap(messagequeue.Message{Partition: d.Partition, Key: d.Key, Payload: d.Payload})
		if err != nil {
			return err
		}
		return rt.Queues.Append(ctx, m)
	}
	return consumer.New(
		consumer.Config{Queues: rt.Outbox, Gate: noopgate.New(), Logger: rt.Logger, Scope: rt.Scope, Retry: o.retry},
		consumer.Subscription{Topic: OutboxTopic(rt.Service), Group: Group(rt.Service, outboxKey), Controller: consumer.ControllerFunc(forward)},
	)
}
