package pulls

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

const (
	maxWebhookBytes = 25 << 20
	// webhookTimeout is longer than any forge waits for its answer.
	webhookTimeout = 30 * time.Second
)

// ServeWebhook makes the queues that a webhook delivery concerns poll at once. It
// takes no order from the delivery itself.
func (h Handler) ServeWebhook(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(webhookTimeout)) // A host's writer may have no deadlines.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxWebhookBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the delivery is over the limit of 25 MiB", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the delivery was cut short", http.StatusBadRequest)
		return
	}
	var signed bool
	err = h.eachForge(r.Context(), func(queue string, target *forge.Target) error {
		wake, err := target.Notice(r.Header, body)
		if errors.Is(err, forge.ErrUnsigned) {
			return nil
		}
		if signed = true; !wake {
			return err
		}
		return h.wakeListener(r.Context(), queue)
	})
	switch {
	case errors.Is(err, entity.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, "the queue's database is unavailable; polling will make up for this delivery", http.StatusServiceUnavailable)
	case !signed:
		http.Error(w, forge.ErrUnsigned.Error(), http.StatusUnauthorized)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}
