package pulls

import (
	"context"
	"errors"
	"maps"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// RereadWindow is how far back each poll reads again, because a forge may list an
// order some time after it was given.
const RereadWindow = 2 * time.Minute

// Listen polls the forge of the delivery's queue for orders. It holds its message, so
// it runs again after the queue's poll interval, for ever. A webhook only cuts that
// wait short, so a webhook that is repeated, late or lost does no harm.
func (h Handler) Listen(ctx context.Context, in consumer.Delivery) error {
	return h.withQueue(ctx, in.Partition, func(q queueHandler) error {
		if err := q.poll(ctx); err != nil && ctx.Err() == nil {
			in.Logger.Warnw("cannot take the forge's orders", "error", err)
		}
		return consumer.Hold(q.cfg.Poll)
	})
}

// StartListening starts the polling of every forge. On a queue's first start it
// records the time, so that orders from before then are ignored.
func (h Handler) StartListening(ctx context.Context) error {
	return h.eachForge(ctx, func(queue string, _ *forge.Target) error {
		return h.Storage.InTx(ctx, func(ctx context.Context) error {
			log, err := h.Requests.Lock(ctx, queue)
			if err != nil {
				return err
			}
			state, err := h.Requests.PollState(ctx, queue)
			if err == nil && state.Since.IsZero() {
				err = h.Requests.SavePollState(ctx, queue, storage.PollState{Since: log.Now.Truncate(time.Second)})
			}
			if err != nil {
				return err
			}
			return h.wakeListener(ctx, queue)
		})
	})
}

func (h Handler) wakeListener(ctx context.Context, queue string) error {
	return stage.Send(ctx, h.Publisher, queue, stage.Message{Topic: topickey.Listen, Body: &pb.Nudge{}})
}

func (h Handler) eachForge(ctx context.Context, visit func(queue string, target *forge.Target) error) error {
	queues, err := h.QueueConfig.List(ctx)
	if err != nil {
		return err
	}
	for _, queue := range queues {
		target, err := h.forgeOf(queue.Name)
		if target != nil {
			err = visit(queue.Name, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// poll handles the orders that were given since the time in the queue's [storage.PollState].
// It moves that time forward only if all of them were handled.
func (q queueHandler) poll(ctx context.Context) error {
	started := time.Now()
	state, err := q.Requests.PollState(ctx, q.cfg.Name)
	if err != nil || state.Since.IsZero() {
		return err
	}
	// Heads are read before orders. An order that this poll does not list was then given
	// after these heads were seen.
	heads, newest, err := q.readHeads(ctx, state)
	if err != nil {
		return err
	}
	orders, err := q.forge.Orders(ctx, state.Since)
	if err != nil {
		return err
	}
	if len(orders) > 0 {
		newest = later(newest, orders[len(orders)-1].At.Add(-time.Since(started)).Truncate(time.Second))
	}
	for i, order := range orders {
		// The head has changed since the last poll. Mark the order now, because the author
		// could put the old head back before checkOrder looks at it.
		if seen, known := state.Heads[order.Pull]; known && seen.Head != heads[order.Pull].Head {
			orders[i].Overtaken = true
		}
	}
	failed, failure := q.handleOrders(ctx, orders, state.Heads)
	next := storage.PollState{Since: later(state.Since, newest.Add(-RereadWindow)), Heads: heads}
	// An order that failed is read again by the next poll, which must check it against
	// the head that was seen before it. The heads of other pull requests are saved
	// anyway, or one failing order would make the queue refuse all new ones.
	for pull := range failed {
		next.Since = state.Since
		if seen, known := state.Heads[pull]; known {
			heads[pull] = seen
		}
	}
	if state.Heads != nil && next.Since.Equal(state.Since) && maps.Equal(heads, state.Heads) {
		return failure
	}
	return errors.Join(failure, q.Requests.SavePollState(ctx, q.cfg.Name, next))
}

// readHeads returns the head of each open pull request, with the time by which it had
// that head. It also returns the latest time that it saw on the forge's clock.
func (q queueHandler) readHeads(ctx context.Context, state storage.PollState) (heads map[int64]storage.SeenHead, newest time.Time, _ error) {
	heads = map[int64]storage.SeenHead{}
	maps.Copy(heads, state.Heads)
	// A push may leave the time of update a little behind, even before the queue's first start.
	first, since := state.Heads == nil, state.Since.Add(-RereadWindow)
	for pull, err := range q.forge.Pulls(ctx, forge.Filter{OpenOnly: first}) {
		if err != nil || !first && pull.UpdatedAt.Before(since) {
			return heads, newest, err
		}
		newest = later(newest, pull.UpdatedAt)
		if !pull.Open {
			delete(heads, pull.Number)
		} else if heads[pull.Number].Head != pull.Head {
			heads[pull.Number] = storage.SeenHead{Head: pull.Head, At: pull.UpdatedAt}
		}
	}
	return heads, newest, nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
