package submitqueue

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// ErrStopped is the result of using an [App] that has been stopped.
var ErrStopped = errors.New("the app has been stopped; create another")

// stopGrace is how long the services still have to stop, once the caller of Stop has
// given up on them.
const stopGrace = 15 * time.Second

// An App is a merge queue: the gateway, the orchestrator and runway. It is a
// [lifecycle.Component] that runs once. Two Apps share no state, except what
// their builders were both given.
type App struct {
	services     lifecycle.Component
	gateway      gateway.Controllers
	orchestrator orchestrator.Controllers
	runway       runway.Controllers
	listener     net.Listener

	set   *wiring.Set
	repos *repositories
	// reloading is held by the one Reload that may run.
	reloading sync.Mutex

	// mu keeps calls of Start, Wait and ServeGRPC from beginning once running has ended.
	mu          sync.Mutex
	running     context.Context
	stopRunning context.CancelFunc
	calls       sync.WaitGroup
	// ended is closed once the stopping is over, and stopErr is its result.
	ended   chan struct{}
	stopErr error
}

// Start migrates the storage and the message queue, if they have a method
// Migrate(context.Context) error as ours do, and starts every stage. ctx bounds
// only this call. A Start that failed may be tried again.
func (a *App) Start(ctx context.Context) error {
	err := a.whileRunning(ctx, a.services.Start)
	if err != nil && a.running.Err() != nil {
		return ErrStopped
	}
	return err
}

// Stop ends Start, ServeGRPC and Wait, stops the stages, and closes the listener and
// the git caches. Work in progress is taken up by the next App on the same storage.
// The storage and the message queue stay open.
//
// If ctx ends first the stopping goes on, and another Stop waits for it. Stop is
// safe before Start.
func (a *App) Stop(ctx context.Context) error {
	a.mu.Lock()
	if a.running.Err() == nil {
		a.stopRunning()
		go a.shutDown(ctx)
	}
	a.mu.Unlock()
	select {
	case <-a.ended:
	case <-ctx.Done():
	}
	select {
	case <-a.ended:
		return a.stopErr
	default:
		return fmt.Errorf("gave up waiting for the app to stop: %w", ctx.Err())
	}
}

// shutDown goes on after Stop has returned, so that no stage loses its git cache while it runs.
func (a *App) shutDown(caller context.Context) {
	defer close(a.ended)
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	defer cancel()
	defer context.AfterFunc(caller, func() { time.AfterFunc(stopGrace, cancel) })()
	a.calls.Wait()
	if a.listener != nil {
		_ = a.listener.Close() // ServeGRPC has closed it already, if it was called
	}
	a.stopErr = errors.Join(a.services.Stop(ctx), a.repos.close())
}

// whileRunning calls f with a context that Stop ends, and has Stop wait for it.
func (a *App) whileRunning(ctx context.Context, f func(context.Context) error) error {
	a.mu.Lock()
	if a.running.Err() != nil {
		a.mu.Unlock()
		return ErrStopped
	}
	a.calls.Add(1)
	a.mu.Unlock()
	defer a.calls.Done()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.running, func() { cancel(ErrStopped) })()
	return f(ctx)
}

// Gateway returns the calls that users make, such as Land and Cancel, to be made
// with no network between, from Start until Stop. Say who is calling with
// [gateway.WithCaller].
func (a *App) Gateway() pb.GatewayServer { return a.gateway.Gateway }

// Webhook returns the handler of the forges' deliveries, which spare a queue the
// wait for its next poll. It checks their signatures.
func (a *App) Webhook() http.Handler { return a.gateway.Webhook }

// Wait returns a request once it has ended, whether or not it landed.
func (a *App) Wait(ctx context.Context, id string) (*pb.Request, error) {
	if id == "" {
		return nil, errors.New("there is no request id to wait for")
	}
	var end lastEvent
	err := a.whileRunning(ctx, func(ctx context.Context) error {
		end.ctx = ctx
		err := a.Gateway().Watch(&pb.WatchRequest{Id: id}, &end)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return end.request, nil
}

// lastEvent is a stream that keeps the last request that Watch sends. It has only the methods that Watch calls.
type lastEvent struct {
	grpc.ServerStream
	ctx     context.Context
	request *pb.Request
}

func (s *lastEvent) Context() context.Context     { return s.ctx }
func (s *lastEvent) SendHeader(metadata.MD) error { return nil }

func (s *lastEvent) Send(e *pb.Event) error {
	s.request = e.Request
	return nil
}
