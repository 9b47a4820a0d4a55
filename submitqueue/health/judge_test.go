package health

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/disk"
	mq "github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// ready is a node of a service whose one stage has the service's name as its topic.
func ready(id, service string) nodeReport {
	s := nodeReport{Entry: nodes.Entry{HeartbeatAt: noon, Report: nodes.Report{
		Identity: nodes.Identity{ID: id, Address: id + ":7070"}, Version: "v1", Phase: nodes.Serving, StartedAt: noon.Add(-24 * time.Hour),
		Services: []nodes.Service{{Name: service, Topics: []nodes.Topic{
			{Name: service, Group: service + "-work", Role: nodes.Stage, Load: consumer.Load{Capacity: 4}},
			{Name: service + "_outbox", Group: service + "-outbox", Role: nodes.Outbox, Load: consumer.Load{Capacity: 1}},
		}}},
	}}}
	s.status = statusOf(s.Report)
	return s
}

// well is a fleet with one orchestrator, o, and two runways, r1 and r2.
func well() *facts {
	return &facts{
		now: noon, needs: map[string]bool{"orchestrator": true, "runway": true, "stovepipe": false},
		nodes: []nodeReport{ready("o", "orchestrator"), ready("r1", "runway"), ready("r2", "runway")},
	}
}

func (f *facts) node(id string) *nodeReport {
	return &f.nodes[slices.IndexFunc(f.nodes, func(s nodeReport) bool { return s.ID == id })]
}

// A change is something that befalls a fleet.
type change func(*facts)

func silent(id string, phase nodes.Phase, since time.Duration) change {
	return func(f *facts) {
		s := f.node(id)
		s.Phase, s.status, s.failed, s.Silence, s.HeartbeatAt = phase, nil, "timed out", since, noon.Add(-since)
	}
}

func answers(id string, phase nodes.Phase, notReady string) change {
	return func(f *facts) { f.node(id).status.Phase, f.node(id).status.NotReady = string(phase), notReady }
}

func loaded(id string, load consumer.Load) change {
	return func(f *facts) {
		s := f.node(id)
		load.Capacity = 4
		s.Services[0].Topics[0].Load = load
		s.status.Loads = statusOf(s.Report).Loads
	}
}

// subpartitions puts n subpartitions of the queue main at the orchestrator's stage.
func subpartitions(state mq.LaneState, n, depth int, late, failing time.Duration) change {
	return func(f *facts) {
		f.queues.Lanes = append(f.queues.Lanes, mq.LaneGroup{
			Topic: "orchestrator", Partition: "main", State: state, Lanes: n, Messages: n * depth, Deepest: depth, Late: late, FailingFor: failing,
		})
		f.stalls = []mq.Stall{{Topic: "orchestrator", Partition: "main", LastError: "the remote\nis away \xff"}}
	}
}

func gate(partition, backend string) change {
	return func(f *facts) {
		f.gates = append(f.gates, &pb.Gate{Group: "orchestrator-work", Partition: partition, Backend: backend, By: "ops", Reason: "a drill"})
	}
}

// stray puts two messages in the topic "starts", which no node consumes.
func stray(late time.Duration) change {
	return func(f *facts) {
		f.queues.Lanes = append(f.queues.Lanes, mq.LaneGroup{Topic: "starts", State: mq.Due, Lanes: 1, Messages: 2, Deepest: 2, Late: late})
	}
}

// sharedQueue makes the message queue one that other deployments may use.
func sharedQueue(neverSubscribed ...string) change {
	return func(f *facts) { f.separateQueues, f.queues.NeverSubscribed = true, neverSubscribed }
}

func deadLetters(all, recent int) change {
	return func(f *facts) {
		f.queues.Topics = map[string]mq.TopicStats{"runway": {DeadLetters: all, RecentDeadLetters: recent}, "another's": {DeadLetters: 99}}
	}
}

func buildWaits(waited, timeout time.Duration) change {
	return func(f *facts) {
		wait := entity.BuildWait{For: "an agent", Since: noon.Add(-waited)}
		f.waitingBuilds = []WaitingBuild{{ID: entity.BuildID{Queue: "main", Number: 7}, BuildWait: wait, Timeout: timeout}}
	}
}

func setBack(times int) change {
	return func(f *facts) {
		f.setbacks = []Setbacks{{Request: entity.RequestID{Queue: "main", Number: 4}, Count: times, Authors: []string{"Bot <bot@example.com>"}}}
	}
}

// troubled has each runway report the trouble with GitHub, in the words of the stall that
// subpartitions records.
func troubled(kind upstream.Kind, length, wait time.Duration) change {
	return func(f *facts) {
		trouble := upstream.Trouble{Kind: kind, Error: "the remote is away", Call: "GET /pulls/7", For: length, Wait: wait}
		for _, id := range []string{"r1", "r2"} {
			f.node(id).Services[0].Upstreams = []upstream.Report{{Service: "Buildkite"}, {Service: "GitHub", Troubles: []upstream.Trouble{trouble}}}
		}
	}
}

// remoteFails has the remote of main fail, in the words of the stall that subpartitions records.
func remoteFails(length time.Duration) change {
	return func(f *facts) {
		f.remotes = []remoteState{{queue: "main", answeredAt: noon, err: errors.New("the remote is away: git ls-remote"), failingSince: noon.Add(-length)}}
	}
}

func hasRoom(bytes, files disk.Amount) change {
	return func(f *facts) {
		f.node("o").Disks = []disk.Room{{Dir: "/data", Bytes: bytes, Files: files}, {Dir: "/data/builds", Bytes: bytes, Files: files}}
	}
}

// sweeps makes the orchestrator's stage the one that removes candidate branches.
func sweeps(f *facts) { f.node("o").Services[0].Topics[0].Group = "runway-sweep" }

// coalesces makes one delivery of the orchestrator's stage answer all of a
// subpartition's messages.
func coalesces(f *facts) { f.node("o").Services[0].Topics[0].Coalesce = true }

// builds makes the orchestrator's stage one that runs builds.
func builds(f *facts) { f.longRunning = []string{"orchestrator-work"} }

// hosts makes the orchestrator a service that a host has added.
func hosts(f *facts) { delete(f.needs, "orchestrator") }

func tooOld(f *facts)     { f.node("r2").status.Loads[0].InFlight = nil }
func noDatabase(f *facts) { f.readErr = errors.New("connection refused") }

func judged(changes ...change) *pb.HealthResponse {
	f := well()
	for _, change := range changes {
		change(f)
	}
	return judge(*f)
}

func TestOneFaultRaisesOneAlarm(t *testing.T) {
	const s, m = time.Second, time.Minute
	const lost = "the database does not answer"
	type all = []change
	var (
		busy       = consumer.Load{Leases: 4, InFlight: 4}
		lateAtWork = consumer.Load{Leases: 4, InFlight: 4, Lateness: map[time.Duration]int{2 * m: 100}}
		running    = func(d time.Duration) change { return loaded("o", consumer.Load{InFlight: 1, LongestRunning: d}) }
		justBegun  = func(f *facts) { f.node("o").StartedAt = noon.Add(-s) }
		successor  = func(f *facts) {
			n := ready("r3", "runway")
			n.Address, n.StartedAt = "r2:7070", noon.Add(-s)
			f.nodes = append(f.nodes, n)
		}
		leftovers = func(service string) change {
			return func(f *facts) {
				f.nodes = append(f.nodes, ready("x", service))
				silent("x", nodes.Stopped, 20*m)(f)
				f.queues.Lanes = []mq.LaneGroup{{Topic: service, State: mq.Due, Lanes: 1, Messages: 1, Deepest: 1, Late: 20 * m}}
			}
		}
		stalledOutbox = func(f *facts) {
			f.outbox.Lanes = []mq.LaneGroup{{Topic: "runway_outbox", Partition: "main", State: mq.Deferred, Lanes: 1, Messages: 7, FailingFor: 6 * m}}
			f.stalls = []mq.Stall{{Topic: "runway_outbox", Partition: "main", LastError: "read-only"}}
		}
	)
	for name, c := range map[string]struct {
		changes      all
		alarm, words string
	}{
		"an idle fleet":                 {},
		"a clean scale-down":            {changes: all{silent("r2", nodes.Stopped, 5*m)}},
		"a restart, draining":           {changes: all{answers("o", nodes.Draining, ""), subpartitions(mq.Due, 3, 1, s, 0)}},
		"a restart, with the port shut": {changes: all{silent("o", nodes.Draining, s)}},
		"a restart, stopped":            {changes: all{silent("o", nodes.Stopped, 10*s), subpartitions(mq.Due, 3, 1, 10*s, 0)}},
		"a restart, starting":           {changes: all{answers("o", nodes.Starting, lost), justBegun}},
		"killed while draining":         {changes: all{silent("r2", nodes.Draining, m)}},
		"killed, and replaced":          {changes: all{silent("r2", nodes.Serving, 5*s), successor}},
		"killed long ago":               {changes: all{silent("r2", nodes.Serving, 10*m)}},
		"a service that was turned off": {changes: all{leftovers("stovepipe")}},
		"a tiny sample of late work":    {changes: all{loaded("o", consumer.Load{Lateness: map[time.Duration]int{time.Hour: 49}})}},
		"a few late among many":         {changes: all{loaded("o", consumer.Load{Lateness: map[time.Duration]int{s: 95, time.Hour: 5}})}},
		"a tiny sample of slow work":    {changes: all{loaded("o", consumer.Load{Handled: 9, Busy: 9 * m}), subpartitions(mq.Leased, 1, 500, 0, 0)}},
		"a burst that clears quickly":   {changes: all{loaded("o", consumer.Load{Handled: 100, Busy: s}), subpartitions(mq.Leased, 1, 5000, 0, 0)}},
		"full, with nothing waiting":    {changes: all{loaded("o", busy), subpartitions(mq.Leased, 4, 1, 0, 0)}},
		"polls on hold":                 {changes: all{subpartitions(mq.Deferred, 100, 1, 0, 0)}},
		"a short outage":                {changes: all{subpartitions(mq.Deferred, 1, 1, 0, 59*s)}},
		"a build that waits a while":    {changes: all{buildWaits(29*m, time.Hour)}},
		"a forge fails briefly":         {changes: all{troubled(upstream.Down, 59*s, s)}},
		"two outside pushes":            {changes: all{setBack(2)}},
		"a long build":                  {changes: all{builds, running(time.Hour), subpartitions(mq.Leased, 1, 1, 0, 0)}},
		"a host's long delivery":        {changes: all{hosts, running(time.Hour), subpartitions(mq.Leased, 1, 1, 0, 0)}},
		"a restart that took 17 s":      {changes: all{loaded("o", consumer.Load{Lateness: map[time.Duration]int{time.Millisecond << 15: 100}})}},
		"a slow start":                  {changes: all{answers("o", nodes.Starting, ""), justBegun, subpartitions(mq.Due, 3, 1, 2*m, 0)}},
		"a long build that once failed": {changes: all{builds, loaded("o", consumer.Load{InFlight: 1, LongestRunning: 30 * m}), subpartitions(mq.Leased, 1, 1, 0, time.Hour)}},
		"a consumer that starts late":   {changes: all{stray(9 * s)}},
		"another deployment's backlog":  {changes: all{sharedQueue(), stray(time.Hour)}},
		"a lease about to be taken":     {changes: all{subpartitions(mq.Lapsed, 1, 1, s, 0)}},
		"a large disk is 95% full":      {changes: all{hasRoom(disk.Amount{Free: 50 << 30, Total: 1000 << 30}, disk.Amount{})}},
		"a small disk is half full":     {changes: all{hasRoom(disk.Amount{Free: 50 << 20, Total: 100 << 20}, disk.Amount{Free: 500, Total: 1000})}},

		"the database is down": {all{noDatabase, answers("o", nodes.Serving, lost), answers("r1", nodes.Serving, lost), silent("r2", nodes.Serving, s)},
			"database bad", "cannot read the database: connection refused"},
		"the gateway has never had a database": {all{noDatabase, func(f *facts) { f.nodes, f.needs = nil, nil }}, "database bad", "refused"},
		"a replica is frozen":                  {all{silent("r2", nodes.Serving, s)}, "nodes bad", "r2 (runway): no answer: timed out"},
		"two are frozen":                       {all{silent("r1", nodes.Serving, s), silent("r2", nodes.Serving, s)}, "nodes bad", "(and 1 more)"},
		"the only one is frozen, and work piles up": {all{silent("o", nodes.Serving, 8*m), subpartitions(mq.Due, 9, 1, 8*m, 0), subpartitions(mq.Lapsed, 2, 1, 9*m, 0)},
			"nodes bad", "o (orchestrator): no answer"},
		"a node has lost its database": {all{answers("o", nodes.Serving, lost), loaded("o", consumer.Load{Leases: 1, LeaseUsed: 9}), subpartitions(mq.Due, 1, 1, 9*m, 0)},
			"nodes bad", "not ready, because " + lost},
		"a node cannot write":  {all{func(f *facts) { f.node("o").Silence = m }}, "nodes bad", "not been able to write its heartbeat for 1m0s"},
		"a start never ends":   {all{answers("o", nodes.Starting, lost)}, "nodes bad", "still starting"},
		"killed while started": {all{silent("o", nodes.Starting, m)}, "nodes bad", "no answer"},
		"a node is too old":    {all{tooOld}, "nodes watch", "too old"},
		"a service was stopped": {all{silent("o", nodes.Stopped, 9*m), subpartitions(mq.Due, 9, 1, 8*m, 0)},
			"services bad", "no node runs orchestrator"},
		"a service died long ago":                     {all{silent("o", nodes.Serving, 5*time.Hour)}, "services bad", "5h0m0s ago"},
		"a service has never run":                     {all{func(f *facts) { f.needs["stovepipe"] = true }}, "services bad", "no node has ever run stovepipe"},
		"a host's service is down":                    {all{leftovers("billing")}, "backlog bad", "billing-work is not clearing"},
		"a topic is misspelt":                         {all{stray(10 * s)}, "backlog watch", `no stage consumes the topic "starts"`},
		"a topic of a shared queue is misspelt":       {all{sharedQueue("starts"), stray(m)}, "backlog bad", `the topic "starts"`},
		"work waits for a service that has never run": {all{func(f *facts) { f.needs["stovepipe"] = true }, stray(m)}, "services bad", "stovepipe"},
		"a gate holds work":                           {all{gate("main", "db"), subpartitions(mq.Due, 9, 9, time.Hour, time.Hour)}, "gates watch", "closed for main by ops: a drill"},
		"the gates cannot be read":                    {all{func(f *facts) { f.gatesErr = errors.New("denied") }, subpartitions(mq.Due, 1, 1, time.Hour, 0)}, "gates bad", "denied"},
		"an outbox is stalled":                        {all{stalledOutbox}, "outbox bad", "runway-outbox has been stalled for 6m0s, with 7 messages: read-only"},
		"renewals fall behind":                        {all{loaded("o", consumer.Load{Leases: 1, LeaseUsed: 1.1})}, "leases watch", "o (orchestrator)"},
		"too few workers": {all{loaded("o", lateAtWork), subpartitions(mq.Due, 9, 1, 2*m, 0), subpartitions(mq.Lapsed, 1, 1, 2*m, 0)},
			"workers watch", "add a node of orchestrator"},
		"a slow stage":      {all{loaded("o", consumer.Load{Handled: 10, Busy: 20 * s}), subpartitions(mq.Leased, 1, 1001, 0, 0)}, "backlog bad", "about 33m20s"},
		"a hung controller": {all{loaded("o", consumer.Load{LongestRunning: 6 * m}), subpartitions(mq.Leased, 1, 2, 0, 0)}, "backlog watch", "6m0s"},
		"a hung controller, with nothing behind it": {all{running(31 * m), subpartitions(mq.Leased, 1, 1, 0, 0)}, "backlog bad", "has been at one delivery for 31m0s"},
		"a host's hung controller that coalesces":   {all{hosts, coalesces, running(6 * m), subpartitions(mq.Leased, 1, 9, 0, 0)}, "backlog watch", "about 6m0s"},
		"every try hangs until it times out":        {all{running(9 * m), subpartitions(mq.Leased, 1, 3, 0, 30*m)}, "holds bad", "failing on main for 21m0s"},
		"a service never gets past its start":       {all{silent("o", nodes.Stopped, s), subpartitions(mq.Due, 9, 1, 6*m, 0)}, "backlog bad", "a message has waited 6m0s"},
		"a drain never ends":                        {all{answers("o", nodes.Draining, ""), subpartitions(mq.Due, 9, 1, 6*m, 0)}, "backlog bad", "a message has waited 6m0s"},
		"nothing is claimed":                        {all{subpartitions(mq.Due, 1, 1, 6*m, 20*m), subpartitions(mq.Lapsed, 1, 1, 2*m, 0)}, "backlog bad", "a message has waited 6m0s"},
		"a claim is stale":                          {all{subpartitions(mq.Lapsed, 2, 1, 2*m, 0)}, "stale_claims watch", "2 expired leases"},
		"a long outage":                             {all{subpartitions(mq.Deferred, 1, 900, 0, 11*m)}, "holds bad", "failing on main for 11m0s: the remote is away"},
		"a long outage, in the middle of a try": {all{loaded("o", consumer.Load{Handled: 10, Busy: 5 * m, LongestRunning: 30 * s}), subpartitions(mq.Leased, 1, 900, 0, 11*m)},
			"holds bad", "10m30s"},
		"late deliveries":       {all{loaded("o", consumer.Load{Lateness: map[time.Duration]int{s: 94, m: 6}})}, "delivery watch", "within 1m0s"},
		"a build waits long":    {all{buildWaits(30*m, time.Hour)}, "build_waits watch", "build 7 of main has waited 30m0s for an agent"},
		"a build waits on":      {all{buildWaits(20*m, 5*m)}, "build_waits bad", "build 7 of main"},
		"a starved request":     {all{setBack(3)}, "outside_pushes watch", "by Bot <bot@example.com> have made main/4 start again 3 times"},
		"lasting starvation":    {all{setBack(10)}, "outside_pushes bad", "10 times"},
		"revoked credentials":   {all{troubled(upstream.Revoked, 0, s), subpartitions(mq.Deferred, 1, 1, 0, 11*m)}, "github bad", "r1: the credentials are refused"},
		"a hidden repository":   {all{troubled(upstream.NoAccess, 0, 0)}, "github bad", "access to that repository again"},
		"a call is forbidden":   {all{troubled(upstream.Forbidden, s, s)}, "github watch", "GET /pulls/7 has been forbidden"},
		"it stays forbidden":    {all{troubled(upstream.Forbidden, m, s)}, "github bad", "no rate limit"},
		"a short rate limit":    {all{troubled(upstream.RateLimited, 0, m)}, "github watch", "must wait 1m0s more"},
		"a long rate limit":     {all{troubled(upstream.RateLimited, 0, 40*m)}, "github bad", "the rate limit is used up"},
		"a forge is down":       {all{troubled(upstream.Down, 10*m, s)}, "github bad", "failing for 10m0s"},
		"the remote fails once": {all{remoteFails(0)}, "remote watch", "the trunk of main from its remote: the remote is away"},
		"the remote is gone":    {all{remoteFails(11 * m), subpartitions(mq.Deferred, 1, 1, 0, 11*m)}, "remote bad", "the remote is away"},
		"the remote is slow":    {all{func(f *facts) { f.remotes = []remoteState{{queue: "main"}} }}, "remote watch", "has not answered yet"},
		"the forge is gone too": {all{remoteFails(11 * m), troubled(upstream.Revoked, 0, s)}, "github bad", "the credentials are refused"},
		"a disk is filling":     {all{hasRoom(disk.Amount{Free: 1 << 30, Total: 100 << 30}, disk.Amount{})}, "disk watch", "o (orchestrator) has only 1.0 GiB free under /data"},
		"a disk has few inodes": {all{hasRoom(disk.Amount{Free: 50 << 30, Total: 100 << 30}, disk.Amount{Free: 9, Total: 1 << 20})}, "disk bad", "only 9 inodes"},
		"branches will not go":  {all{sweeps, subpartitions(mq.Deferred, 1, 1, 0, 2*m)}, "candidate_branches watch", "of main could not be removed for 2m0s"},
		"a dead letter":         {all{deadLetters(12, 1)}, "dead_letters watch", "12 dead letters"},
		"a run of dead letters": {all{deadLetters(12, 10)}, "dead_letters bad", "runway-work"},
	} {
		t.Run(name, func(t *testing.T) {
			health := judged(c.changes...)
			var alarms, reasons []string
			for _, check := range health.Checks {
				assert.NotEmpty(t, check.Reason, check.Name)
				switch cause, _, _ := strings.Cut(c.alarm, " "); {
				case check.Follows != "":
					assert.Equal(t, [2]string{"watch", cause}, [2]string{check.Verdict, check.Follows}, check.Name)
				case check.Verdict != "ok":
					alarms, reasons = append(alarms, check.Name+" "+check.Verdict), append(reasons, check.Reason)
				}
			}
			assert.Equal(t, c.alarm, strings.Join(alarms, ", "), reasons)
			assert.Contains(t, strings.Join(reasons, ""), c.words)
			assert.Equal(t, c.alarm == "", health.Verdict == "ok")
			assert.Equal(t, strings.HasSuffix(c.alarm, "bad"), health.Verdict == "bad")
			_, err := proto.Marshal(health)
			assert.NoError(t, err)
		})
	}
}

func TestWhatIsNotKnownIsNotOK(t *testing.T) {
	oks := func(changes ...change) (names []string) {
		for _, check := range judged(changes...).Checks {
			if check.Verdict == "ok" {
				names = append(names, check.Name)
			}
		}
		return names
	}
	assert.Empty(t, oks(noDatabase))
	assert.Equal(t, "no answer: timed out", judged(noDatabase, silent("o", nodes.Serving, time.Second)).Nodes[0].Reason, "nor is its last heartbeat")
	for _, blinding := range []change{silent("r2", nodes.Serving, 0), tooOld} {
		assert.Equal(t, []string{"database", "services", "remote", "disk", "configs", "gates", "outbox", "stale_claims", "holds", "dead_letters", "candidate_branches", "build_waits", "outside_pushes", "forge_merges"},
			oks(blinding, subpartitions(mq.Due, 1, 1, 0, 0)))
	}
}

func TestAGateExcusesOnlyWhatItCovers(t *testing.T) {
	assert.Equal(t, "bad", judged(gate("other", "db"), subpartitions(mq.Due, 1, 1, time.Hour, 0)).Verdict)
	assert.Equal(t, "watch", judged(gate("", "db"), subpartitions(mq.Due, 1, 1, time.Hour, 0)).Verdict)
}

func TestATotalNeedsEveryNode(t *testing.T) {
	working := func(f *facts) {
		loaded("o", consumer.Load{Leases: 3, InFlight: 2, Lateness: map[time.Duration]int{time.Second: 97}})(f)
		loaded("r2", consumer.Load{Leases: 1, InFlight: 1, Lateness: map[time.Duration]int{time.Minute: 3}})(f)
	}
	figures := func(h *pb.HealthResponse) map[string]float64 {
		values := map[string]float64{}
		for _, total := range h.Totals {
			if assert.Equal(t, total.Value == nil, total.Withheld != ""); total.Value != nil {
				values[total.Name] = *total.Value
			}
		}
		return values
	}
	assert.Equal(t, map[string]float64{"leases": 4, "in_flight": 3, "capacity": 15, "deliveries": 100, "delivery_p95_seconds": 1}, figures(judged(working)))
	assert.InDelta(t, 2, figures(judged(working, silent("r2", nodes.Stopped, 0)))["in_flight"], 0, "a node that has stopped has no part")
	assert.InDelta(t, 3, figures(judged(working, answers("r2", nodes.Serving, "no database")))["in_flight"], 0, "one that is not ready has answered")
	assert.Empty(t, figures(judged(working, noDatabase)))

	frozen := judged(working, silent("r2", nodes.Serving, 0))
	assert.Empty(t, figures(frozen))
	assert.Equal(t, []string{"r2"}, frozen.Totals[0].Missing)
	assert.Equal(t, new(int32(2)), frozen.Nodes[0].InFlight, "the others' own figures still show")
	assert.Nil(t, frozen.Nodes[2].InFlight)

	old := judged(working, tooOld)
	assert.NotContains(t, figures(old), "in_flight")
	assert.InDelta(t, 4, figures(old)["leases"], 0)
	assert.Equal(t, "r2 (runway) is too old to report it", old.Totals[1].Withheld)
	assert.Nil(t, old.Nodes[2].InFlight)
	assert.True(t, old.Nodes[2].Answered)
}

func TestAStageCountsEachMessageOnce(t *testing.T) {
	row := func(more ...change) *pb.StageHealth {
		stages := judged(append(more,
			subpartitions(mq.Due, 2, 3, 5*time.Second, 0), subpartitions(mq.Lapsed, 1, 1, time.Hour, 0), subpartitions(mq.Leased, 2, 5, 0, 0),
			subpartitions(mq.Deferred, 3, 1, 0, 0), subpartitions(mq.Deferred, 1, 4, 0, time.Second))...).Stages
		require.Equal(t, "orchestrator-work", stages[0].Group)
		return stages[0]
	}
	counts := func(s *pb.StageHealth) [5]int32 { return [5]int32{s.Due, s.InFlight, s.Held, s.Retrying, s.Parked} }
	assert.Equal(t, [5]int32{15, 2, 3, 4, 0}, counts(row()))
	assert.Equal(t, [5]int32{0, 2, 3, 0, 19}, counts(row(gate("", "db"))))
	assert.Equal(t, [5]int32{0, 0, 3, 0, 21}, counts(row(gate("", "file"))))

	var bins []int32
	for _, bin := range row().Lateness {
		bins = append(bins, bin.Count)
	}
	assert.Equal(t, []int32{0, 2, 0, 0, 1}, bins)
	assert.InDelta(t, 3600, row().OldestDueSeconds, 0)
}
