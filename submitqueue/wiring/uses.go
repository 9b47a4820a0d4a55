package wiring

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
)

// uses are the deliveries and calls in progress. Each may still have a repository that
// was looked up before the queues were replaced.
type uses struct {
	mu     sync.Mutex
	active map[*use]struct{}
}

type use struct {
	// queue is anyQueue for a call, which may not name its queue.
	queue   string
	waiters []func()
}

const anyQueue = ""

func (u *uses) begin(queue string) (end func()) {
	one := &use{queue: queue}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.active[one] = struct{}{}
	return func() {
		u.mu.Lock()
		delete(u.active, one)
		u.mu.Unlock()
		for _, waiter := range one.waiters {
			waiter()
		}
	}
}

// after calls f once the work that is now in progress for a queue has ended.
func (u *uses) after(queue string, f func()) {
	var left atomic.Int64
	oneEnded := func() {
		if left.Add(-1) == 0 {
			f()
		}
	}
	left.Add(1) // so that f is not called before all are counted
	defer oneEnded()
	u.mu.Lock()
	defer u.mu.Unlock()
	for one := range u.active {
		if one.queue == queue || one.queue == anyQueue {
			left.Add(1)
			one.waiters = append(one.waiters, oneEnded)
		}
	}
}

// following returns the stages with their deliveries counted as uses, and their jobs restarted by [Set.Replace].
func following[D any](s *Set, stages []pipeline.Stage[D]) []pipeline.Stage[D] {
	stages = slices.Clone(stages)
	for i, stage := range stages {
		stages[i].New, stages[i].DLQ = counted(&s.uses, stage.New), counted(&s.uses, stage.DLQ)
		if stage.Job != nil {
			stages[i].Job = func(d D, opts ...pipeline.Option) lifecycle.Component { return s.newJob(stage.Job(d, opts...)) }
		}
	}
	return stages
}

func counted[D any](u *uses, construct func(D) (consumer.Controller, error)) func(D) (consumer.Controller, error) {
	if construct == nil {
		return nil
	}
	return func(d D) (consumer.Controller, error) {
		controller, err := construct(d)
		if err != nil || controller == nil {
			return nil, err
		}
		return consumer.ControllerFunc(func(ctx context.Context, in consumer.Delivery) error {
			defer u.begin(in.Partition)()
			return controller.Process(ctx, in)
		}), nil
	}
}

// countedCalls counts the gateway's calls that use a repository.
type countedCalls struct {
	pb.GatewayServer
	uses *uses
}

func (c countedCalls) Land(ctx context.Context, call *pb.LandRequest) (*pb.Request, error) {
	defer c.uses.begin(anyQueue)()
	return c.GatewayServer.Land(ctx, call)
}

func (c countedCalls) Preview(ctx context.Context, call *pb.LandRequest) (*pb.PreviewResponse, error) {
	defer c.uses.begin(anyQueue)()
	return c.GatewayServer.Preview(ctx, call)
}

func (c countedCalls) Try(ctx context.Context, call *pb.TryRequest) (*pb.Request, error) {
	defer c.uses.begin(anyQueue)()
	return c.GatewayServer.Try(ctx, call)
}

func (c countedCalls) Retry(ctx context.Context, call *pb.RetryRequest) (*pb.Request, error) {
	defer c.uses.begin(anyQueue)()
	return c.GatewayServer.Retry(ctx, call)
}

func (c countedCalls) Revert(ctx context.Context, call *pb.RevertRequest) (*pb.Request, error) {
	defer c.uses.begin(anyQueue)()
	return c.GatewayServer.Revert(ctx, call)
}

func (c countedCalls) Audit(ctx context.Context, call *pb.AuditRequest) (*pb.AuditResponse, error) {
	defer c.uses.begin(anyQueue)()
	return c.GatewayServer.Audit(ctx, call)
}
