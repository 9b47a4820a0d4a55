package runway

import (
	"context"
	"errors"
	"time"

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
	known, err := d.knowsTrunk(ctx, in, remote.Trunk)
	if err != nil {
		return nil, err
	}
	results := make([]*pb.CheckResult, len(orders))
	for i, m := range orders {
		if results[i], err = d.try(ctx, git, in.Partition, remote.Trunk, m); err != nil {
			return nil, err
		}
		if known {
			results[i].KnownTrunk = string(remote.Trunk)
		}
	}
	return results, nil
}

// knowsTrunk reports whether the queue has recorded the commit at which trunk was found, or is
// pushing it. If trunk is anywhere else while runway has a push, the delivery is held until that
// push has its result. Before then the orchestrator cannot record an outside push, and the ledger
// may lack the commits that a forge has made.
func (d Deps) knowsTrunk(ctx context.Context, in consumer.Delivery, found entity.SHA) (bool, error) {
	queue, err := d.Storage.Orchestrator().Queue(ctx, in.Partition)
	switch {
	case err != nil:
		return false, err
	case found == queue.Trunk:
		return true, nil
	case queue.Push == nil || !queue.Push.Handed:
		return false, nil
	case !queue.Push.ByForge:
		record, err := push{Deps: d, in: in, order: &pb.MergeOrder{Push: queue.Push.Number}}.read(ctx)
		if err != nil {
			return false, err
		}
		if record.Requests != nil && tipOf(record) == found {
			return true, nil
		}
	}
	return false, lookAgain(time.Since(queue.Push.HandedAt).Abs())
}

func (d Deps) try(ctx context.Context, git merger.Merger, queue string, trunk entity.SHA, m *pb.CheckOrder) (*pb.CheckResult, error) {
	result := &pb.CheckResult{Request: numberOf(m.Request), KnownTrunk: m.KnownTrunk, Trunk: string(trunk)}
	recipe, err := d.recipe(queue, trunk, m.Request)
	if err != nil {
		return nil, err
	}
	recipe.ListCommits = entity.MaxListedCommits
	applied, err := git.Combine(ctx, recipe)
	if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
		result.Fault, result.Commits = wire.Fault(&obstacle.Fault), wire.Strings[string](obstacle.Commits)
		result.Listed, result.CommitCount, result.Authors = wire.Commits(obstacle.Described)
		return result, nil
	}
	if err != nil {
		return nil, err
	}
	result.Commits = wire.Map(applied[0].Copies, func(c entity.Copy) string { return string(c.Source) })
	result.Listed, result.CommitCount, result.Authors = wire.Commits(applied[0].Described)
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
