// Package stovepipe hosts the stovepipe service.
package stovepipe

import (
	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Module runs stovepipe. It needs what only services.Start provides, so call that.
var Module = fx.Module("stovepipe", fx.Invoke(run, host.ExportStovepipe))

func run(process host.Process, queues *wiring.Set, port *transport.Server) error {
	service, err := queues.Stovepipe(stovepipe.Stages, process.OnNode())
	if err != nil {
		return err
	}
	process.Run(topickey.Stovepipe, service)
	return port.Mount(&pb.Stovepipe_ServiceDesc, service.Controllers.Stovepipe, pb.RegisterStovepipeHandler)
}
