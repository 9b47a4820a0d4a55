package gateway

import (
	"context"

	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// neighbours are the other services of the process.
type neighbours struct {
	fx.In

	Stovepipe stovepipe.Deps `optional:"true"`
}

// answerForStovepipe serves stovepipe's RPCs from the shared database if stovepipe
// runs elsewhere, so that clients need one address.
func answerForStovepipe(h host.Host, n neighbours) error {
	if n.Stovepipe.Storage != nil {
		return nil
	}
	rpcs := stovepipe.NewControllers(stovepipe.Deps{Storage: h.Storage, Queues: h.Queues, QueueConfig: h.Config.Settings()})
	return h.Port.Mount(&pb.Stovepipe_ServiceDesc, standIn{rpcs.Stovepipe}, pb.RegisterStovepipeHandler)
}

// A standIn does not pass for a living stovepipe.
type standIn struct{ pb.StovepipeServer }

func (standIn) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Service: topickey.Gateway}, nil
}
