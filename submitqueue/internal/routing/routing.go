// Package routing lets a service's table of stages say which requests wait for each stage.
// The gateway uses that to tell a user which closed gate or failing stage holds a request.
package routing

import (
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// The sets of statuses that a stage can hold up.
var (
	Accepted = []entity.Status{entity.Accepted}
	Checking = []entity.Status{entity.Checking}
	Waiting  = []entity.Status{entity.Waiting}
	// Planned has the statuses of a request that is in the plan.
	Planned           = []entity.Status{entity.Queued, entity.Building}
	CheckingOrPlanned = []entity.Status{entity.Checking, entity.Queued, entity.Building}
	PlannedOrLanding  = []entity.Status{entity.Queued, entity.Building, entity.Landing}
	// Pending has every status of a request that has not ended.
	Pending = []entity.Status{entity.Accepted, entity.Checking, entity.Waiting, entity.Queued, entity.Building, entity.Landing}
)

// A Table is a service's stages. Holds has the statuses of the requests that wait while
// the stage does, and is empty for a stage that requests do not pass through.
type Table[D any] []struct {
	Holds []entity.Status
	Stage pipeline.Stage[D]
}

// Stages returns the table as [pipeline.Construct] takes it.
func (t Table[D]) Stages() []pipeline.Stage[D] {
	stages := make([]pipeline.Stage[D], len(t))
	for i, row := range t {
		stages[i] = row.Stage
	}
	return stages
}

// Holds maps the consumer group of each stage that requests pass through to its statuses.
func (t Table[D]) Holds(service string) map[string][]entity.Status {
	holds := map[string][]entity.Status{}
	for _, row := range t {
		if len(row.Holds) > 0 {
			holds[pipeline.Group(service, row.Stage.Key)] = row.Holds
		}
	}
	return holds
}
