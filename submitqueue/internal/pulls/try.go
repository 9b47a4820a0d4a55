package pulls

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// A try is kept apart from a pull request's requests to land. It has a section of its own in the
// comment, and never touches the commit status or the label.

// addTry makes a new try the one that its last pull request shows.
func (h Handler) addTry(ctx context.Context, r entity.Request, pull int64) error {
	err := h.editRecord(ctx, r.ID.Queue, pull, func(_ context.Context, record *storage.PullRecord) error {
		record.Try, record.TryRefusal = r.ID.Number, ""
		return nil
	})
	if err != nil {
		return err
	}
	return h.askForReports(ctx, r.ID.Queue, pull)
}

// tryOf returns a record's try, or the zero value if it has none or that has been pruned.
func (h Handler) tryOf(ctx context.Context, queue string, record storage.PullRecord) (entity.Request, error) {
	if record.Try == 0 {
		return entity.Request{}, nil
	}
	r, err := h.Requests.Request(ctx, entity.RequestID{Queue: queue, Number: record.Try})
	if errors.Is(err, entity.ErrNotFound) {
		return entity.Request{}, nil
	}
	return r, err
}

// answerTry has the comment say why an order to try was refused, beside all else that it says.
func (q queueHandler) answerTry(ctx context.Context, order forge.Order, d decision, record *storage.PullRecord) error {
	if d.refusal == "" {
		return nil
	}
	record.TryRefusal = wire.Text(d.refusal)
	return q.askForReports(ctx, q.cfg.Name, order.Pull)
}

// addTryStatus adds a record's try to an update. The steps between a try's start and its end
// all look the same, so that they cost no edit of the comment.
func (q queueHandler) addTryStatus(ctx context.Context, u *update, record storage.PullRecord) error {
	r, err := q.tryOf(ctx, q.cfg.Name, record)
	if u.Try.Refusal = record.TryRefusal; u.Status == "" {
		u.at = later(r.UpdatedAt, record.LastOrderAt)
	}
	if err != nil || r.Status == "" {
		return err
	}
	u.Try.Request, u.Try.Head, u.Try.Status = r.ID, r.Changes[len(r.Changes)-1].Head, entity.Building
	if !r.Status.Terminal() && r.Status != entity.Waiting {
		return nil
	}
	u.Try.Status, u.Try.Reason, u.Try.Build = r.Status, r.Reason, r.Build
	u.Try.BuildURL, err = q.buildURL(ctx, r.Build)
	return err
}
