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
			mark, err := h.Requests.Bookmark(ctx, queue)
			if err == nil && mark.Since.IsZero() {
				err = h.Requests.SaveBookmark(ctx, queue, storage.Bookmark{Since: log.Now.Truncate(time.Second)})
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

// poll handles the orders that were given since the queue's bookmark. It moves the
// bookmark's time forward only if all of them were handled.
func (q queueHandler) poll(ctx context.Context) error {
	started := time.Now()
	mark, err := q.Requests.Bookmark(ctx, q.cfg.Name)
	if err != nil || mark.Since.IsZero() {
		return err
	}
	// Heads are read before orders. An order that this poll does not list was then given
	// after these heads were seen.
	heads, newest, err := q.readHeads(ctx, mark)
	if err != nil {
		return err
	}
	orders, err := q.forge.Orders(ctx, mark.Since)
	if err != nil {
		return err
	}
	if len(orders) > 0 {
		newest = later(newest, orders[len(orders)-1].At.Add(-time.Since(started)).Truncate(time.Second))
	}
	for i, order := range orders {
		// The head has changed since the last poll. Mark the order now, because the author
		// could put the old head back before checkOrder looks at it.
		if seen, known := mark.Heads[order.Pull]; known && seen.Head != heads[order.Pull].Head {
			orders[i].Overtaken = true
		}
	}
	failed, failure := q.handleOrders(ctx, orders, mark.Heads)
	next := storage.Bookmark{Since: later(mark.Since, newest.Add(-RereadWindow)), Heads: heads}
	// An order that failed is read again by the next poll, which must check it against
	// the head that was seen before it. The heads of other pull requests are saved
	// anyway, or one failing order would make the queue refuse all new ones.
	for pull := range failed {
		next.Since = mark.Since
		if seen, known := mark.Heads[pull]; known {
			heads[pull] = seen
		}
	}
	if mark.Heads != nil && next.Since.Equal(mark.Since) && maps.Equal(heads, mark.Heads) {
		return failure
	}
	return errors.Join(failure, q.Requests.SaveBookmark(ctx, q.cfg.Name, next))
}

// readHeads returns the head of each open pull request, with the time by which it had
// that head. It also returns the latest time that it saw on the forge's clock.
func (q queueHandler) readHeads(ctx context.Context, mark storage.Bookmark) (heads map[int64]storage.Sighting, newest time.Time, _ error) {
	heads = map[int64]storage.Sighting{}
	maps.Copy(heads, mark.Heads)
	first := mark.Heads == nil
	for pull, err := range q.forge.Pulls(ctx, forge.Filter{OpenOnly: first}) {
		if err != nil || !first && pull.UpdatedAt.Before(mark.Since) {
			return heads, newest, err
		}
		newest = later(newest, pull.UpdatedAt)
		if !pull.Open {
			delete(heads, pull.Number)
		} else if heads[pull.Number].Head != pull.Head {
			heads[pull.Number] = storage.Sighting{Head: pull.Head, By: pull.UpdatedAt}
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
