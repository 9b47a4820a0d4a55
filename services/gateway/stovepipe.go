package gateway

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// answerForStovepipe serves stovepipe's RPCs from the shared database if stovepipe
// runs elsewhere, so that clients need one address.
func answerForStovepipe(running host.Running, queues *wiring.Set, shared wiring.Shared, port *transport.Server) error {
	if running.Stovepipe {
		return nil
	}
	rpcs := stovepipe.NewControllers(stovepipe.Deps{Storage: shared.Storage, Queues: shared.Messages, QueueConfig: queues.Settings()})
	return port.Mount(&pb.Stovepipe_ServiceDesc, servedByGateway{rpcs.Stovepipe}, pb.RegisterStovepipeHandler)
}

// servedByGateway answers Ping as the gateway, so that nobody takes it for a running stovepipe.
type servedByGateway struct{ pb.StovepipeServer }

func (servedByGateway) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Service: topickey.Gateway}, nil
}
