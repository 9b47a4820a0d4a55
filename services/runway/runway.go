// Package runway hosts the runway service.
package runway

import (
	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Module runs runway. It needs what only services.Start provides, so call that.
var Module = fx.Module("runway", fx.Invoke(run))

func run(process host.Process, queues *wiring.Set, port *transport.Server) error {
	service, err := queues.Runway(runway.Stages, process.OnNode())
	if err != nil {
		return err
	}
	process.Run(topickey.Runway, service)
	return port.Mount(&pb.Runway_ServiceDesc, service.Controllers.Runway, pb.RegisterRunwayHandler)
}
