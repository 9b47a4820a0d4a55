package gateway

import (
	"slices"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/console"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

func mountConsole(cfg *config.Config, store *sqlstore.Store, dbs host.Databases, port *transport.Server, log *zap.SugaredLogger) {
	port.MountConsole(console.New(console.Config{
		API: port.Conn(), Storage: store, Registry: dbs.Storage, Queues: cfg.Settings(), Tokens: cfg.Tokens,
		Logger: log.Named("console"),
		Groups: slices.Concat(
			groups(topickey.Gateway, gateway.Stages), groups(topickey.Orchestrator, orchestrator.Stages),
			groups(topickey.Runway, runway.Stages), groups(topickey.Stovepipe, stovepipe.Stages)),
	}))
}

func groups[D pipeline.Deps](service string, stages []pipeline.Stage[D]) (names []string) {
	for _, stage := range stages {
		names = append(names, pipeline.Group(service, stage.Key))
	}
	return names
}
