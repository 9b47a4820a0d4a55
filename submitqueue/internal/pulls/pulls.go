// Package pulls lands pull requests for the gateway. It decides, once for every
// forge, what an order means and what the pull request is shown in return. An order
// is a label or comment that asks to land, to try or to cancel.
//
// The work is done in two of the gateway's stages:
//
//   - [Handler.Listen] polls a queue's forge for orders. It submits a request, cancels
//     one, or records a refusal. A webhook only makes it poll sooner.
//   - [Handler.Report] keeps one pull request's comment and status up to date, and
//     sees that it is merged or closed when it has landed.
//
// They share a [storage.PullRecord] for each pull request. It holds the pull request's
// requests, the orders that have been handled, and what was last written to the forge.
package pulls

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// A Handler handles the pull requests of every queue that has a forge.
type Handler struct {
	Storage storage.Storage
	// Requests is the gateway's part of Storage.
	Requests    storage.Gateway
	QueueConfig queueconfig.Store
	// Forges may be nil, if no queue has a forge.
	Forges    forge.Factory
	Publisher consumer.Publisher

	// Submit makes a request, unless an active one has the same changes. That one is then given
	// the options, or the error is [ErrOptions]. Submit joins the transaction in its context.
	Submit func(context.Context, entity.Submission, Options) error
	// Cancel cancels a request on behalf of a user. It reports pending if the
	// orchestrator has not yet said whether the cancel was in time.
	Cancel func(ctx context.Context, id entity.RequestID, by string) (pending bool, err error)
}

// A queueHandler is a Handler for one queue and its forge.
type queueHandler struct {
	Handler
	forge *forge.Target
	cfg   queueconfig.Queue
}

// withQueue calls work, unless the queue has no forge.
func (h Handler) withQueue(ctx context.Context, queue string, work func(queueHandler) error) error {
	target, err := h.forgeOf(queue)
	if err != nil || target == nil {
		return err
	}
	cfg, err := h.QueueConfig.Get(ctx, queue)
	if err != nil {
		return err
	}
	return work(queueHandler{h, target, cfg})
}

// forgeOf returns nil for a queue that has no forge, or that is no longer configured.
func (h Handler) forgeOf(queue string) (*forge.Target, error) {
	if h.Forges == nil {
		return nil, nil //nolint:nilnil // having none is no error
	}
	target, err := h.Forges.For(forge.Config{QueueName: queue})
	if errors.Is(err, entity.ErrNotFound) {
		err = nil
	}
	return target, err
}
