package health

import (
	"cmp"
	"math"
	"slices"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// A figure computes one number from the nodes' loads. The result is nil if there are
// no loads, or if one of them lacks a field that it needs.
type figure func([]*pb.Load) *float64

var (
	leases     = sum(func(l *pb.Load) *int32 { return l.Leases })
	inFlight   = sum(func(l *pb.Load) *int32 { return l.InFlight })
	capacity   = sum(func(l *pb.Load) *int32 { return l.Capacity })
	deliveries = sum(func(l *pb.Load) *int32 { return l.Deliveries })
)

func sum(part func(*pb.Load) *int32) figure {
	return func(loads []*pb.Load) *float64 {
		if len(loads) == 0 {
			return nil
		}
		var total float64
		for _, l := range loads {
			n := part(l)
			if n == nil {
				return nil
			}
			total += float64(*n)
		}
		return &total
	}
}

// deliveryP95 merges the bins, since percentiles cannot be added or averaged.
func deliveryP95(loads []*pb.Load) *float64 {
	n := deliveries(loads)
	if n == nil {
		return nil
	}
	var bins []*pb.Bin
	for _, l := range loads {
		bins = append(bins, l.Lateness...)
	}
	slices.SortFunc(bins, func(a, b *pb.Bin) int { return cmp.Compare(a.GetUpToSeconds(), b.GetUpToSeconds()) })
	var seen, bound float64
	for _, bin := range bins {
		if seen >= math.Ceil(*n*95/100) {
			break
		}
		seen, bound = seen+float64(bin.Count), bin.GetUpToSeconds()
	}
	return &bound
}

func asInt32(figure *float64) *int32 {
	if figure == nil {
		return nil
	}
	return new(int32(min(*figure, math.MaxInt32)))
}

func (f fleet) totals() []*pb.Total {
	return []*pb.Total{
		f.total("leases", "Leases", leases),
		f.total("in_flight", "In flight", inFlight),
		f.total("capacity", "Capacity", capacity),
		f.total("deliveries", "Recent deliveries", deliveries),
		f.total("delivery_p95_seconds", "Delivery p95", deliveryP95),
	}
}

func (f fleet) total(name, title string, of figure) *pb.Total {
	total := &pb.Total{Name: name, Title: title}
	var loads []*pb.Load
	var why []string
	for _, m := range f.members {
		switch {
		case m.state == gone:
		case m.status == nil:
			total.Missing, why = append(total.Missing, m.ID), append(why, "no answer from "+m.name())
		case of(m.status.Loads) == nil:
			total.Missing, why = append(total.Missing, m.ID), append(why, m.name()+" is too old to report it")
		default:
			loads = append(loads, m.status.Loads...)
		}
	}
	if f.readErr != nil {
		why = append(why, "without the database there may be nodes that the gateway does not know of")
	}
	if total.Withheld = strings.Join(why, "; "); total.Withheld == "" {
		total.Value = cmp.Or(of(loads), new(0.0))
	}
	return total
}

// missingFigures returns a finding for each node that should have reported its load
// and has not. A node that is starting or draining is not expected to.
func (f fleet) missingFigures() (found []finding) {
	for _, m := range f.members {
		if m.verdict != ok && (m.status == nil || !m.reportsAll()) {
			found = append(found, finding{watch, "not known without the figures of " + m.name(), checkNodes})
		}
	}
	return found
}
