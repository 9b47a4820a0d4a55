package gateway

import (
	"cmp"
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

func (s *server) ListQueues(ctx context.Context, _ *pb.ListQueuesRequest) (_ *pb.ListQueuesResponse, err error) {
	defer wire.AsStatus(&err)
	queues, err := s.visible.List(ctx)
	if err != nil {
		return nil, err
	}
	list := &pb.ListQueuesResponse{}
	for _, queue := range queues {
		state, err := s.orchestrator.Queue(ctx, queue.Name)
		if err != nil {
			return nil, err
		}
		m := queueToWire(queue, state)
		to, _ := destination.LocatorOf(queue, s.SourceControl).Destination()
		to = to.Or(state.Config.Destination)
		m.Repository, m.Branch = to.Repository, to.Branch
		list.Queues = append(list.Queues, m)
	}
	return list, nil
}

func (s *server) Pause(ctx context.Context, call *pb.PauseRequest) (_ *pb.PauseResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err := cmp.Or(err, checkText("the reason", call.Reason)); err != nil {
		return nil, err
	}
	return s.sendPauseOrder(ctx, call.Queue, &pb.PauseOrder{Pause: &pb.Pause{By: by, Reason: call.Reason}}, entity.Action{Kind: entity.ActionPause, By: by, Detail: call.Reason})
}

func (s *server) Resume(ctx context.Context, call *pb.ResumeRequest) (_ *pb.PauseResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err != nil {
		return nil, err
	}
	return s.sendPauseOrder(ctx, call.Queue, &pb.PauseOrder{}, entity.Action{Kind: entity.ActionResume, By: by})
}

// pauseSequence numbers the orders to pause, resume, freeze and unfreeze. No queue can have its name.
const pauseSequence = "#pause"

// sendPauseOrder numbers an order, sends it to the orchestrator, records the action, and waits briefly to see its effect.
func (s *server) sendPauseOrder(ctx context.Context, name string, order *pb.PauseOrder, action entity.Action) (*pb.PauseResponse, error) {
	queue, err := s.queue(ctx, name)
	if err != nil {
		return nil, err
	}
	number := &order.Number
	if order.Freeze != nil {
		number = &order.Freeze.Number
	}
	if *number, err = s.Counter.Next(ctx, pauseSequence); err != nil {
		return nil, err
	}
	action.Queue = queue.Name
	err = s.recorded(ctx, action, func(ctx context.Context) error {
		return stage.Send(ctx, s.publisher, queue.Name, stage.Message{Topic: topickey.Pause, Body: order})
	})
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(verdictWait); ; {
		state, err := s.orchestrator.Queue(ctx, queue.Name)
		if err != nil {
			return nil, err
		}
		pending := state.PauseOrder < order.Number || state.FreezeOrder < order.Freeze.GetNumber()
		if !pending || time.Now().After(deadline) {
			return &pb.PauseResponse{Queue: queueToWire(queue, state), Pending: pending}, nil
		}
		if err := lifecycle.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func queueToWire(settings queueconfig.Queue, q storage.Queue) *pb.Queue {
	m := &pb.Queue{Name: settings.Name, Trunk: string(q.Trunk), TrunkHealth: cmp.Or(string(q.Health), "unknown"), Flakes: q.Flakes}
	now := time.Now()
	m.Freeze, m.NextFreeze = freezeToWire(q.Freezes.At(settings.Freezes, now)), freezeToWire(settings.Freezes.Next(now))
	if q.Pause != nil {
		m.Pause = &pb.Pause{By: q.Pause.By, Reason: q.Pause.Reason, At: wire.Time(q.Pause.At)}
	}
	return m
}
