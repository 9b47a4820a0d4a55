package metrics

import (
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/metric"
)

// The sources of readings.
const (
	FromQueues    Source = "queues"
	FromStovepipe Source = "stovepipe"
	FromHealth    Source = "health"
	FromGates     Source = "gates"
	FromProcess   Source = "process"
)

var (
	queue   = metric.Label{Name: "queue", Bound: "The name of a configured queue"}
	method  = metric.Label{Name: "method", Bound: "An RPC that the server has. A call to any other is not counted"}
	code    = metric.Label{Name: "code", Bound: "A gRPC status code"}
	version = metric.Label{Name: "version", Bound: "What `sq version` prints"}
	check   = metric.Label{Name: "check", Bound: "A check of `sq health`"}

	service = metric.OneOf("service", "gateway", "orchestrator", "runway", "stovepipe")
	status  = metric.OneOf("status", "landed", "rejected", "cancelled", "error")
	source  = metric.OneOf("source", FromQueues, FromStovepipe, FromHealth, FromGates, FromProcess)
	state   = metric.OneOf("state", "due", "in_flight", "held", "retrying", "parked")
	verdict = metric.OneOf("verdict", "ok", "watch", "bad", "follows")
	outcome = metric.OneOf("outcome", "passed", "failed", "timed_out", "stopped", "interrupted", "error")
	health  = metric.OneOf("health", "green", "red", "unknown")
)

// buildTimes are the buckets for work that someone waits for.
var buildTimes = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 20 * time.Minute, 40 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour, 24 * time.Hour,
}

const requests section = "Requests"

// The gateway's series of requests.
var (
	Accepted = add(requests, metric.NewCounter("requests_accepted_total",
		"Requests accepted. A call that returns an existing request is not counted.", queue))
	Ended = add(requests, metric.NewCounter("requests_ended_total",
		"Requests that have ended. A crash can count one twice, or not at all.", queue, status))
	Wait = add(requests, metric.NewHistogram("request_wait_seconds",
		"Time from acceptance to landing, without any time in the status `waiting`.", buildTimes, queue))
	Active = requests.reading(FromQueues, metric.KindGauge, "requests_active",
		"Requests that have not ended.", queue)
	OldestActive = requests.reading(FromQueues, metric.KindGauge, "requests_oldest_seconds",
		"The longest that an active request has been in the queue, or 0 with none. Time in the status `waiting` does not count.", queue)
	Paused = requests.reading(FromQueues, metric.KindGauge, "queue_paused",
		"1 while the queue is paused.", queue)
	Frozen = requests.reading(FromQueues, metric.KindGauge, "queue_frozen",
		"1 while the queue is frozen, by hand or by its schedule.", queue)
)

const builds section = "Builds and trunk"

// The series of builds, and of what they show of trunk.
var (
	Builds = add(builds, metric.NewHistogram("build_seconds",
		"Runs of a build. One that is stopped was no longer needed, one that is interrupted runs again, and an error kept it from running.",
		buildTimes, service, queue, outcome))
	Flakes = builds.reading(FromQueues, metric.KindCounter, "build_flakes_total",
		"Builds that failed on content that then passed.", queue)
	Trunk = builds.reading(FromQueues, metric.KindGauge, "trunk_health",
		"1 for what the queue's own builds show of trunk, and 0 for the others.", queue, health)
	StovepipeTrunk = builds.reading(FromStovepipe, metric.KindGauge, "stovepipe_health",
		"1 for what stovepipe's builds show of trunk, and 0 for the others.", queue, health)
	StovepipeBehind = builds.reading(FromStovepipe, metric.KindGauge, "stovepipe_commits_behind",
		"Commits that stovepipe has seen on trunk after the newest green one.", queue)
	StovepipeTroubled = builds.reading(FromStovepipe, metric.KindGauge, "stovepipe_troubled",
		"1 while stovepipe cannot read, build or promote trunk.", queue)
)

const fleet section = "Fleet"

// The figures behind sq health.
var (
	Check = fleet.reading(FromHealth, metric.KindGauge, "health_check",
		"1 for the check's verdict, and 0 for the others. One that follows only echoes another check's alarm.", check, verdict)
	Messages = fleet.reading(FromHealth, metric.KindGauge, "stage_messages",
		"Messages in a stage. This and the next two are absent while the checks find the message queue unreadable.", consumer.GroupLabel, consumer.TopicLabel, state)
	OldestDue = fleet.reading(FromHealth, metric.KindGauge, "stage_oldest_due_seconds",
		"The longest that a message now due has waited for a worker.", consumer.GroupLabel, consumer.TopicLabel)
	DeadLetters = fleet.reading(FromHealth, metric.KindGauge, "stage_dead_letters",
		"Dead letters on record.", consumer.GroupLabel, consumer.TopicLabel)
	ClosedGates = fleet.reading(FromGates, metric.KindGauge, "gates_closed",
		"Gates that are closed.")
)

// Stages holds the series that the consumer engine declares.
var Stages = section("Stages").include(consumer.Metrics()...)

const server section = "Server"

// The series of each process.
var (
	Service = add(server, metric.NewGauge("service_info",
		"1 for each service that the process runs.", service, version))
	Calls = add(server, metric.NewCounter("rpc_calls_total",
		"RPCs that have ended, over gRPC or JSON.", method, code))
	CallTime = add(server, metric.NewHistogram("rpc_seconds",
		"Time to answer an RPC that is not a stream.", metric.CallTimes(), method))
	Statements = server.reading(FromProcess, metric.KindCounter, "database_statements_total",
		"SQL statements that the process has sent, with each BEGIN and COMMIT.")
	Readable = server.reading("each", metric.KindGauge, "source_readable",
		"1 if this scrape could read the source. With 0, its series are absent.", source)
)
