package orchestrator

import (
	"context"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// validate sends the requests that are still wanted to be checked against trunk.
func (d Deps) validate(ctx context.Context, in consumer.Delivery, orders []*pb.ValidateOrder) error {
	requests, err := readRequests(ctx, d.Storage.Orchestrator(), in.Partition, wire.Map(orders, (*pb.ValidateOrder).GetRequest))
	requests = slices.DeleteFunc(requests, func(r storage.Request) bool { return r.Status.Terminal() })
	if err != nil || len(requests) == 0 {
		return err
	}
	d, queue, err := d.catchUpWithDefault(ctx, in, requests)
	if err != nil {
		return err
	}
	unwanted, err := d.findObstacles(ctx, in.Partition, queue, requests)
	if err != nil {
		return err
	}
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		for _, r := range requests {
			if !slices.ContainsFunc(unwanted, func(f entity.Fault) bool { return f.Request == r.ID.Number }) {
				s.send(topickey.MergeConflictCheck, &pb.CheckOrder{Request: s.forRunway(r), KnownTrunk: string(s.queue.Trunk)})
			}
		}
		return s.endAll(ctx, unwanted)
	})
}

func (d Deps) validateFailed(ctx context.Context, in consumer.Delivery, m *pb.ValidateOrder) error {
	return d.giveUp(ctx, in, m.Request, "validate the request")
}

func (d Deps) validator(queue string) (validator.Validator, error) {
	if d.Validator != nil {
		return d.Validator.For(validator.Config{QueueName: queue})
	}
	provider, err := d.ChangeProvider.For(changeprovider.Config{QueueName: queue})
	return samehead.WithDeclared(provider), err
}

// findObstacles returns a fault for each request that may not land on the queue's trunk.
func (d Deps) findObstacles(ctx context.Context, name string, q storage.Queue, requests []storage.Request) ([]entity.Fault, error) {
	misdirected, err := d.findMisdirected(ctx, name, q, requests)
	rest := slices.DeleteFunc(submissions(requests...), func(r entity.Submission) bool {
		return slices.ContainsFunc(misdirected, func(f entity.Fault) bool { return f.Request == r.ID.Number })
	})
	if err != nil || len(rest) == 0 {
		return misdirected, err
	}
	unwanted, err := d.findUnwanted(destination.Expect(ctx, q.Config.Destination), name, validator.Check{Requests: rest})
	return append(misdirected, unwanted...), err
}

// findUnwanted returns a fault for each request that the validator objects to.
func (d Deps) findUnwanted(ctx context.Context, queue string, check validator.Check) ([]entity.Fault, error) {
	v, err := d.validator(queue)
	if err != nil {
		return nil, err
	}
	objections, err := validator.RequireReview(ctx, v, check)
	if err != nil || len(objections) == 0 {
		return nil, err
	}

	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: queue})
	if err != nil {
		return nil, err
	}
	trunk, err := source.Trunk(ctx)
	if err != nil {
		return nil, err
	}
	var unwanted []entity.Fault
	for _, o := range objections {
		if slices.ContainsFunc(unwanted, func(f entity.Fault) bool { return f.Request == o.Request.Number }) {
			continue
		}
		// A change that is on trunk, by hand or by an earlier request, cannot be kept
		// off it. That it has since been closed is no reason to drop the rest of a stack.
		merged, err := d.hasLanded(ctx, source, queue, trunk, o.Change.Head)
		if err == nil && !merged {
			merged, err = source.Contains(ctx, trunk, o.Change.Head)
		}
		if err != nil {
			return nil, err
		}
		if !merged {
			unwanted = append(unwanted, entity.Fault{Request: o.Request.Number, Status: entity.Cancelled, Reason: o.Reason})
		}
	}
	return unwanted, nil
}

func submissions(requests ...storage.Request) []entity.Submission {
	return wire.Map(requests, func(r storage.Request) entity.Submission { return r.Submission })
}

func (s *step) endAll(ctx context.Context, faults []entity.Fault) error {
	for _, f := range faults {
		if err := s.end(ctx, f.Request, endingOf(&f)); err != nil {
			return err
		}
	}
	return nil
}
