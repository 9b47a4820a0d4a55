package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/access"
)

// A Page is a route that is not an RPC.
type Page struct {
	Pattern string
	Rule    auth.Rule
	serve   func(*Server, http.ResponseWriter, *http.Request)
}

// webhookRoute is open to anyone and under any host name, since its handler goes by the
// signature of what it is sent. Each forge recognizes its own, so {forge} is not looked at.
const webhookRoute = "POST /webhooks/{forge}"

// Pages lists every such route.
func Pages() []Page {
	return []Page{
		{"GET /healthz", auth.Rule{Public: true}, (*Server).serveAlive},
		{"GET /readyz", auth.Rule{Public: true}, (*Server).serveReady},
		{"GET /metrics", auth.Rule{Role: access.Read, ByQueue: true}, (*Server).serveMetrics},
		{webhookRoute, auth.Rule{Public: true}, (*Server).serveWebhook},
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) { s.cfg.Metrics.ServeHTTP(w, r) }

// MountWebhook has handler take the forges' deliveries.
func (s *Server) MountWebhook(handler http.Handler) { s.webhook = handler }

func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	if s.webhook == nil {
		s.refuse(w, r, status.Error(codes.NotFound, "webhooks go to the gateway, which this process does not run"))
		return
	}
	s.webhook.ServeHTTP(w, r)
}

// MountConsole has handler take every path that is neither the API's nor a [Page].
// It must check its own callers.
func (s *Server) MountConsole(handler http.Handler) { s.console = handler }

func (s *Server) serveConsole(w http.ResponseWriter, r *http.Request) {
	if s.console == nil {
		s.serveJSON(w, r)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	// A read may be a stream that never ends by itself. An action gets time to finish.
	if r.Method == http.MethodGet {
		defer context.AfterFunc(s.stopping, cancel)()
	}
	s.console.ServeHTTP(w, r.WithContext(ctx))
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", s.serveConsole)
	mux.HandleFunc("/v1/", s.serveJSON)
	for _, page := range Pages() {
		mux.HandleFunc(page.Pattern, func(w http.ResponseWriter, r *http.Request) {
			who, err := s.admit(r.Context(), r.Header.Get("Authorization"), page.Rule)
			if err != nil {
				s.refuse(w, r, err)
				return
			}
			page.serve(s, w, r.WithContext(auth.WithIdentity(r.Context(), who, page.Rule)))
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, route := mux.Handler(r)
		switch err := s.checkSite(r); {
		case err != nil && route != webhookRoute:
			s.refuse(w, r, err)
		case r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			s.grpc.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// checkSite refuses requests that another site's page makes through its visitor's
// browser. Such a request has that site's Origin or, after DNS rebinding, that site's
// Host. The Host matters only if everybody is admitted, since the page has no token or cookie to send.
func (s *Server) checkSite(r *http.Request) error {
	if origin := r.Header.Get("Origin"); origin != "" {
		if u, err := url.Parse(origin); err != nil || !strings.EqualFold(u.Host, r.Host) {
			return status.Error(codes.PermissionDenied, "requests from other origins are refused")
		}
	}
	if !s.cfg.Auth.AdmitsEverybody() {
		return nil
	}
	host := hostname(r.Host)
	if host == "localhost" || host == hostname(s.cfg.Address) || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return status.Error(codes.PermissionDenied, "without tokens this server answers only as localhost or a loopback address")
}

func hostname(hostPort string) string { return strings.ToLower((&url.URL{Host: hostPort}).Hostname()) }

func newJSONMux() *runtime.ServeMux {
	return runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.JSONPb{
			MarshalOptions: protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true},
		}),
		// Otherwise a POST with curl's default content type could be served as a GET.
		runtime.WithDisablePathLengthFallback(),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithErrorHandler(writeError),
		runtime.WithRoutingErrorHandler(noRoute),
	)
}

func (s *Server) serveJSON(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		s.refuse(w, r, &runtime.HTTPStatusError{
			HTTPStatus: http.StatusRequestEntityTooLarge,
			Err:        status.Error(codes.ResourceExhausted, "the request is over the limit of 1 MiB"),
		})
		return
	} else if err != nil {
		s.refuse(w, r, status.Error(codes.InvalidArgument, "the request's body was cut short"))
		return
	}
	// Windows tools start a file with a byte order mark.
	r.Body = io.NopCloser(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	s.json.ServeHTTP(w, r)
}

// refuse answers with an error in the same form as an RPC's.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	_, marshaler := runtime.MarshalerForRequest(s.json, r)
	writeError(r.Context(), s.json, marshaler, w, r, err)
}

func noRoute(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
	writeError(ctx, mux, m, w, r, &runtime.HTTPStatusError{
		HTTPStatus: code,
		Err:        status.Errorf(codes.NotFound, "there is no route %s %.200q here", r.Method, r.URL.Path),
	})
}

func writeError(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	runtime.DefaultHTTPErrorHandler(ctx, mux, m, bearerChallenge{w}, r, err)
}

// bearerChallenge sets WWW-Authenticate to "Bearer" on a 401. Left alone, grpc-gateway
// would put the error's message in that header.
type bearerChallenge struct{ http.ResponseWriter }

func (c bearerChallenge) WriteHeader(code int) {
	if code == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", "Bearer")
	}
	c.ResponseWriter.WriteHeader(code)
}
