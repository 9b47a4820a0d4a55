// Package health judges whether a fleet is well.
//
// A [Monitor] gathers facts from the database and from every node, and pure functions
// turn those into the verdicts ok, watch and bad. They follow two rules. A check whose
// input cannot be read is never ok. And one fault raises only one alarm: if a check fails
// because of a fault that another check reports, it is marked as following that check.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

type verdict int

const (
	ok verdict = iota
	watch
	bad
)

func (v verdict) String() string { return [...]string{"ok", "watch", "bad"}[v] }

// limits are the durations at which a verdict becomes watch, and then bad.
type limits struct{ watch, bad time.Duration }

func (l limits) judge(d time.Duration) verdict {
	switch {
	case d >= l.bad:
		return bad
	case d >= l.watch:
		return watch
	}
	return ok
}

// facts is all that the verdicts are made from.
type facts struct {
	now time.Time
	// needs says of each service that the config speaks of whether it must run.
	needs map[string]bool
	// longRunning are the groups of those services whose deliveries may take any time.
	longRunning []string
	// readErr is why the database could not be read. The nodes are then those last known.
	readErr        error
	nodes          []nodeReport
	queues, outbox messagequeue.Stats
	stalls         []messagequeue.Stall
	// separateQueues is set if the message queue is in another database than the storage.
	separateQueues bool
	// writeErr is set while the database has no room.
	writeErr error
	gates    []*pb.Gate
	gatesErr error

	remotes       []remoteState
	waitingBuilds []WaitingBuild
	setbacks      []Setbacks
	mismatches    []Mismatch
}

// A finding is one thing that a check has noticed.
type finding struct {
	verdict verdict
	reason  string
	// follows is the check whose alarm accounts for this one.
	follows string
}

func (f finding) alarms() bool { return f.verdict != ok && f.follows == "" }

// weight ranks findings: any alarm outweighs a finding that follows another check.
func (f finding) weight() int {
	if f.follows != "" {
		return 1
	}
	return 2 * int(f.verdict)
}

// worst returns the gravest finding. If all are ok, it returns one with okReason.
func worst(found []finding, okReason string) finding {
	found = slices.DeleteFunc(found, func(f finding) bool { return f.verdict == ok })
	if len(found) == 0 {
		return finding{reason: okReason}
	}
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(b.weight(), a.weight()) })
	first := found[0]
	if first.follows != "" {
		first.verdict = watch
	} else if others := len(slices.DeleteFunc(found, func(f finding) bool { return !f.alarms() })) - 1; others > 0 {
		first.reason += fmt.Sprintf(" (and %d more)", others)
	}
	return first
}

// A fleet is the facts, with what the checks derive from them about each node and stage.
type fleet struct {
	facts
	members []member
	stages  []stage
}

// The names of the checks that others can follow.
const (
	checkDatabase = "database"
	checkNodes    = "nodes"
	checkServices = "services"
	checkWorkers  = "workers"
	checkBacklog  = "backlog"
	checkRemote   = "remote"
	checkGates    = "gates"
	checkHolds    = "holds"
)

type check struct {
	name, title string
	run         func(fleet) finding
}

var checks = []check{
	{checkDatabase, "Database", fleet.database},
	{checkNodes, "Worst node", fleet.worstNode},
	{checkServices, "Services", fleet.services},
	{checkRemote, "Git remote", fleet.remoteAnswers},
	{"disk", "Disk space", fleet.disks},
	{"configs", "Configs", fleet.configs},
	{checkGates, "Closed gates", fleet.closedGates},
	{"outbox", "Outbox", fleet.outboxes},
	{"leases", "Lease capacity", fleet.leases},
	{checkWorkers, "Worker capacity", fleet.workers},
	{checkBacklog, "Time to clear the backlog", fleet.backlog},
	{"stale_claims", "Stale claims", fleet.staleClaims},
	{checkHolds, "Holds and retries", fleet.holds},
	{"delivery", "Delivery p95", fleet.delivery},
	{"dead_letters", "Dead letters", fleet.deadLetters},
	{"candidate_branches", "Candidate branches", fleet.candidateBranches},
	{"build_waits", "Waiting builds", fleet.buildWaits},
	{"outside_pushes", "Outside pushes", fleet.starvation},
	{"forge_merges", "Merges by the forge", fleet.forgeMerges},
}

func judge(known facts) *pb.HealthResponse {
	f := fleet{facts: known, members: members(known)}
	if f.readErr == nil {
		f.stages = stages(known, f.members)
	}
	answer, overall := &pb.HealthResponse{At: timestamppb.New(f.now), Totals: f.totals()}, ok
	for _, check := range slices.Concat(checks, f.upstreamChecks()) {
		found := finding{watch, "not known while the database cannot be read", checkDatabase}
		if f.readErr == nil || check.name == checkDatabase {
			found = check.run(f)
		}
		overall = max(overall, found.verdict)
		answer.Checks = append(answer.Checks, &pb.Check{
			Name: check.name, Title: check.title, Verdict: found.verdict.String(), Reason: found.reason, Follows: found.follows,
		})
	}
	answer.Verdict = overall.String()
	for _, m := range f.members {
		if m.state != gone || m.Silence < keepGoneRow {
			answer.Nodes = append(answer.Nodes, m.row())
		}
	}
	for _, s := range f.stages {
		if s.shown() {
			answer.Stages = append(answer.Stages, s.row())
		}
	}
	return answer
}

// formatDuration writes a duration no more exactly than a reader needs.
func formatDuration(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// count returns "1 subpartition" or "2 subpartitions".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// oneLine shortens an error or a name, so that it fits into a reason.
func oneLine(text string) string {
	const most = 300
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > most {
		text = text[:most] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
