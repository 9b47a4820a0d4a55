package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

func (s *server) CloseGate(ctx context.Context, call *pb.CloseGateRequest) (_ *pb.GateResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err := cmp.Or(err, checkText("the reason", call.Reason), access.Check(ctx, call.Partition)); err != nil {
		return nil, err
	}
	// A gate on a misspelt queue would hold nothing, and look as if it did.
	if call.Partition != "" {
		if _, err := s.queue(ctx, call.Partition); err != nil {
			return nil, err
		}
	}
	closure := consumergate.Closure{Group: call.Group, Partition: call.Partition, Reason: call.Reason, CreatedBy: by, CreatedAt: time.Now()}
	return s.setGate(ctx, closure, func(b consumergate.Backend) error {
		return s.recordedOutside(ctx, gateAction(entity.ActionCloseGate, closure), func(ctx context.Context) error { return b.Close(ctx, closure) })
	})
}

func (s *server) OpenGate(ctx context.Context, call *pb.OpenGateRequest) (_ *pb.GateResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err := cmp.Or(err, checkText("the reason", call.Reason), entity.CheckLength("the partition", call.Partition), access.Check(ctx, call.Partition)); err != nil {
		return nil, err
	}
	gate := consumergate.Closure{Group: call.Group, Partition: call.Partition, Reason: call.Reason, CreatedBy: by}
	return s.setGate(ctx, gate, func(b consumergate.Backend) error {
		open := func(ctx context.Context) error { return b.Open(ctx, call.Group, call.Partition) }
		if err := s.recordedOutside(ctx, gateAction(entity.ActionOpenGate, gate), open); err != nil {
			return err
		}
		if s.Logger != nil {
			s.Logger.Infow("a gate was opened", "group", call.Group, "partition", call.Partition, "by", by, "reason", call.Reason)
		}
		closed, err := b.Gates(ctx)
		for _, c := range closed {
			if c.Covers(call.Group, call.Partition) {
				return status.Errorf(codes.FailedPrecondition, "%s is still closed for every queue; open it with no partition", call.Group)
			}
		}
		return err
	})
}

func gateAction(kind entity.ActionKind, gate consumergate.Closure) entity.Action {
	return entity.Action{Queue: gate.Partition, Kind: kind, Subject: gate.Group, Detail: gate.Reason, By: gate.CreatedBy}
}

// setGate applies set to the backend that the gate's service obeys.
func (s *server) setGate(ctx context.Context, gate consumergate.Closure, set func(consumergate.Backend) error) (*pb.GateResponse, error) {
	entries, err := s.monitor.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	known := groups(entries)
	service, ok := known[gate.Group]
	if !ok {
		// No node has this group, but a gate may be left from a stage that was removed,
		// and it must be possible to open that.
		list, err := s.gates(ctx, entries)
		if err != nil {
			return nil, err
		}
		ok = slices.ContainsFunc(list.Gates, func(g *pb.Gate) bool { return g.Group == gate.Group })
	}
	if !ok {
		return nil, entity.Errorf(entity.ErrNotFound, "there is no group %.255q; the groups are: %s",
			gate.Group, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	backend := s.gatesOf(entries, service)
	err = set(backend)
	if errors.Is(err, consumergate.ErrDisabled) {
		remedy := `"gates: db"`
		if service != topickey.Stovepipe {
			remedy += " or CONSUMER_GATE_DIR"
		}
		return nil, status.Errorf(codes.FailedPrecondition, "the %s's gate backend is noop, so nothing would stop; give it %s", service, remedy)
	}
	return &pb.GateResponse{Gate: gateToWire(gate, backend)}, err
}

func (s *server) ListGates(ctx context.Context, _ *pb.ListGatesRequest) (_ *pb.ListGatesResponse, err error) {
	defer wire.AsStatus(&err)
	entries, err := s.monitor.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	list, err := s.gates(ctx, entries)
	if err != nil {
		return nil, err
	}
	// A gate on every queue holds the caller's too.
	caller := access.CallerOf(ctx)
	list.Gates = slices.DeleteFunc(list.Gates, func(g *pb.Gate) bool { return g.Partition != "" && !caller.Sees(g.Partition) })
	list.Parked = slices.DeleteFunc(list.Parked, func(p *pb.Parked) bool { return !caller.Sees(p.Partition) })
	return list, nil
}

// gates lists the closed gates, and this deployment's deliveries behind them. It leaves
// out what remains in a backend that its service no longer uses.
func (s *server) gates(ctx context.Context, entries []nodes.Entry) (*pb.ListGatesResponse, error) {
	list, services, topics := &pb.ListGatesResponse{}, groups(entries), nodes.Topics(entries)
	for _, backend := range s.backends(entries) {
		obeys := func(group string) bool { return s.gatesOf(entries, services[group]).Name() == backend.Name() }
		closed, err := backend.Gates(ctx)
		var parked []consumergate.Entry
		if err == nil && len(closed) > 0 {
			parked, err = backend.Parked(ctx)
		}
		if err != nil {
			return nil, err
		}
		for _, c := range closed {
			if obeys(c.Group) {
				list.Gates = append(list.Gates, gateToWire(c, backend))
			}
		}
		for _, e := range parked {
			if obeys(e.Group) && slices.ContainsFunc(topics, func(t nodes.Consumed) bool { return t.Name == e.Topic }) {
				list.Parked = append(list.Parked, &pb.Parked{
					Group: e.Group, Topic: e.Topic, Partition: e.Partition,
					MessageId: e.MessageID, Payload: wire.Text(string(e.Payload)), At: wire.Time(e.ParkedAt),
				})
			}
		}
	}
	slices.SortStableFunc(list.Gates, func(a, b *pb.Gate) int { return cmp.Compare(a.Group, b.Group) })
	return list, nil
}

func gateToWire(c consumergate.Closure, backend consumergate.Backend) *pb.Gate {
	return &pb.Gate{
		Group: wire.Text(c.Group), Partition: wire.Text(c.Partition), Reason: wire.Text(c.Reason), By: wire.Text(c.CreatedBy),
		At: wire.Time(c.CreatedAt), Backend: backend.Name(),
	}
}
