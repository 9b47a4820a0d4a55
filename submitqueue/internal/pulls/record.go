package pulls

import (
	"context"
	"errors"
	"slices"
	"strconv"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// editRecord changes a pull request's record under the queue's lock.
func (h Handler) editRecord(ctx context.Context, queue string, pull int64, edit func(context.Context, *storage.PullRecord) error) error {
	return h.Storage.InTx(ctx, func(ctx context.Context) error {
		if _, err := h.Requests.Lock(ctx, queue); err != nil {
			return err
		}
		record, err := h.Requests.PullRecord(ctx, queue, pull)
		if err != nil {
			return err
		}
		if err := edit(ctx, &record); err != nil {
			return err
		}
		return h.Requests.SavePullRecord(ctx, queue, pull, record)
	})
}

// requestsOf returns a record's requests, oldest first.
func (h Handler) requestsOf(ctx context.Context, queue string, record storage.PullRecord) ([]entity.Request, error) {
	var requests []entity.Request
	for _, number := range record.Requests {
		r, err := h.Requests.Request(ctx, entity.RequestID{Queue: queue, Number: number})
		if errors.Is(err, entity.ErrNotFound) {
			continue // It ended long ago, and was pruned.
		} else if err != nil {
			return nil, err
		}
		requests = append(requests, r)
	}
	return requests, nil
}

func (h Handler) activeOf(ctx context.Context, queue string, record storage.PullRecord) ([]entity.Request, error) {
	requests, err := h.requestsOf(ctx, queue, record)
	return slices.DeleteFunc(requests, func(r entity.Request) bool { return r.Status.Terminal() }), err
}

// pullsOf returns the numbers of the pull requests that show a request. A try shows only on its last.
func (h Handler) pullsOf(r entity.Request) (pulls []int64, _ error) {
	target, err := h.forgeOf(r.ID.Queue)
	if target == nil {
		return nil, err
	}
	if r.Try {
		r.Changes = r.Changes[len(r.Changes)-1:]
	}
	for _, c := range r.Changes {
		if number := target.NumberOf(c); number != 0 {
			pulls = append(pulls, number)
		}
	}
	return pulls, nil
}

// AddRequest adds a new request to the records of its pull requests, and has each
// of them updated. Call it in the transaction that accepts the request.
func (h Handler) AddRequest(ctx context.Context, r entity.Request) error {
	pulls, err := h.pullsOf(r)
	if err != nil {
		return err
	}
	if r.Try && len(pulls) > 0 {
		return h.addTry(ctx, r, pulls[0])
	}
	for _, pull := range pulls {
		err := h.editRecord(ctx, r.ID.Queue, pull, func(ctx context.Context, record *storage.PullRecord) error {
			try, err := h.tryOf(ctx, r.ID.Queue, *record)
			if err != nil {
				return err
			}
			if record.TryRefusal = ""; try.Status.Terminal() {
				record.Try = 0 // The comment goes on to the landing.
			}
			active, err := h.activeOf(ctx, r.ID.Queue, *record)
			record.Requests, record.Refusal, record.Withdrawn = nil, "", false
			for _, r := range append(active, r) {
				record.Requests = append(record.Requests, r.ID.Number)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return h.askForReports(ctx, r.ID.Queue, pulls...)
}

// ReportProgress has the pull requests of a request updated at once, if the request has
// ended, is waiting, or is a try.
func (h Handler) ReportProgress(ctx context.Context, r entity.Request) error {
	pulls, err := h.pullsOf(r)
	if err != nil || !r.Try && !r.Status.Terminal() && r.Status != entity.Waiting {
		return err
	}
	return h.askForReports(ctx, r.ID.Queue, pulls...)
}

// askForReports sends a message to the report stage for each pull request. The pull
// request's number is the key, and messages with one key are handled one at a time. So
// a comment has one writer, even if the pull request is in several requests.
func (h Handler) askForReports(ctx context.Context, queue string, pulls ...int64) error {
	messages := make([]stage.Message, len(pulls))
	for i, pull := range pulls {
		messages[i] = stage.Message{Topic: topickey.Report, Key: strconv.FormatInt(pull, 10), Body: &pb.Nudge{}}
	}
	return stage.Send(ctx, h.Publisher, queue, messages...)
}
