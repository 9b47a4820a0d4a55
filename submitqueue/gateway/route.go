package gateway

import (
	"maps"

	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/routing"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// route maps each consumer group that a request passes through to the statuses of the
// requests that wait for it. The other services' tables of stages supply theirs. Every
// change of status then passes through the gateway's own log stage.
func route() map[string][]entity.Status {
	groups := orchestrator.Route()
	maps.Copy(groups, runway.Route())
	groups[pipeline.Group(topickey.Gateway, topickey.Log)] = routing.Pending
	return groups
}
