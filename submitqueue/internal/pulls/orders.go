package pulls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// handleOrders handles orders, oldest first. An order that fails holds up only the
// later orders on the same pull request. It returns those pull requests, and the first
// error.
func (q queueHandler) handleOrders(ctx context.Context, orders []forge.Order, heads map[int64]storage.SeenHead) (failed map[int64]bool, first error) {
	failed = map[int64]bool{}
	for i, order := range orders {
		if failed[order.Pull] {
			continue
		}
		if err := q.handleOrder(ctx, order, orders[i+1:], heads[order.Pull]); err != nil {
			failed[order.Pull] = true
			if first == nil {
				first = fmt.Errorf("pull request %d: %w", order.Pull, err)
			}
		}
	}
	return failed, first
}

// handleOrder carries out an order, unless that has been done before. following holds
// the later orders of this poll, and seen is the pull request's head as an earlier
// poll saw it.
func (q queueHandler) handleOrder(ctx context.Context, order forge.Order, following []forge.Order, seen storage.SeenHead) error {
	record, err := q.Requests.PullRecord(ctx, q.cfg.Name, order.Pull)
	if err != nil || order.At.Before(record.LastOrderAt) || slices.Contains(record.LastOrders, order.ID) {
		return err
	}
	var d decision
	if cancels(order) {
		d, err = q.cancelAll(ctx, order, record)
	} else {
		d, err = q.checkOrder(ctx, order, following, seen)
	}
	if err != nil {
		return err
	}
	// The request and the record that the order was handled commit together, so a crash
	// can neither lose the order nor repeat it.
	return q.Storage.InTx(ctx, func(ctx context.Context) error {
		d := d
		if d.changes != nil {
			if err := q.submitOrder(ctx, order, d); errors.Is(err, entity.ErrLimit) || errors.Is(err, ErrOptions) {
				d.refusal = err.Error()
			} else if err != nil {
				return err
			}
		}
		return q.editRecord(ctx, q.cfg.Name, order.Pull, func(ctx context.Context, record *storage.PullRecord) error {
			if order.At.After(record.LastOrderAt) {
				record.LastOrderAt, record.LastOrders = order.At, nil
			}
			record.LastOrders, record.Withdrawn = append(record.LastOrders, order.ID), record.Withdrawn || d.withdrawn
			if order.Try {
				return q.answerTry(ctx, order, d, record)
			}
			return q.answer(ctx, order, d, record)
		})
	})
}

// cancels reports whether an order is to cancel. "/cancel if it fails" is not, and is refused.
func cancels(order forge.Order) bool { return order.Cancel && order.Words == "" }

// answer has the comment say why an order was refused. An order to land that is accepted takes
// an earlier refusal away.
func (q queueHandler) answer(ctx context.Context, order forge.Order, d decision, record *storage.PullRecord) error {
	if d.refusal == "" && (d.changes == nil || record.Refusal == "") {
		return nil
	}
	if order.Cancel {
		if active, err := q.activeOf(ctx, q.cfg.Name, *record); err != nil || len(active) == 0 {
			return err // There is nothing to cancel.
		}
	}
	record.Refusal = wire.Text(d.refusal)
	return q.askForReports(ctx, q.cfg.Name, order.Pull)
}

// submitOrder makes a request for an order to land or to try.
//
// It makes none if an order to land was given while a request for the same head was active,
// even if that request has ended by now. The order was then a duplicate, and must not
// revive a request that was rejected. The exception is an order that follows a cancel,
// which always asks for a new request.
func (q queueHandler) submitOrder(ctx context.Context, order forge.Order, d decision) error {
	if _, err := q.Requests.Lock(ctx, q.cfg.Name); err != nil {
		return err
	}
	record, err := q.Requests.PullRecord(ctx, q.cfg.Name, order.Pull)
	if err != nil {
		return err
	}
	earlier, err := q.requestsOf(ctx, q.cfg.Name, record)
	endedAfterOrder := func(r entity.Request) bool {
		// The forge's times are cut to the second.
		return r.Status.Terminal() && r.UpdatedAt.Sub(order.At) > time.Second && r.Changes[len(r.Changes)-1].URI == d.changes[len(d.changes)-1].URI
	}
	if err != nil || !order.Try && !record.Withdrawn && slices.ContainsFunc(earlier, endedAfterOrder) {
		return err
	}
	submission := entity.Submission{
		ID: entity.RequestID{Queue: q.cfg.Name}, Changes: d.changes, Submitter: order.By,
		Strategy: cmp.Or(d.options.Strategy, q.cfg.Strategy), Hotfix: d.options.Hotfix, Try: order.Try,
	}
	if d.options.Priority != nil {
		submission.Priority = *d.options.Priority
	}
	return q.Submit(ctx, submission, d.options)
}

// A decision says what to do about an order. It is empty if this queue should ignore
// the order.
type decision struct {
	// changes is what to submit, if the order to land is accepted.
	changes []entity.Change
	options Options
	// refusal is the reason, if the order is refused.
	refusal string
	// withdrawn is set if the order was to cancel, and was carried out.
	withdrawn bool
}

// checkOrder decides whether to accept, refuse or ignore an order to land or to try.
func (q queueHandler) checkOrder(ctx context.Context, order forge.Order, following []forge.Order, seen storage.SeenHead) (decision, error) {
	pull, err := q.forge.Pull(ctx, order.Pull)
	if errors.Is(err, entity.ErrNotFound) {
		return decision{}, nil
	} else if err != nil || !pull.Open {
		return decision{}, err
	}
	if ours, err := q.forge.Answers(ctx, pull); err != nil || !ours {
		return decision{}, err
	}
	if access, err := q.forge.Access(ctx, order.By); err != nil || access != forge.Write {
		what := "land on it"
		if order.Try {
			what = "have a change built with its secrets"
		}
		return decision{refusal: order.By + " may not write to this repository's trunk, and so may not " + what + "; if it is a bot, add it to the queue's bots"}, err
	}
	if order.Edited {
		return decision{refusal: "the comment by " + order.By + " was edited before the queue read it, and anyone who may write can edit one; write a new comment"}, nil
	}
	options, notAllowed := q.checkOptions(order)
	if notAllowed != nil {
		return decision{refusal: notAllowed.Error()}, nil //nolint:nilerr // the user is told
	}
	for _, next := range following {
		if !cancels(next) || next.Pull != order.Pull {
			continue
		}
		// The order has been cancelled already. If it were submitted, it might land before
		// the cancel was handled.
		if access, err := q.forge.Access(ctx, next.By); err != nil || access == forge.Write {
			return decision{refusal: next.By + " took the order back before the queue had read it"}, err
		}
	}
	// An order names no commit, so it counts only for a head that the pull request is
	// known to have had before the order. The commit's own dates cannot show that, since
	// its author chooses them.
	if seen.Head == "" {
		seen = storage.SeenHead{Head: pull.Head, At: pull.UpdatedAt}
	}
	if order.Overtaken || seen.Head != pull.Head || seen.At.After(order.At) {
		return decision{refusal: fmt.Sprintf("the pull request changed at about the time that %s asked, so the queue cannot be sure that they meant its head, %s",
			order.By, pull.Head.Short())}, nil
	}
	changes, err := q.forge.Stack(ctx, pull)
	if errors.Is(err, entity.ErrInvalid) || errors.Is(err, entity.ErrNotFound) {
		return decision{refusal: err.Error()}, nil
	}
	return decision{changes: changes, options: options}, err
}

// cancelAll cancels the active requests that include a pull request, and its try, if the user
// may write. It fails while a cancel is still pending, so that later orders wait.
// Otherwise a later order to land would be taken for a duplicate of the request that
// is about to end.
func (q queueHandler) cancelAll(ctx context.Context, order forge.Order, record storage.PullRecord) (decision, error) {
	if len(record.Requests) == 0 && record.Try == 0 {
		return decision{}, nil
	}
	access, err := q.forge.Access(ctx, order.By)
	if err != nil {
		return decision{}, err
	}
	if record.Try != 0 {
		record.Requests = append(record.Requests, record.Try)
	}
	active, err := q.activeOf(ctx, q.cfg.Name, record)
	if err != nil {
		return decision{}, err
	}
	for _, r := range active {
		if access != forge.Write {
			return decision{refusal: order.By + " may not write to this repository's trunk, and so may not cancel"}, nil
		}
		pending, err := q.Cancel(ctx, r.ID, order.By)
		if err != nil {
			return decision{}, err
		}
		if pending {
			return decision{}, fmt.Errorf("the orchestrator has yet to cancel %s", r.ID)
		}
	}
	return decision{withdrawn: access == forge.Write}, nil
}
