// Package transport serves gRPC, JSON, the console, health checks and metrics on one port.
//
// A JSON request becomes a gRPC call over an in-memory connection, so that one
// interceptor guards and counts both.
package transport

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
)

const (
	maxRequestBytes = 1 << 20
	pipeBytes       = 256 << 10
	headerTimeout   = 10 * time.Second
	idleTimeout     = 2 * time.Minute
	// drainTimeout is how long a stopping server waits for calls in progress.
	drainTimeout = 3 * time.Second
)

// Config is what a [Server] needs. Only TLS may be left out.
type Config struct {
	Address string
	TLS     *config.TLS
	Auth    *auth.Authenticator
	// Probe says why the process cannot work just now. Anyone may read the answer.
	Probe   func(context.Context) error
	Metrics http.Handler
	Logger  *zap.SugaredLogger
	Scope   tally.Scope
}

// A Server is one port. Call Mount for each service, then Serve, then start Calls.
type Server struct {
	cfg     Config
	nodeKey string
	// consoleKey marks the calls that the console makes.
	consoleKey   string
	certificates certificates

	listener net.Listener
	http     *http.Server
	grpc     *grpc.Server
	json     *runtime.ServeMux
	webhook  http.Handler
	console  http.Handler
	pipe     *bufconn.Listener
	self     *grpc.ClientConn

	open       atomic.Bool
	inProgress sync.RWMutex // read-locked by each call that needs the services
	stopping   context.Context
	stop       context.CancelFunc
}

// Listen opens the port, which stays open until Shutdown.
func Listen(cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, nodeKey: rand.Text(), consoleKey: rand.Text(), json: newJSONMux(), pipe: bufconn.Listen(pipeBytes)}
	address, err := net.ResolveTCPAddr("tcp", cfg.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", cfg.Address, err)
	}
	if !address.IP.IsLoopback() && cfg.Auth.AdmitsEverybody() {
		return nil, fmt.Errorf("other machines can reach %s, so the config needs tokens or login; add one of them, or listen on 127.0.0.1", cfg.Address)
	}
	if s.http, err = s.newHTTPServer(); err != nil {
		return nil, err
	}
	s.self, err = grpc.NewClient("passthrough:///self",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	if s.listener, err = net.ListenTCP("tcp", address); err != nil {
		_ = s.self.Close() // it never connected
		return nil, fmt.Errorf("cannot listen on %s (%w); choose another address with --listen", cfg.Address, errors.Unwrap(err))
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.grpc = grpc.NewServer(grpc.MaxRecvMsgSize(maxRequestBytes), grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(s.interceptUnary), grpc.StreamInterceptor(s.interceptStream))
	healthpb.RegisterHealthServer(s.grpc, grpcHealth{health.NewServer(), s})
	reflection.Register(s.grpc)
	return s, nil
}

func (s *Server) newHTTPServer() (*http.Server, error) {
	// Failed handshakes and the like are the clients' errors, so they are logged only for debugging.
	errorLog, err := zap.NewStdLogAt(s.cfg.Logger.Desugar(), zap.DebugLevel)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler: s.handler(), Protocols: new(http.Protocols), ErrorLog: errorLog,
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if s.certificates.first, err = LoadCertificate(s.cfg.TLS); err != nil {
		return nil, err
	}
	if s.Present(s.certificates.first); s.cfg.TLS != nil {
		server.TLSConfig = &tls.Config{GetCertificate: s.certificates.choose}
	}
	return server, nil
}

// Routes is a generated Register…Handler function, which adds a service's JSON routes.
type Routes func(context.Context, *runtime.ServeMux, *grpc.ClientConn) error

// Mount serves impl as gRPC and as JSON.
func (s *Server) Mount(service *grpc.ServiceDesc, impl any, routes Routes) error {
	s.grpc.RegisterService(service, impl)
	return routes(context.Background(), s.json, s.self)
}

// ConsoleConn reaches the mounted services from inside the process, through the same checks
// as any other caller. What is done through it is recorded as done in the console.
func (s *Server) ConsoleConn() grpc.ClientConnInterface { return consoleConn{s.self, s.consoleKey} }

// consoleHeader is the metadata that holds the console's key.
const consoleHeader = "sq-console"

type consoleConn struct {
	grpc.ClientConnInterface
	key string
}

func (c consoleConn) Invoke(ctx context.Context, method string, args, reply any, opts ...grpc.CallOption) error {
	return c.ClientConnInterface.Invoke(metadata.AppendToOutgoingContext(ctx, consoleHeader, c.key), method, args, reply, opts...)
}

// Addr is the host and port that the server listens on.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// URL is Addr with its scheme.
func (s *Server) URL() string {
	if s.cfg.TLS != nil {
		return "https://" + s.Addr()
	}
	return "http://" + s.Addr()
}

// Serve starts to answer. Until Calls starts, the answer to most RPCs is "unavailable".
func (s *Server) Serve() {
	go func() { _ = s.grpc.Serve(s.pipe) }() // the pipe fails only by being closed
	go func() {
		var err error
		if s.cfg.TLS != nil {
			err = s.http.ServeTLS(s.listener, "", "")
		} else {
			err = s.http.Serve(s.listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			s.cfg.Logger.Errorw("stopped accepting connections", "error", err)
		}
	}()
}

// Calls returns the component that lets calls through to the services. Stopping it
// ends the streams and gives other calls a moment to finish, but leaves the port
// open for questions about health.
func (s *Server) Calls() lifecycle.Component { return calls{s} }

type calls struct{ *Server }

func (c calls) Start(context.Context) error {
	c.open.Store(true)
	return nil
}

func (c calls) Stop(ctx context.Context) error {
	c.stop()
	drained := make(chan struct{})
	go func() {
		c.inProgress.Lock()
		defer c.inProgress.Unlock()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	case <-ctx.Done():
	}
	return nil
}

// NodeKey is a token that is good only for asking this process for its status, and to reload.
func (s *Server) NodeKey() string { return s.nodeKey }

// Shutdown ends the streams, gives other calls a moment to finish, and returns
// once no handler runs. It is safe twice, and before Serve.
func (s *Server) Shutdown(ctx context.Context) {
	s.stop()
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	// Each of these fails only if time ran out or the thing was already closed.
	_ = s.http.Shutdown(ctx)
	_ = s.http.Close()
	_ = s.listener.Close()
	_ = s.self.Close()
	s.grpc.Stop()
}
