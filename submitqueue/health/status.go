package health

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/nodes"
)

// probeTimeout leaves a node whose database hangs the time to say so.
const probeTimeout = askTimeout - time.Second

// Self answers the Status RPC for this process.
type Self struct {
	Node *nodes.Node
	// Probe says why the process cannot work just now.
	Probe func(context.Context) error
}

// Status implements [pb.NodeServer].
func (s Self) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := s.Probe(ctx)
	answer := statusOf(s.Node.Report())
	if err != nil {
		answer.NotReady = oneLine(err.Error())
	}
	return answer, nil
}

func statusOf(r nodes.Report) *pb.StatusResponse {
	answer := &pb.StatusResponse{Id: r.ID, Version: r.Version, Phase: string(r.Phase), StartedAt: timestamppb.New(r.StartedAt), Config: r.Config}
	for _, service := range r.Services {
		answer.Services = append(answer.Services, service.Name)
		for _, topic := range service.Topics {
			answer.Loads = append(answer.Loads, loadOf(topic))
		}
	}
	return answer
}

func loadOf(t nodes.Topic) *pb.Load {
	l := t.Load
	load := &pb.Load{
		Topic: t.Name, Leases: new(int32(l.Leases)), InFlight: new(int32(l.InFlight)), Capacity: new(int32(l.Capacity)),
		LeaseUsed: new(l.LeaseUsed), LongestRunningSeconds: new(l.LongestRunning.Seconds()), MeanSeconds: new(0.0), Deliveries: new(int32(0)),
	}
	if l.Handled >= minForMean {
		*load.MeanSeconds = l.Busy.Seconds() / float64(l.Handled)
	}
	for _, bound := range slices.Sorted(maps.Keys(l.Lateness)) {
		*load.Deliveries += int32(l.Lateness[bound])
		load.Lateness = append(load.Lateness, &pb.Bin{UpToSeconds: new(bound.Seconds()), Count: int32(l.Lateness[bound])})
	}
	return load
}

// CanCall reports whether a node has registered an address that is of use on this machine.
func CanCall(e nodes.Entry) bool {
	machine, _ := os.Hostname() // as a node does
	return e.Address != "" && (e.Machine == machine || !local(e.Address))
}

// Connect returns a connection to the address that a node registered. Its calls carry the key
// that the node registered, which admits only those that are meant for other nodes.
func Connect(e nodes.Entry) (*grpc.ClientConn, error) {
	withKey := func(ctx context.Context, method string, call, answer any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		return invoke(metadata.NewOutgoingContext(ctx, metadata.Pairs("authorization", "Bearer "+e.Key)), method, call, answer, conn, opts...)
	}
	return grpc.NewClient("passthrough:///"+e.Address, grpc.WithTransportCredentials(pinned(e.Certificate)), grpc.WithNoProxy(), grpc.WithUnaryInterceptor(withKey))
}

// dial asks a node for its status.
func dial(ctx context.Context, e nodes.Entry) (*pb.StatusResponse, error) {
	conn, err := Connect(e)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	answer, err := pb.NewNodeClient(conn).Status(ctx, &pb.StatusRequest{})
	if err != nil || answer.Id != e.ID {
		return nil, DescribeFailure(e, err)
	}
	return answer, nil
}

// DescribeFailure puts the error of a call to a node in plain words. Nil means that the answer had another node's id.
func DescribeFailure(e nodes.Entry, err error) error {
	switch status.Code(err) {
	case codes.OK, codes.Unauthenticated, codes.Unimplemented:
		return errors.New("another process answers at " + e.Address)
	case codes.DeadlineExceeded:
		return errors.New(e.Address + " timed out")
	case codes.Unavailable:
		return errors.New("cannot connect to " + e.Address)
	default:
		return errors.New(e.Address + ": " + status.Convert(err).Message())
	}
}

// pinned trusts only the certificate that a node registered. The usual check would
// fail, because the certificate names the host that users call and not this node.
func pinned(digest []byte) credentials.TransportCredentials {
	if len(digest) == 0 {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(&tls.Config{
		InsecureSkipVerify: true,
		NextProtos:         []string{nodes.PeerProtocol},
		VerifyConnection: func(state tls.ConnectionState) error {
			if presented := sha256.Sum256(state.PeerCertificates[0].Raw); !slices.Equal(presented[:], digest) {
				return errors.New("the certificate is not the one that the node registered")
			}
			return nil
		},
	})
}
