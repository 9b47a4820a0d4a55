// Package gateway hosts the gateway service.
package gateway

import (
	"go.uber.org/fx"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/services/internal/console"
	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Module runs the gateway. It needs what only services.Start provides, so call that.
var Module = fx.Module("gateway", fx.Invoke(answerForStovepipe, run, exportMetrics, host.ExportStovepipe, mountPeople, mountConsole))

func run(process host.Process, queues *wiring.Set, port *transport.Server, exported *exporter.Exporter) error {
	service, err := queues.Gateway(gateway.Stages, process.OnNode())
	if err != nil {
		return err
	}
	process.Run(topickey.Gateway, service)
	exportHealth(exported, service.Controllers.Gateway)
	port.MountWebhook(service.Controllers.Webhook)
	return port.Mount(&pb.Gateway_ServiceDesc, service.Controllers.Gateway, pb.RegisterGatewayHandler)
}

func mountPeople(callers *auth.Authenticator, port *transport.Server) error {
	return port.Mount(&pb.People_ServiceDesc, callers.People(), pb.RegisterPeopleHandler)
}

func mountConsole(live *config.Live, callers *auth.Authenticator, store *sqlstore.Store, dbs host.Databases, port *transport.Server, log *zap.SugaredLogger) {
	port.MountConsole(console.New(console.Config{
		API: port.ConsoleConn(), Storage: store, Registry: dbs.Storage, Live: live, Auth: callers,
		Groups: wiring.Groups(), Logger: log.Named("console"),
	}))
}
