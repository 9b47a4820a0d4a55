package gateway

import (
	"slices"

	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/services/internal/console"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

func mountConsole(h host.Host) {
	h.Port.MountConsole(console.New(console.Config{
		API: h.Port.Conn(), Storage: h.Storage, Registry: h.Databases.Storage, Queues: h.Config.Settings(), Tokens: h.Config.Tokens,
		Logger: h.Logger.Named("console"),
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
