package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	probeTimeout  = 2 * time.Second
	probeInterval = time.Second
)

var (
	errStarting = errors.New("the server is starting")
	errStopping = errors.New("the server is stopping")
)

// closed says why RPCs are turned away, if they are.
func (s *Server) closed() error {
	switch {
	case s.stopping.Err() != nil:
		return errStopping
	case !s.open.Load():
		return errStarting
	}
	return nil
}

// unready asks afresh each time, so that no answer is stale.
func (s *Server) unready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := s.cfg.Probe(ctx); err != nil {
		return err
	}
	return s.closed()
}

func (*Server) serveAlive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	if err := s.unready(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// health gives the answer of /readyz over gRPC.
type health struct {
	healthpb.UnimplementedHealthServer
	server *Server
}

func (h health) status(ctx context.Context, service string) healthpb.HealthCheckResponse_ServingStatus {
	if _, here := h.server.grpc.GetServiceInfo()[service]; !here && service != "" {
		return healthpb.HealthCheckResponse_SERVICE_UNKNOWN
	}
	if h.server.unready(ctx) != nil {
		return healthpb.HealthCheckResponse_NOT_SERVING
	}
	return healthpb.HealthCheckResponse_SERVING
}

func (h health) Check(ctx context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	now := h.status(ctx, request.GetService())
	if now == healthpb.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, status.Error(codes.NotFound, "that service does not run here")
	}
	return &healthpb.HealthCheckResponse{Status: now}, nil
}

func (h health) List(ctx context.Context, _ *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	now := &healthpb.HealthCheckResponse{Status: h.status(ctx, "")}
	statuses := map[string]*healthpb.HealthCheckResponse{"": now}
	for service := range h.server.grpc.GetServiceInfo() {
		statuses[service] = now
	}
	return &healthpb.HealthListResponse{Statuses: statuses}, nil
}

func (h health) Watch(request *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	ctx := stream.Context()
	for last := healthpb.HealthCheckResponse_UNKNOWN; ; {
		if now := h.status(ctx, request.GetService()); now != last {
			if err := stream.Send(&healthpb.HealthCheckResponse{Status: now}); err != nil {
				return err
			}
			last = now
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-time.After(probeInterval):
		}
	}
}
