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
	"github.com/submitqueue/submitqueue/submitqueue/access"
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
// itself. The client gets the code that tells it to reconnect. A stream also ends when its
// caller's token, session or roles do.
func (s *Server) interceptStream(impl any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.guard(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		var cancel context.CancelFunc
		if auth.RuleFor(info.FullMethod).Public {
			ctx, cancel = context.WithCancel(ctx)
		} else {
			ctx, cancel = s.cfg.Auth.While(ctx, header(ctx, "authorization"), auth.IdentityOf(ctx))
		}
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		err := handler(impl, streamWithContext{stream, ctx})
		if s.stopping.Err() != nil {
			return status.Error(codes.Unavailable, errStopping.Error())
		}
		if cause := context.Cause(ctx); err != nil && status.Code(cause) != codes.OK && status.Code(cause) != codes.Unknown {
			return cause
		}
		return err
	})
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamWithContext) Context() context.Context { return s.ctx }

// guard runs the handler of any RPC. It checks who is calling, and that the server is
// accepting calls, turns a panic into an error, and counts the call.
func (s *Server) guard(ctx context.Context, method string, handler func(context.Context) error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			s.cfg.Logger.Errorw("an RPC panicked", "method", method, "panic", r, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "the server failed; its log says how")
		}
		metrics.Calls.In(s.cfg.Scope, method, status.Code(err).String()).Inc(1)
	}()
	rule, authorization := auth.RuleFor(method), header(ctx, "authorization")
	// The gateway asks each node for its status with the key that the node registered, so
	// that health works whatever tokens each node has. A reload is passed on in the same way.
	betweenNodes := method == pb.Node_Status_FullMethodName || method == pb.Config_ReloadNode_FullMethodName
	if betweenNodes && subtle.ConstantTimeCompare([]byte(authorization), []byte("Bearer "+s.nodeKey)) == 1 {
		rule.Public = true
	}
	who, err := s.admit(ctx, authorization, rule)
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare([]byte(header(ctx, consoleHeader)), []byte(s.consoleKey)) == 1 {
		who.Via = access.Console
	}
	// The RPCs about health are answered even while the server starts or stops.
	if !rule.Public && method != pb.Node_Status_FullMethodName && method != pb.Gateway_Health_FullMethodName {
		if !s.inProgress.TryRLock() {
			return status.Error(codes.Unavailable, errStopping.Error())
		}
		defer s.inProgress.RUnlock()
		if err := s.whyClosed(); err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
	}
	return handler(auth.WithIdentity(ctx, who, rule))
}

// admit returns who is calling, if the rule admits them. Under a public rule that is nobody, with no role.
func (s *Server) admit(ctx context.Context, authorization string, rule auth.Rule) (auth.Identity, error) {
	if rule.Public {
		return auth.Identity{}, nil
	}
	who, err := s.cfg.Auth.Identify(ctx, authorization)
	if err != nil {
		return who, err
	}
	return who, rule.Admit(who.Caller)
}

func header(ctx context.Context, name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
}
