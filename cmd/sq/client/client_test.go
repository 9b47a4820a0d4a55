package client

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
)

// gateway gives the answers that a real server cannot be made to give on cue.
type gateway struct{ pb.UnimplementedGatewayServer }

// Ping answers with the caller's credentials.
func (gateway) Ping(ctx context.Context, _ *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Service: metadata.ValueFromIncomingContext(ctx, "authorization")[0]}, nil
}

// Get fails with the code that the id is the number of.
func (gateway) Get(_ context.Context, r *pb.GetRequest) (*pb.Request, error) {
	code, _ := strconv.Atoi(r.GetId())
	return nil, status.Error(codes.Code(code), "as asked")
}

// List has three pages.
func (gateway) List(_ context.Context, r *pb.ListRequest) (*pb.ListResponse, error) {
	next := map[string]string{"": "b", "b": "c"}[r.GetPageToken()]
	return &pb.ListResponse{Requests: []*pb.Request{{Id: r.GetPageToken()}}, NextPageToken: next}, nil
}

// Watch breaks after each event. The third ends the request.
func (gateway) Watch(r *pb.WatchRequest, stream grpc.ServerStreamingServer[pb.Event]) error {
	request := &pb.Request{Status: []string{"queued", "building", "landed"}[r.GetAfter()]}
	if err := stream.Send(&pb.Event{Sequence: r.GetAfter() + 1, Request: request}); err != nil {
		return err
	}
	return status.Error(codes.Unavailable, "stopping")
}

// Logs cuts lines, and a character, across chunks.
func (gateway) Logs(_ *pb.LogsRequest, stream grpc.ServerStreamingServer[pb.LogChunk]) error {
	for _, data := range []string{"", "one\ntwo\ncaf\xc3", "\xa9\nen", "d"} {
		if err := stream.Send(&pb.LogChunk{Data: []byte(data)}); err != nil {
			return err
		}
	}
	return nil
}

// serve starts a gateway behind TLS and returns the way to it.
func serve(t *testing.T) Config {
	rpc := grpc.NewServer()
	pb.RegisterGatewayServer(rpc, gateway{})
	server := httptest.NewUnstartedServer(rpc)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	root := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return Config{Server: server.URL, Token: "secret\n", CACert: root}
}

func connect(t *testing.T, config Config) *Client {
	c, err := New(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func TestServerAddresses(t *testing.T) {
	for server, want := range map[string]string{
		"sq.test:1": "sq.test:1", "sq.test": "sq.test:7070", ":2": "127.0.0.1:2", "[::1]:3": "[::1]:3",
		"http://sq.test/": "sq.test:80", "https://sq.test": "sq.test:443",
		"ftp://sq.test": "", "http://sq.test/path": "", "http://": "", "sq.test:port": "", "https://me:pw@sq.test": "",
	} {
		address, _, err := parseServer(server)
		assert.Equal(t, want, address, server)
		assert.Equal(t, want == "", err != nil, server)
	}
}

func TestTLSAndToken(t *testing.T) {
	config := serve(t)
	answer, err := connect(t, config).Ping(t.Context(), &pb.PingRequest{})
	require.NoError(t, err)
	assert.Equal(t, "Bearer secret", answer.GetService())

	for advice, wrong := range map[string]Config{
		"SQ_CA_CERT":   {Server: config.Server},
		"put https://": {Server: config.Server[len("https://"):]},
	} {
		c := connect(t, wrong)
		_, err = c.Ping(t.Context(), &pb.PingRequest{})
		assert.ErrorContains(t, c.Translate(err), advice)
		assert.Equal(t, exit.Unreachable, exit.Code(c.Translate(err)))
	}
}

func TestExitCodes(t *testing.T) {
	c := connect(t, serve(t))
	for code, want := range map[codes.Code]int{
		codes.InvalidArgument: 2, codes.NotFound: 2, codes.AlreadyExists: 2, codes.FailedPrecondition: 2,
		codes.ResourceExhausted: 2, codes.Unauthenticated: 2, codes.PermissionDenied: 2,
		codes.Unavailable: 3, codes.Internal: 1, codes.Unknown: 1,
	} {
		_, err := c.Get(t.Context(), &pb.GetRequest{Id: strconv.Itoa(int(code))})
		assert.Equal(t, want, exit.Code(c.Translate(err)), code)
		assert.Regexp(t, "^as asked", c.Translate(err).Error())
	}
}

func TestRequestsFollowsEveryPage(t *testing.T) {
	requests, err := connect(t, serve(t)).Requests(t.Context(), "", true, "")
	require.NoError(t, err)
	require.Len(t, requests, 3)
	assert.Equal(t, "c", requests[2].GetId())
}

func TestTailJoinsChunks(t *testing.T) {
	_, lines, err := connect(t, serve(t)).Tail(t.Context(), "main/1", 3)
	require.NoError(t, err)
	assert.Equal(t, []string{"two\n", "café\n", "end"}, lines)
}

func TestFollowResumesAfterTheLastEvent(t *testing.T) {
	var seen []string
	for r, err := range connect(t, serve(t)).Follow(t.Context(), "", "main/1", func(bool) {}) {
		require.NoError(t, err)
		seen = append(seen, r.GetStatus())
	}
	assert.Equal(t, []string{"queued", "building", "landed"}, seen)
}

type absent struct{ pb.GatewayClient }

func (absent) Watch(context.Context, *pb.WatchRequest, ...grpc.CallOption) (grpc.ServerStreamingClient[pb.Event], error) {
	return nil, status.Error(codes.Unavailable, "away")
}

func TestFollowGivesUpAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var last error
		for _, err := range (&Client{GatewayClient: absent{}}).Follow(t.Context(), "", "main/1", func(bool) {}) {
			last = err
		}
		assert.Equal(t, codes.Unavailable, status.Code(last))
		assert.InDelta(t, 60, time.Since(start).Seconds(), 1)
	})
}
