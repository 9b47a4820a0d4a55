package services_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const tokens = `tokens:
  - {name: reader, role: read, token: token-that-may-read}
  - {name: submitter, role: submit, token: token-that-may-submit}
  - {name: lander, role: land, token: token-that-may-land}
  - {name: boss, role: admin, token: token-that-may-admin}
`

// The callers, from least to most entitled.
const (
	anyone = iota
	impostor
	reader
	submitter
	lander
	admin
	// signer has a webhook's secret, for which no token will do.
	signer
)

var authorizations = []string{
	anyone: "", impostor: "Bearer token-that-may-nothing",
	reader: "Bearer token-that-may-read", submitter: "Bearer token-that-may-submit",
	lander: "Bearer token-that-may-land", admin: "bearer token-that-may-admin",
}

// leastCaller has every RPC, which speaks for its JSON routes too, and every page.
var leastCaller = map[string]int{
	"GET /healthz": anyone,
	"GET /readyz":  anyone,
	"GET /metrics": reader,

	"POST /webhooks/{forge}": signer,

	"grpc.health.v1.Health.Check": anyone,
	"grpc.health.v1.Health.List":  anyone,
	"grpc.health.v1.Health.Watch": anyone,

	"grpc.reflection.v1.ServerReflection.ServerReflectionInfo":      reader,
	"grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo": reader,

	"submitqueue.v1.Orchestrator.Ping":        reader,
	"submitqueue.v1.Runway.Ping":              reader,
	"submitqueue.v1.Gateway.Ping":             reader,
	"submitqueue.v1.Gateway.Get":              reader,
	"submitqueue.v1.Gateway.Find":             reader,
	"submitqueue.v1.Gateway.List":             reader,
	"submitqueue.v1.Gateway.History":          reader,
	"submitqueue.v1.Gateway.Watch":            reader,
	"submitqueue.v1.Gateway.Logs":             reader,
	"submitqueue.v1.Gateway.Explain":          reader,
	"submitqueue.v1.Gateway.ListBuilds":       reader,
	"submitqueue.v1.Gateway.Audit":            reader,
	"submitqueue.v1.Gateway.ListQueues":       reader,
	"submitqueue.v1.Gateway.Stats":            reader,
	"submitqueue.v1.Gateway.Trace":            reader,
	"submitqueue.v1.Gateway.ListFlakes":       reader,
	"submitqueue.v1.Gateway.ListQuarantine":   reader,
	"submitqueue.v1.Gateway.ListGates":        reader,
	"submitqueue.v1.Gateway.ListDeadLetters":  reader,
	"submitqueue.v1.Gateway.Health":           reader,
	"submitqueue.v1.Node.Status":              reader,
	"submitqueue.v1.Gateway.ListActions":      reader,
	"submitqueue.v1.People.StartLogin":        anyone,
	"submitqueue.v1.People.WhoAmI":            reader,
	"submitqueue.v1.People.Logout":            reader,
	"submitqueue.v1.People.ListSessions":      reader,
	"submitqueue.v1.People.RevokeSessions":    reader,
	"submitqueue.v1.Gateway.Land":             submitter,
	"submitqueue.v1.Gateway.Preview":          submitter,
	"submitqueue.v1.Gateway.Try":              submitter,
	"submitqueue.v1.Gateway.Cancel":           submitter,
	"submitqueue.v1.Gateway.Retry":            submitter,
	"submitqueue.v1.Gateway.Revert":           lander,
	"submitqueue.v1.Stovepipe.Ingest":         lander,
	"submitqueue.v1.Stovepipe.Ping":           reader,
	"submitqueue.v1.Stovepipe.Green":          reader,
	"submitqueue.v1.Stovepipe.Trunk":          reader,
	"submitqueue.v1.Stovepipe.TrunkLogs":      reader,
	"submitqueue.v1.Config.Reload":            admin,
	"submitqueue.v1.Config.ReloadNode":        admin,
	"submitqueue.v1.Gateway.Pause":            admin,
	"submitqueue.v1.Gateway.Resume":           admin,
	"submitqueue.v1.Gateway.Freeze":           admin,
	"submitqueue.v1.Gateway.Unfreeze":         admin,
	"submitqueue.v1.Gateway.CloseGate":        admin,
	"submitqueue.v1.Gateway.OpenGate":         admin,
	"submitqueue.v1.Gateway.ReplayDeadLetter": admin,
	"submitqueue.v1.Gateway.AddQuarantine":    admin,
	"submitqueue.v1.Gateway.RemoveQuarantine": admin,
}

func as(ctx context.Context, caller int) context.Context {
	if caller == anyone {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", authorizations[caller])
}

func TestEveryRPCAndRouteChecksItsCaller(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("held", gittest.Files{"hold": "1"})
	n := start(t, newConfig(t, remote, tokens))
	// An active request gives the queue's event stream something to open with.
	_, err := n.Land(as(t.Context(), lander), &pb.LandRequest{Changes: []string{"held"}})
	require.NoError(t, err)

	rpcs, routes := servedRPCs(t, n.conn), servedRoutes(t)
	served := slices.Concat(rpcs, slices.Collect(maps.Keys(routes)))
	slices.Sort(served)
	require.Equal(t, slices.Sorted(maps.Keys(leastCaller)), slices.Compact(served), "every RPC and page needs a row in the table")

	for name, least := range leastCaller {
		for caller := range authorizations {
			want := "admitted"
			if caller < least {
				want = map[bool]string{true: "unknown", false: "forbidden"}[caller <= impostor || least == signer]
			}
			if slices.Contains(rpcs, name) {
				assert.Equal(t, want, tryRPC(t, n.conn, name, caller), "%s with %q", name, authorizations[caller])
			}
			for _, route := range routes[name] {
				assert.Equal(t, want, tryRoute(t, n.Addr(), route, caller), "%s with %q", route, authorizations[caller])
			}
		}
	}
}

// servedRPCs asks the server which services it has.
func servedRPCs(t *testing.T, conn *grpc.ClientConn) (names []string) {
	ctx, cancel := context.WithCancel(as(t.Context(), reader))
	defer cancel()
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	answer, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range answer.GetListServicesResponse().GetService() {
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name))
		require.NoError(t, err)
		methods := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			names = append(names, string(methods.Get(i).FullName()))
		}
	}
	return names
}

// servedRoutes maps the name of each RPC and page to requests that reach it.
func servedRoutes(t *testing.T) map[string][]string {
	type rule struct {
		Selector string
		Body     string
		More     []rule            `yaml:"additional_bindings"`
		Paths    map[string]string `yaml:",inline"`
	}
	var file struct{ HTTP struct{ Rules []rule } }
	text, err := os.ReadFile("../api/routes.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &file))

	routes := map[string][]string{}
	nested, plain := regexp.MustCompile(`\{\w+=[^}]*\}`), regexp.MustCompile(`\{\w+\}`)
	for _, rpc := range file.HTTP.Rules {
		for _, binding := range append(rpc.More, rpc) {
			for method, path := range binding.Paths {
				path = plain.ReplaceAllString(nested.ReplaceAllString(path, "main/99"), "99")
				routes[rpc.Selector] = append(routes[rpc.Selector], strings.ToUpper(method)+" "+path)
			}
		}
	}
	for _, page := range transport.Pages() {
		routes[page.Pattern] = []string{page.Pattern}
	}
	return routes
}

// tryRPC sends an empty message, which is valid as any type and for any kind of call.
func tryRPC(t *testing.T, conn *grpc.ClientConn, name string, caller int) string {
	ctx, cancel := context.WithTimeout(as(t.Context(), caller), patience)
	defer cancel()
	dot := strings.LastIndex(name, ".")
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, fmt.Sprintf("/%s/%s", name[:dot], name[dot+1:]))
	require.NoError(t, err)
	require.NoError(t, stream.SendMsg(&emptypb.Empty{}))
	if err = stream.RecvMsg(&emptypb.Empty{}); errors.Is(err, io.EOF) {
		err = nil // the stream had nothing to send
	}
	switch status.Code(err) {
	case codes.Unauthenticated:
		return "unknown"
	case codes.PermissionDenied:
		return "forbidden"
	case codes.OK, codes.InvalidArgument, codes.NotFound:
		return "admitted"
	default:
		return err.Error()
	}
}

func tryRoute(t *testing.T, address, route string, caller int) string {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", authorizations[caller])
	request.Close = true
	response, err := (&http.Client{Timeout: patience}).Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return "unknown"
	case http.StatusForbidden:
		return "forbidden"
	case http.StatusOK, http.StatusBadRequest, http.StatusNotFound:
		return "admitted"
	default:
		return response.Status
	}
}

func TestTheTokensNameReplacesTheActor(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("held", gittest.Files{"hold": "1"})
	n := start(t, newConfig(t, remote, tokens))

	_, answer := fetch(t, n.Addr(), "POST /v1/requests", `{"changes": ["held"], "actor": "boss"}`,
		"Authorization: "+authorizations[lander], "Host: queue.example.com")
	assert.Regexp(t, `"submitter": ?"lander"`, answer)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t, gittest.NewRemote(t), "")
	var trust *tls.Config
	cfg.TLS, trust = selfSigned(t)
	n := start(t, cfg)

	secure := dial(t, n.Addr(), grpc.WithTransportCredentials(credentials.NewTLS(trust)))
	_, err := pb.NewGatewayClient(secure).Ping(t.Context(), &pb.PingRequest{})
	require.NoError(t, err)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	response, err := client.Get("https://" + n.Addr() + "/v1/ping")
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)

	_, err = n.Ping(t.Context(), &pb.PingRequest{})
	assert.Equal(t, codes.Unavailable, status.Code(err), "plain text is not served")
}

func selfSigned(t *testing.T) (*config.TLS, *tls.Config) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)

	both := slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	path, roots := filepath.Join(t.TempDir(), "server.pem"), x509.NewCertPool()
	require.NoError(t, os.WriteFile(path, both, 0o600))
	require.True(t, roots.AppendCertsFromPEM(both))
	return &config.TLS{Cert: path, Key: path}, &tls.Config{RootCAs: roots}
}
