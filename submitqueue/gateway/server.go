package gateway

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/health"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
)

// server answers the gateway's RPCs.
type server struct {
	Deps
	stage.Pinger
	// visible has the queues that a call's caller may see. An RPC names no others.
	visible      queueconfig.Store
	requests     storage.Gateway
	orchestrator storage.OrchestratorReader
	publisher    consumer.Publisher
	monitor      *health.Monitor
}

// verdictWait is how long a call waits for the orchestrator to act on it, before
// it answers that the result is pending.
const verdictWait = 3 * time.Second

// WithCaller says who is making a call, as the host has established it. The name
// replaces any that the caller gives for itself. To limit what the caller may do, use
// [access.WithCaller] instead.
func WithCaller(ctx context.Context, name string) context.Context {
	return access.WithCaller(ctx, access.Trusted(name, access.API), access.None)
}

// actor returns who is calling, which may be unknown.
func actor(ctx context.Context, claimed string) (string, error) {
	if name := access.CallerOf(ctx).Name; name != "" {
		return name, nil
	}
	return claimed, entity.CheckLength("the actor's name", claimed)
}

// checkText refuses free text that is past its limit, or that git cannot hold.
func checkText(what, text string) error {
	if len(text) > entity.MaxMessageBytes {
		return entity.Errorf(entity.ErrInvalid, "%s is %d bytes long; the limit is %d", what, len(text), entity.MaxMessageBytes)
	}
	if strings.ContainsRune(text, 0) {
		return entity.Errorf(entity.ErrInvalid, "%s holds a NUL byte", what)
	}
	return nil
}

// queue returns the named queue, or the only one that the caller sees. It refuses a caller
// who lacks the call's role there.
func (s *server) queue(ctx context.Context, name string) (queueconfig.Queue, error) {
	if err := entity.CheckLength("the queue name", name); err != nil {
		return queueconfig.Queue{}, err
	}
	if name != "" {
		return s.visible.Get(ctx, name)
	}
	queues, err := s.visible.List(ctx)
	if err != nil {
		return queueconfig.Queue{}, err
	}
	if len(queues) != 1 {
		return queueconfig.Queue{}, entity.Errorf(entity.ErrInvalid, "say which queue; the queues are: %s", queueconfig.Names(queues))
	}
	return queues[0], access.Check(ctx, queues[0].Name)
}

// request returns the request with that id. Its queue need not still be configured. It
// refuses a caller who lacks the call's role there.
func (s *server) request(ctx context.Context, text string) (entity.Request, error) {
	id, err := entity.ParseRequestID(text)
	if err != nil {
		return entity.Request{}, err
	}
	if id.Queue == "" {
		queue, err := s.queue(ctx, "")
		if err != nil {
			return entity.Request{}, err
		}
		id.Queue = queue.Name
	}
	if err := cmp.Or(entity.CheckLength("the queue name", id.Queue), access.Check(ctx, id.Queue)); err != nil {
		return entity.Request{}, err
	}
	return s.requests.Request(ctx, id)
}
