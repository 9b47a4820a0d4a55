package runway

import (
	"context"
	"errors"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// check tries each request by itself on today's trunk, and pushes nothing.
func (d Deps) check(ctx context.Context, in consumer.Delivery, orders []*pb.CheckOrder) error {
	var results []*pb.CheckResult
	for len(orders) > 0 {
		to, n := wire.DestinationOf(orders[0].Request), 1
		for n < len(orders) && wire.DestinationOf(orders[n].Request) == to {
			n++
		}
		more, err := d.tryAll(destination.Expect(ctx, to), in, orders[:n])
		if isMismatch(err) {
			more = wire.Map(orders[:n], func(m *pb.CheckOrder) *pb.CheckResult {
				return &pb.CheckResult{Request: numberOf(m.Request), Fault: wire.Fault(faultOf(err))}
			})
		} else if err != nil {
			return err
		}
		results, orders = append(results, more...), orders[n:]
	}
	return answerCheck(ctx, in, results...)
}

// tryAll tries requests that have one destination.
func (d Deps) tryAll(ctx context.Context, in consumer.Delivery, orders []*pb.CheckOrder) ([]*pb.CheckResult, error) {
	git, err := d.awaitMerger(ctx, in)
	if err != nil {
		return nil, err
	}
	requests, err := parseRequests(wire.Map(orders, (*pb.CheckOrder).GetRequest))
	if err != nil {
		return nil, err
	}
	if err := extension.Prefetch(ctx, git, requests); err != nil {
		return nil, err
	}
	remote, err := git.Observe(ctx)
	if err != nil {
		return nil, err
	}
	queue, err := d.Storage.Orchestrator().Queue(ctx, in.Partition)
	if err != nil {
		return nil, err
	}
	results := make([]*pb.CheckResult, len(orders))
	for i, m := range orders {
		if results[i], err = d.try(ctx, git, in.Partition, queue.SettledTrunk(remote.Trunk), m); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (d Deps) try(ctx context.Context, git merger.Merger, queue string, trunk entity.SHA, m *pb.CheckOrder) (*pb.CheckResult, error) {
	result := &pb.CheckResult{Request: numberOf(m.Request), KnownTrunk: m.KnownTrunk, Trunk: string(trunk)}
	applied, err := d.combine(ctx, git, queue, trunk, m.Request)
	if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
		result.Fault, result.Commits = wire.Fault(&obstacle.Fault), wire.Strings[string](obstacle.Commits)
		return result, nil
	}
	if err != nil {
		return nil, err
	}
	result.Commits = wire.Map(applied[0].Copies, func(c entity.Copy) string { return string(c.Source) })
	if len(result.Commits) == 0 {
		result.LandedAs = string(applied[0].Last)
	}
	return result, nil
}

func (Deps) checkFailed(ctx context.Context, in consumer.Delivery, m *pb.CheckOrder) error {
	fault := wire.GaveUp("try the request on trunk", in.Cause)
	return answerCheck(ctx, in, &pb.CheckResult{Request: numberOf(m.Request), Fault: wire.Fault(fault)})
}

func answerCheck(ctx context.Context, in consumer.Delivery, results ...*pb.CheckResult) error {
	return stage.Send(ctx, in.Publisher, in.Partition, wire.Map(results, func(result *pb.CheckResult) stage.Message {
		return stage.Message{Topic: topickey.MergeConflictSignal, Body: result}
	})...)
}
