package health

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// unconsumedLimits are short, because a wrong topic name does not mend itself. They
// leave time for services that start together to register.
var unconsumedLimits = limits{10 * time.Second, time.Minute}

// unconsumedTopics finds messages in topics that no stage consumes. Publishing cannot
// refuse those, since a consumer may start later than its publisher.
func (f fleet) unconsumedTopics() (found []finding) {
	waiting := map[string]messagequeue.LaneGroup{}
	for _, g := range f.queues.Lanes {
		if f.unconsumed(g.Topic) {
			sum := waiting[g.Topic]
			waiting[g.Topic] = messagequeue.LaneGroup{Messages: sum.Messages + g.Messages, Late: max(sum.Late, g.Late)}
		}
	}
	var follows string
	for service, needed := range f.needs {
		if needed && !slices.ContainsFunc(f.stages, func(s stage) bool { return s.service == service }) {
			follows = checkServices // the topics of a service that has never run are not known
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(waiting)) {
		g := waiting[topic]
		found = append(found, finding{verdict: unconsumedLimits.judge(g.Late), follows: follows, reason: fmt.Sprintf(
			"no stage consumes the topic %q, where %s waited for up to %s; check its spelling, and give publishers and consumers the same TopicNames and TopicPrefix",
			topic, count(g.Messages, "message"), formatDuration(g.Late))})
	}
	return found
}

func (f fleet) unconsumed(topic string) bool {
	if i := slices.IndexFunc(f.stages, func(s stage) bool { return s.Name == topic }); i >= 0 {
		// A node that is being replaced may still be working on a retired topic.
		return f.stages[i].retired && len(f.stages[i].loads) == 0
	}
	// In a database of its own, the queue may also hold the topics of other deployments.
	return !f.separateQueues || slices.Contains(f.queues.NeverSubscribed, topic)
}
