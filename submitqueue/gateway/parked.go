package gateway

import (
	"encoding/json"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// startsBuilds reports whether each build passes through the consumer group before it runs.
func startsBuilds(group string) bool {
	return slices.Contains([]string{
		pipeline.Group(topickey.Runway, topickey.Prepare),
		pipeline.Group(topickey.Orchestrator, topickey.PrepareSignal),
		pipeline.Group(topickey.Orchestrator, topickey.Build),
	}, group)
}

// ParkedBuilds returns the numbers of the queue's builds that a closed gate keeps from
// starting. The stored status of such a build is already running.
func ParkedBuilds(gates *pb.ListGatesResponse, queue string) []int64 {
	var numbers []int64
	for _, p := range gates.GetParked() {
		// The messages of all those groups have this field.
		var message struct {
			Build int64 `json:"build,string"`
		}
		if p.Partition == queue && startsBuilds(p.Group) && json.Unmarshal([]byte(p.Payload), &message) == nil {
			numbers = append(numbers, message.Build)
		}
	}
	return numbers
}
