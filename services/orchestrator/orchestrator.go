// Package orchestrator hosts the orchestrator service.
package orchestrator

import (
	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Module runs the orchestrator. It needs what only services.Start provides, so call that.
var Module = fx.Module("orchestrator", fx.Invoke(run))

func run(process host.Process, queues *wiring.Set, port *transport.Server) error {
	service, err := queues.Orchestrator(orchestrator.Stages, process.OnNode())
	if err != nil {
		return err
	}
	process.Run(topickey.Orchestrator, service)
	return port.Mount(&pb.Orchestrator_ServiceDesc, service.Controllers.Orchestrator, pb.RegisterOrchestratorHandler)
}
