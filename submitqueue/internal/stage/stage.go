// Package stage lets a service write each stage as one method that takes a typed
// message.
package stage

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/message"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A Handler is a method of the dependencies D that takes the message P.
type Handler[D, P any] func(deps D, ctx context.Context, in consumer.Delivery, message P) error

// pointer constrains P to be the generated message *M.
type pointer[M any] interface {
	*M
	proto.Message
}

// RequestsPerStep keeps a message, and the transaction that handles it, small.
const RequestsPerStep = 100

// MessagesPerDelivery is the usual number of messages that an [OfAll] stage takes at once.
const MessagesPerDelivery = 64

// Of returns the constructor of a stage's controller. It fails unless every need
// is met.
func Of[D, M any, P pointer[M]](handle Handler[D, P], needs ...func(D) error) func(D) (consumer.Controller, error) {
	return OfAll(each(handle), needs...)
}

// OfAll is [Of] for a stage that takes all the messages of a delivery together.
func OfAll[D, M any, P pointer[M]](handle Handler[D, []P], needs ...func(D) error) func(D) (consumer.Controller, error) {
	return controller(handle, needs, func(_ consumer.Delivery, err error) error { return err })
}

// Reconciler is [Of] for a stage's dead letters. If a message cannot be decoded, nobody
// knows which request to end, so the error is logged and the dead letter stays.
func Reconciler[D, M any, P pointer[M]](handle Handler[D, P]) func(D) (consumer.Controller, error) {
	return controller(each(handle), nil, func(in consumer.Delivery, err error) error {
		in.Logger.Errorw("a dead letter cannot be reconciled", "error", err)
		return nil
	})
}

func each[D, P any](handle Handler[D, P]) Handler[D, []P] {
	return func(deps D, ctx context.Context, in consumer.Delivery, messages []P) error {
		for _, message := range messages {
			if err := handle(deps, ctx, in, message); err != nil {
				return err
			}
		}
		return nil
	}
}

func controller[D, M any, P pointer[M]](
	handle Handler[D, []P], needs []func(D) error, unreadable func(consumer.Delivery, error) error,
) func(D) (consumer.Controller, error) {
	return func(deps D) (consumer.Controller, error) {
		var unmet error
		for _, need := range needs {
			unmet = errors.Join(unmet, need(deps))
		}
		if unmet != nil {
			return nil, unmet
		}
		return consumer.ControllerFunc(func(ctx context.Context, in consumer.Delivery) error {
			var messages []P
			for _, payload := range append([][]byte{in.Payload}, in.Behind...) {
				body := P(new(M))
				if err := message.Read(consumer.Delivery{Payload: payload}, body); err != nil {
					return unreadable(in, err)
				}
				messages = append(messages, body)
			}
			// Work is pruned long after it has ended, so a message about it can be dropped.
			// If the delivery has other messages too, it fails, until that one comes alone.
			// A nudge is never dropped, since it keeps a poll of the whole queue going.
			_, nudge := any(messages[0]).(*pb.Nudge)
			if err := handle(deps, ctx, in, messages); !errors.Is(err, entity.ErrPruned) || len(messages) > 1 || nudge {
				return err
			}
			in.Logger.Warn("dropped a message about work that has been pruned")
			return nil
		}), nil
	}
}

// Need returns an error that names the field if the seam is nil.
func Need[T comparable](field string, seam T) error {
	var missing T
	if seam == missing {
		return fmt.Errorf("it needs Deps.%s", field)
	}
	return nil
}

// A Message is a typed message to publish.
type Message struct {
	Topic consumer.TopicKey
	// Key is optional. A queue's messages on a topic are delivered in order only among
	// those that have the same key.
	Key  string
	Body proto.Message
}

// RenewalKey is the key of the sweep that renews the ticket instead of removing branches.
const RenewalKey = "ticket"

// TicketRenewal has runway give a queue's ticket a new value, so that any earlier copy of the
// database is seen to be behind the remote. It follows what such a copy must not miss and git
// would not show: a restore, a cancel, or a merge by the forge. No landing waits for it.
func TicketRenewal() Message {
	return Message{Topic: topickey.Sweep, Key: RenewalKey, Body: &pb.SweepOrder{}}
}

// Send publishes messages in a queue's partition, within ctx's transaction.
func Send(ctx context.Context, p consumer.Publisher, queue string, messages ...Message) error {
	if len(messages) == 0 {
		return nil
	}
	encoded := make([]consumer.Message, len(messages))
	for i, m := range messages {
		var err error
		if encoded[i], err = message.New(m.Topic, queue, m.Body); err != nil {
			return err
		}
		encoded[i].Key = m.Key
	}
	return p.Publish(ctx, encoded...)
}

// Outbox returns the storage's outbox. Storage that is missing has none, and is
// then reported by the stage that needs it.
func Outbox(s storage.Storage) messagequeue.Stores {
	if s == nil {
		return nil
	}
	return s.Outbox()
}
