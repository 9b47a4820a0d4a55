package transport

import (
	"context"
	"crypto/subtle"
	"runtime/debug"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

func (s *Server) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	start := time.Now()
	err = s.guard(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		response, err = handler(ctx, request)
		return err
	})
	metrics.CallTime.In(s.cfg.Scope, info.FullMethod).Record(time.Since(start))
	return response, err
}

// interceptStream ends each stream when the server stops, since it may never end by
// itself. The client gets the code that tells it to reconnect.
func (s *Server) interceptStream(impl any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.guard(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		err := handler(impl, streamWithContext{stream, ctx})
		if s.stopping.Err() != nil {
			return status.Error(codes.Unavailable, errStopping.Error())
		}
		return err
	})
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }

// guard runs the handler of any RPC. It checks the caller's token and that the server is
// accepting calls, turns a panic into an error, and counts the call.
func (s *Server) guard(ctx context.Context, method string, handler func(context.Context) error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			s.cfg.Logger.Errorw("an RPC panicked", "method", method, "panic", r, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "the server failed; its log says how")
		}
		metrics.Calls.In(s.cfg.Scope, method, status.Code(err).String()).Inc(1)
	}()
	need, authorization := auth.RoleFor(method), strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ",")
	// The gateway asks each node for its status with the key that the node registered, so
	// that health works whatever tokens each node has.
	if method == pb.Node_Status_FullMethodName && subtle.ConstantTimeCompare([]byte(authorization), []byte("Bearer "+s.nodeKey)) == 1 {
		need = auth.Anyone
	}
	caller, err := s.tokens.Admit(authorization, need)
	if err != nil {
		return err
	}
	// The RPCs about health are answered even while the server starts or stops.
	if need != auth.Anyone && method != pb.Node_Status_FullMethodName && method != pb.Gateway_Health_FullMethodName {
		if !s.inProgress.TryRLock() {
			return status.Error(codes.Unavailable, errStopping.Error())
		}
		defer s.inProgress.RUnlock()
		if err := s.whyClosed(); err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
	}
	if caller != "" {
		ctx = s.cfg.WithCaller(ctx, caller)
	}
	return handler(ctx)
}
