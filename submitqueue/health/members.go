package health

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/nodes"
)

const (
	// forgetAfter is how long a node alarms when it neither answers nor has a heartbeat.
	forgetAfter = 10 * time.Minute
	// keepGoneRow is how long a node that has gone keeps its row.
	keepGoneRow = time.Hour
	// startAllowance is how long a node may take to start.
	startAllowance = 2 * time.Minute
)

// A nodeReport is a node's entry in the registry, with its answer to a status call.
type nodeReport struct {
	nodes.Entry
	status *pb.StatusResponse // nil unless it answered
	failed string             // why it did not
}

// A nodeState says whether a node is doing its work.
type nodeState int

const (
	working      nodeState = iota
	inTransition           // starting or draining
	faulty
	gone
)

// A member is a node with its verdict.
type member struct {
	nodeReport
	state nodeState
	finding
}

// members returns the nodes by service and id.
func members(f facts) []member {
	var all []member
	for _, s := range f.nodes {
		m := member{nodeReport: s}
		if s.status != nil {
			m.Phase, m.Version, m.Config = nodes.Phase(s.status.Phase), s.status.Version, s.status.Config
		}
		if m.state, m.reason = m.assess(f); m.state == faulty {
			m.verdict = bad
		} else if m.state == working && !m.reportsAll() {
			m.verdict, m.reason = watch, "ready, but version "+m.Version+" is too old to report every figure"
		}
		all = append(all, m)
	}
	slices.SortFunc(all, func(a, b member) int {
		return cmp.Or(slices.Compare(a.services(), b.services()), cmp.Compare(a.ID, b.ID))
	})
	return all
}

// assess returns the node's state and the reason for it. It looks at the phase first, since
// a node that is starting or stopping is expected to be silent or not ready.
func (m member) assess(f facts) (nodeState, string) {
	answered, notReady := m.status != nil, "not ready, because "+m.status.GetNotReady()
	if m.status.GetNotReady() == "" {
		notReady = ""
	}
	switch {
	case m.Phase == nodes.Stopped:
		return gone, "stopped cleanly"
	case m.Phase == nodes.Draining && (answered || m.Live()):
		return inTransition, "draining"
	case m.Phase == nodes.Draining:
		return gone, "ended while draining"
	case m.Phase == nodes.Starting && (answered || m.Live()):
		if age := f.now.Sub(m.StartedAt); age >= startAllowance {
			return faulty, strings.TrimSuffix("still starting after "+formatDuration(age)+"; "+notReady, "; ")
		}
		return inTransition, strings.TrimSuffix("starting; "+notReady, "; ")
	case notReady != "":
		return faulty, notReady
	case answered && !m.Live() && f.readErr == nil:
		return faulty, "answers, but has not been able to write its heartbeat for " + formatDuration(m.Silence)
	case answered:
		return working, "ready"
	}
	if i := slices.IndexFunc(f.nodes, m.replacedBy); i >= 0 {
		return gone, "replaced by " + f.nodes[i].ID
	}
	if m.Silence >= forgetAfter {
		return gone, "taken to be gone, after " + formatDuration(forgetAfter) + " with no answer and no heartbeat"
	}
	if f.readErr != nil {
		return faulty, "no answer: " + m.failed // its heartbeat may have gone on unseen
	}
	return faulty, fmt.Sprintf("no answer: %s; its last heartbeat was %s ago", m.failed, formatDuration(m.Silence))
}

// replacedBy reports whether other has taken the place of s since s was last heard from.
func (s nodeReport) replacedBy(other nodeReport) bool {
	return other.ID != s.ID && other.Address == s.Address && other.StartedAt.After(s.HeartbeatAt) &&
		(other.Machine == s.Machine || !local(s.Address)) &&
		(s.Address != "" || slices.Equal(other.services(), s.services()))
}

// local reports whether an address is of no use on another machine.
func local(address string) bool {
	host, _, _ := net.SplitHostPort(address) // the host of an empty address is empty
	return host == "" || host == "localhost" || net.ParseIP(host).IsLoopback()
}

func (s nodeReport) services() (names []string) {
	for _, service := range s.Services {
		names = append(names, service.Name)
	}
	return names
}

func (s nodeReport) name() string { return s.ID + " (" + strings.Join(s.services(), ", ") + ")" }

func (m member) reportsAll() bool {
	return len(m.status.Loads) > 0 && !slices.ContainsFunc(m.status.Loads, func(l *pb.Load) bool {
		return slices.Contains([]*int32{l.Leases, l.InFlight, l.Capacity, l.Deliveries}, nil) ||
			slices.Contains([]*float64{l.LeaseUsed, l.LongestRunningSeconds, l.MeanSeconds}, nil)
	})
}

func (m member) row() *pb.NodeHealth {
	row := &pb.NodeHealth{
		Id: m.ID, Services: m.services(), Version: m.Version, Config: m.Config, Address: m.Address, Phase: string(m.Phase),
		Verdict: m.verdict.String(), Reason: m.reason, Answered: m.status != nil, StartedAt: timestamppb.New(m.StartedAt),
	}
	if !m.HeartbeatAt.IsZero() {
		row.HeartbeatAt = timestamppb.New(m.HeartbeatAt)
	}
	if m.state == gone {
		row.Phase = string(nodes.Stopped)
	}
	loads := m.status.GetLoads()
	row.Leases, row.InFlight, row.Capacity = asInt32(leases(loads)), asInt32(inFlight(loads)), asInt32(capacity(loads))
	row.Deliveries, row.DeliveryP95Seconds = asInt32(deliveries(loads)), deliveryP95(loads)
	return row
}

func (f fleet) database() finding {
	if f.writeErr != nil {
		return finding{verdict: bad, reason: "the gateway cannot write to the database: " + oneLine(f.writeErr.Error())}
	}
	if f.readErr == nil {
		return finding{reason: "it answers"}
	}
	reason := "the gateway cannot read the database: " + oneLine(f.readErr.Error())
	is := func(s nodeState) bool {
		return slices.ContainsFunc(f.members, func(m member) bool { return m.state == s && m.Address != "" })
	}
	if is(working) && is(faulty) {
		reason += "; some nodes still reach it"
	}
	return finding{verdict: bad, reason: reason}
}

func (f fleet) worstNode() finding {
	var found []finding
	states := map[nodeState]int{}
	for _, m := range f.members {
		states[m.state]++
		found = append(found, finding{verdict: m.verdict, reason: m.name() + ": " + m.reason})
	}
	okReason := count(states[working], "node") + " ready"
	if n := states[inTransition]; n > 0 {
		okReason += fmt.Sprintf(", %d starting or draining", n)
	}
	return worst(found, okReason)
}

// restartAllowance is how long a service may be without a node after a clean stop.
const restartAllowance = 30 * time.Second

// absence says why a service has no node at work. If it has one, the finding is empty.
func (f fleet) absence(service string) finding {
	var last, faultyNode *member
	changing := false
	for i, m := range f.members {
		if _, runs := m.Service(service); !runs {
			continue
		}
		switch {
		case m.state == working:
			return finding{}
		case m.state == faulty:
			faultyNode = &f.members[i]
		case m.state == inTransition || m.Phase == nodes.Stopped && m.Silence < restartAllowance:
			changing = true
		case last == nil || m.Silence < last.Silence:
			last = &f.members[i]
		}
	}
	switch {
	case faultyNode != nil:
		return finding{bad, service + " has no node at work, since " + faultyNode.ID + " is not", checkNodes}
	case changing:
		return finding{reason: service + " is between nodes, as in a restart"}
	case last != nil:
		return finding{verdict: bad, reason: fmt.Sprintf("no node runs %s; the last was heard from %s ago", service, formatDuration(last.Silence))}
	}
	return finding{verdict: bad, reason: "no node has ever run " + service + ", which the config needs"}
}

func (f fleet) services() finding {
	var found []finding
	var notes, running []string
	for _, service := range slices.Sorted(maps.Keys(f.needs)) {
		if !f.needs[service] {
			continue
		}
		if absence := f.absence(service); absence.reason == "" {
			running = append(running, service)
		} else {
			found, notes = append(found, absence), append(notes, absence.reason)
		}
	}
	if len(running) > 0 {
		notes = append(notes, "running: "+strings.Join(running, ", "))
	}
	return worst(found, strings.Join(notes, "; "))
}
