package orchestrator

import (
	"context"
	"slices"
	"strings"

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
	return d.letIn(ctx, in, queue, requests)
}

// letIn validates requests that are outside the plan, and sends on those that have no obstacle.
func (d Deps) letIn(ctx context.Context, in consumer.Delivery, queue storage.Queue, requests []storage.Request) error {
	cfg, err := d.QueueConfig.Get(ctx, in.Partition)
	if err != nil {
		return err
	}
	check, tested := validator.Check{}, map[entity.RequestID]*entity.Tested{}
	if cfg.ReuseChecks {
		check.Vouch = func(id entity.RequestID, t entity.Tested) { tested[id] = &t }
	}
	obstacles, err := d.findObstacles(ctx, in.Partition, queue, requests, check)
	if err != nil {
		return err
	}
	return d.step(ctx, in, func(ctx context.Context, s *step) error {
		for _, r := range withoutFaulty(requests, obstacles) {
			if err := s.sendToCheck(ctx, r, tested[r.ID]); err != nil {
				return err
			}
		}
		for _, r := range requests {
			// One that begins to wait is checked too, though only to learn its commits.
			waits := func(f entity.Fault) bool { return f.Request == r.ID.Number && f.Status == entity.Waiting }
			if r.Status == entity.Checking && r.Commits == nil && slices.ContainsFunc(obstacles, waits) {
				s.orderCheck(r)
			}
		}
		return s.applyObstacles(ctx, obstacles)
	})
}

// sendToCheck has runway check a validated request against trunk.
func (s *step) sendToCheck(ctx context.Context, r storage.Request, tested *entity.Tested) error {
	s.orderCheck(r)
	if tested == nil && !slices.Contains(s.queue.Waiting, r.ID.Number) {
		return nil
	}
	r, err := s.request(ctx, r.ID.Number)
	if err != nil || r.Status != entity.Waiting && r.Status != entity.Checking {
		return err
	}
	r.Status, r.Reason, r.Tested = entity.Checking, "it meets the rules; checking that it applies to trunk", tested
	return s.save(ctx, r)
}

// orderCheck asks runway whether a request applies to today's trunk.
func (s *step) orderCheck(r storage.Request) {
	s.send(topickey.MergeConflictCheck, &pb.CheckOrder{Request: s.forRunway(r), KnownTrunk: string(s.queue.Trunk)})
}

// withoutFaulty returns the requests that none of the faults is about.
func withoutFaulty(requests []storage.Request, faults []entity.Fault) []storage.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r storage.Request) bool {
		return slices.ContainsFunc(faults, func(f entity.Fault) bool { return f.Request == r.ID.Number })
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

// findObstacles returns a fault for each request that may not land on the queue's trunk now.
// It completes check, which says what kind of check this is.
func (d Deps) findObstacles(ctx context.Context, name string, q storage.Queue, requests []storage.Request, check validator.Check) ([]entity.Fault, error) {
	misdirected, err := d.findMisdirected(ctx, name, q, requests)
	if check.Requests = submissions(withoutFaulty(requests, misdirected)...); err != nil || len(check.Requests) == 0 {
		return misdirected, err
	}
	unwanted, err := d.findUnwanted(destination.Expect(ctx, q.Config.Destination), name, check)
	return append(misdirected, unwanted...), err
}

// findUnwanted returns a fault for each request that the validator objects to. Its status is
// waiting if all of the objections may pass.
func (d Deps) findUnwanted(ctx context.Context, queue string, check validator.Check) ([]entity.Fault, error) {
	v, err := d.validator(queue)
	if err != nil {
		return nil, err
	}
	polled, err := d.Storage.Gateway().PollState(ctx, queue)
	if err != nil {
		return nil, err
	}
	check.OrdersReadTo = polled.Since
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
	// This is read before what has landed, so that a change which lands meanwhile is in one of the two.
	landing, err := d.changesWithRunway(ctx, queue)
	if err != nil {
		return nil, err
	}
	var unwanted []entity.Fault
	for _, o := range objections {
		// The forge shows a pull request as merged before runway has said so. If it does not land
		// after all, the request that is stacked on it is validated again before it can.
		if !o.Waits && slices.ContainsFunc(landing, func(c entity.Change) bool { return c.URI == o.Change.URI }) {
			continue
		}
		i := slices.IndexFunc(unwanted, func(f entity.Fault) bool { return f.Request == o.Request.Number })
		if i >= 0 && unwanted[i].Status != entity.Waiting {
			continue
		}
		// A change that is on trunk, by hand or by an earlier request, cannot be kept
		// off it. That it has since been closed is no reason to drop the rest of a stack.
		// A request that was already waiting is not looked for again at every poll.
		var merged bool
		if !o.Waits || !check.Glance {
			if merged, err = d.hasLanded(ctx, source, queue, trunk, o.Change.Head); err == nil && !merged {
				merged, err = source.Contains(ctx, trunk, o.Change.Head)
			}
		}
		fault := entity.Fault{Request: o.Request.Number, Status: entity.Cancelled, Reason: o.Reason}
		if o.Waits {
			fault.Status = entity.Waiting
		}
		switch {
		case err != nil:
			return nil, err
		case merged:
		case i < 0:
			unwanted = append(unwanted, fault)
		case !o.Waits:
			unwanted[i] = fault
		case !strings.Contains(unwanted[i].Reason, o.Reason):
			unwanted[i].Reason += "; " + o.Reason
		}
	}
	return unwanted, nil
}

func submissions(requests ...storage.Request) []entity.Submission {
	return wire.Map(requests, func(r storage.Request) entity.Submission { return r.Submission })
}
