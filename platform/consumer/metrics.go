package consumer

import "github.com/submitqueue/submitqueue/platform/metric"

// The labels that every one of the engine's metrics has.
var (
	GroupLabel = metric.Label{Name: "group", Bound: "A stage's consumer group, which is `<service>-<stage>`"}
	TopicLabel = metric.Label{Name: "topic", Bound: "The topic of a stage, or of its reconciler"}
)

var (
	deliveriesMetric = metric.NewCounter("consumer_deliveries_total",
		"Deliveries that have ended.", GroupLabel, TopicLabel,
		metric.OneOf("result", "ack", "hold", "retry", "outage", "dead_letter", "release", "lease_lost", "unsettled"))
	processTimeMetric = metric.NewHistogram("consumer_process_seconds",
		"Time in the controller.", metric.CallTimes(), GroupLabel, TopicLabel)
	inFlightMetric = metric.NewGauge("consumer_in_flight",
		"Deliveries that a controller is handling.", GroupLabel, TopicLabel)
	parkedMetric = metric.NewGauge("consumer_parked",
		"Deliveries that wait behind a file gate.", GroupLabel, TopicLabel)
	panicsMetric = metric.NewCounter("consumer_panics_total",
		"Panics recovered in the controller.", GroupLabel, TopicLabel)
	queueErrorsMetric = metric.NewCounter("consumer_queue_errors_total",
		"Failed calls to the message queue. One is logged every 30 s.", GroupLabel, TopicLabel)
	gateErrorsMetric = metric.NewCounter("consumer_gate_errors_total",
		"Failed reads of a gate, which then counts as open. One is logged every 30 s.", GroupLabel, TopicLabel)
)

// Metrics describes what an engine reports to [Config.Scope].
func Metrics() []metric.Series {
	return []metric.Series{
		deliveriesMetric.Series, processTimeMetric.Series, inFlightMetric.Series, parkedMetric.Series,
		panicsMetric.Series, queueErrorsMetric.Series, gateErrorsMetric.Series,
	}
}
