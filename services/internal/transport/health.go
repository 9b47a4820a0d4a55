package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

const (
	probeTimeout  = 2 * time.Second
	probeInterval = time.Second
)

var (
	errStarting = errors.New("the server is starting")
	errStopping = errors.New("the server is stopping")
)

// whyClosed returns the reason that RPCs are refused just now, or nil.
func (s *Server) whyClosed() error {
	switch {
	case s.stopping.Err() != nil:
		return errStopping
	case !s.open.Load():
		return errStarting
	}
	return nil
}

// whyNotReady returns the reason that the process cannot work, or nil. It probes on
// every call, so that the answer is never stale.
func (s *Server) whyNotReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := s.cfg.Probe(ctx); err != nil {
		return err
	}
	return s.whyClosed()
}

func (*Server) serveAlive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	if err := s.whyNotReady(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// grpcHealth gives the answer of /readyz over gRPC. It probes only while someone asks.
type grpcHealth struct {
	*health.Server
	port *Server
}

func (h grpcHealth) probe(ctx context.Context) {
	status := healthpb.HealthCheckResponse_SERVING
	if h.port.whyNotReady(ctx) != nil {
		status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return // the caller left, which says nothing of the server
	}
	h.SetServingStatus("", status)
	for service := range h.port.grpc.GetServiceInfo() {
		h.SetServingStatus(service, status)
	}
}

func (h grpcHealth) Check(ctx context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	h.probe(ctx)
	return h.Server.Check(ctx, request)
}

func (h grpcHealth) List(ctx context.Context, request *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	h.probe(ctx)
	return h.Server.List(ctx, request)
}

func (h grpcHealth) Watch(request *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	h.probe(ctx)
	go func() {
		for lifecycle.Sleep(ctx, probeInterval) == nil {
			h.probe(ctx)
		}
	}()
	return h.Server.Watch(request, stream)
}
