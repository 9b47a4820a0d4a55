package gateway

import (
	"cmp"
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

func (s *server) ListQueues(ctx context.Context, _ *pb.ListQueuesRequest) (_ *pb.ListQueuesResponse, err error) {
	defer wire.AsStatus(&err)
	queues, err := s.QueueConfig.List(ctx)
	if err != nil {
		return nil, err
	}
	list := &pb.ListQueuesResponse{}
	for _, queue := range queues {
		state, err := s.orchestrator.Queue(ctx, queue.Name)
		if err != nil {
			return nil, err
		}
		list.Queues = append(list.Queues, queueToWire(queue.Name, state))
	}
	return list, nil
}

func (s *server) Pause(ctx context.Context, call *pb.PauseRequest) (_ *pb.PauseResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err := cmp.Or(err, checkText("the reason", call.Reason)); err != nil {
		return nil, err
	}
	return s.setPause(ctx, call.Queue, &pb.Pause{By: by, Reason: call.Reason})
}

func (s *server) Resume(ctx context.Context, call *pb.ResumeRequest) (_ *pb.PauseResponse, err error) {
	defer wire.AsStatus(&err)
	return s.setPause(ctx, call.Queue, nil)
}

// pauseSequence numbers the orders to pause and resume. No queue can have its name.
const pauseSequence = "#pause"

// setPause asks the orchestrator for a pause, or for none, and waits briefly to see it.
func (s *server) setPause(ctx context.Context, name string, pause *pb.Pause) (*pb.PauseResponse, error) {
	queue, err := s.queue(ctx, name)
	if err != nil {
		return nil, err
	}
	order := &pb.PauseOrder{Pause: pause}
	if order.Number, err = s.Counter.Next(ctx, pauseSequence); err != nil {
		return nil, err
	}
	if err := stage.Send(ctx, s.publisher, queue.Name, stage.Message{Topic: topickey.Pause, Body: order}); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(verdictWait); ; {
		state, err := s.orchestrator.Queue(ctx, queue.Name)
		if err != nil {
			return nil, err
		}
		if pending := state.PauseOrder < order.Number; !pending || time.Now().After(deadline) {
			return &pb.PauseResponse{Queue: queueToWire(queue.Name, state), Pending: pending}, nil
		}
		if err := lifecycle.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func queueToWire(name string, q storage.Queue) *pb.Queue {
	m := &pb.Queue{Name: name, Trunk: string(q.Trunk), TrunkHealth: cmp.Or(string(q.Health), "unknown"), Flakes: q.Flakes}
	if q.Pause != nil {
		m.Pause = &pb.Pause{By: q.Pause.By, Reason: q.Pause.Reason, At: wire.Time(q.Pause.At)}
	}
	return m
}
