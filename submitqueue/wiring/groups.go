package wiring

import (
	"slices"

	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
)

// Groups returns the consumer group of every stage of the four services.
func Groups() []string {
	return slices.Concat(groups(gateway.Stages), groups(orchestrator.Stages), groups(runway.Stages), groups(stovepipe.Stages))
}

func groups[D pipeline.Deps](stages []pipeline.Stage[D]) (names []string) {
	var deps D
	for _, stage := range stages {
		names = append(names, pipeline.Group(deps.Runtime().Service, stage.Key))
	}
	return names
}
