package health

import (
	"cmp"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
)

// latenessBounds are those of a stage's bins.
var latenessBounds = []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute}

// recovered applies to long deliveries, such as builds. Once one has run for this long, the
// failures before it count as over. A subpartition forgets them only when the delivery ends.
const recovered = 2 * time.Minute

// A stage is one topic, as the database and the nodes at work see it.
type stage struct {
	nodes.Topic
	messagequeue.TopicStats
	service string
	// retired is set if the service's current nodes no longer consume the topic.
	retired bool
	// shortDeliveries is set if its deliveries are known to be short, so that a long one has hung.
	shortDeliveries bool
	loads           []*pb.Load

	// Each message is counted in one of these.
	due, inFlight, held, retrying, parked int

	lateness  []int
	oldestDue time.Duration
	// waiting is how many deliveries the due messages need. queued is the longest run of
	// those that must be made one after another.
	waiting, queued int
	lapsed          int
	lapsedFor       time.Duration
	// failing is the subpartitions that have been failing for longest.
	failing messagequeue.LaneGroup
}

// stages returns every topic that any node has registered, by service.
func stages(f facts, members []member) []stage {
	var entries []nodes.Entry
	for _, s := range f.nodes {
		entries = append(entries, s.Entry)
	}
	var all []stage
	for _, known := range nodes.Topics(entries) {
		s := stage{Topic: known.Topic, service: known.Service, retired: known.Retired, lateness: make([]int, len(latenessBounds)+1)}
		_, builtIn := f.needs[s.service]
		s.shortDeliveries = builtIn && !slices.Contains(f.longRunning, s.Group)
		for _, m := range members {
			for _, l := range m.status.GetLoads() {
				if m.state == working && l.Topic == s.Name {
					s.loads = append(s.loads, l)
				}
			}
		}
		stats := f.queues
		if s.Role == nodes.Outbox {
			stats = f.outbox
		}
		s.TopicStats = stats.Topics[s.Name]
		for _, g := range stats.Lanes {
			if g.Topic == s.Name {
				s.add(g, gateOn(f.gates, s.Group, g.Partition))
			}
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b stage) int { return cmp.Compare(a.service, b.service) })
	return all
}

// gateOn returns the closed gate that covers a partition, or nil.
func gateOn(gates []*pb.Gate, group, partition string) *pb.Gate {
	for _, g := range gates {
		if g.Group == group && cmp.Or(g.Partition, partition) == partition {
			return g
		}
	}
	return nil
}

func (s *stage) add(g messagequeue.LaneGroup, gate *pb.Gate) {
	switch {
	case g.State == messagequeue.Deferred && g.FailingFor == 0:
		s.held += g.Messages
		return
	case gate != nil && g.State == messagequeue.Leased && gate.Backend == "db":
		// Only this backend blocks a subpartition without leasing it.
		s.inFlight, s.parked = s.inFlight+g.Lanes, s.parked+g.Messages-g.Lanes
		return
	case gate != nil:
		s.parked += g.Messages
		return
	}
	if g.State == messagequeue.Leased && !s.shortDeliveries && s.longestRunning() >= recovered {
		g.FailingFor = 0
	} else if g.State == messagequeue.Leased && g.FailingFor > 0 {
		// It is known to have failed only until this attempt began.
		g.FailingFor = max(g.FailingFor-s.longestRunning(), 1)
	}
	if g.FailingFor > s.failing.FailingFor {
		s.failing = g
	}
	waiting := g.Messages
	switch g.State {
	case messagequeue.Deferred:
		s.retrying += g.Messages
		return
	case messagequeue.Leased:
		s.inFlight, waiting = s.inFlight+g.Lanes, waiting-g.Lanes
	case messagequeue.Lapsed:
		s.lapsed, s.lapsedFor = s.lapsed+g.Lanes, max(s.lapsedFor, g.Late)
		fallthrough
	case messagequeue.Due:
		bin, _ := slices.BinarySearch(latenessBounds, g.Late)
		s.lateness[bin] += g.Lanes
		s.oldestDue = max(s.oldestDue, g.Late)
	}
	s.due += waiting
	switch {
	case g.FailingFor > 0: // the holds check reports these
	case s.Coalesce:
		s.waiting, s.queued = s.waiting+min(waiting, g.Lanes), max(s.queued, min(g.Deepest-1, 1))
	default:
		s.waiting, s.queued = s.waiting+waiting, max(s.queued, g.Deepest-1)
	}
}

func (s stage) longestRunning() (longest time.Duration) {
	for _, l := range s.loads {
		longest = max(longest, seconds(l.GetLongestRunningSeconds()))
	}
	return longest
}

// occupancy is the share of the stage's workers that are busy.
func (s stage) occupancy() float64 {
	if busy, most := inFlight(s.loads), capacity(s.loads); busy != nil && most != nil && *most > 0 {
		return *busy / *most
	}
	return 0
}

// timeToClear estimates how long the due messages will take, at the recent pace.
func (s stage) timeToClear() time.Duration {
	var mean float64
	for _, l := range s.loads {
		mean = max(mean, l.GetMeanSeconds())
	}
	rounds := float64(s.queued)
	if most := capacity(s.loads); most != nil && *most > 0 {
		rounds = max(rounds, float64(s.waiting) / *most)
	}
	if s.queued > 0 {
		// A controller that hangs ends no delivery, and so has no mean.
		return max(seconds(rounds*mean), s.longestRunning())
	}
	return seconds(rounds * mean)
}

func (s stage) shown() bool {
	busy := s.due+s.inFlight+s.held+s.retrying+s.parked+s.In+s.Out+s.DeadLetters > 0
	return busy || s.Role != nodes.Reconciler && !s.retired
}

func (s stage) name() string {
	if s.Role == nodes.Reconciler {
		return "the reconciler of " + s.Group
	}
	return s.Group
}

func (s stage) row() *pb.StageHealth {
	row := &pb.StageHealth{
		Service: s.service, Group: s.Group, Topic: s.Name, Kind: string(s.Role),
		Due: int32(s.due), InFlight: int32(s.inFlight), Held: int32(s.held), Retrying: int32(s.retrying), Parked: int32(s.parked),
		DeadLetters: int32(s.DeadLetters), OldestDueSeconds: s.oldestDue.Seconds(),
		FlowIn: int32(s.In), FlowOut: int32(s.Out), FlowNet: int32(s.In - s.Out),
	}
	for i, n := range s.lateness {
		bin := &pb.Bin{Count: int32(n)}
		if i < len(latenessBounds) {
			bin.UpToSeconds = new(latenessBounds[i].Seconds())
		}
		row.Lateness = append(row.Lateness, bin)
	}
	return row
}
