package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/policy"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// speculate runs one pass of the planner on the events since the last pass, and carries out
// what it decides.
func (d Deps) speculate(ctx context.Context, in consumer.Delivery, _ *pb.Nudge) error {
	cfg, err := d.QueueConfig.Get(ctx, in.Partition)
	if err != nil {
		return err
	}
	// An analysis is too slow for a step. So a step that finds outside pushes changes nothing,
	// and is taken again once they have been analyzed.
	analyses := map[trunkMove]pushAnalysis{}
	for round := 0; ; round++ {
		var missing []trunkMove
		err := d.step(ctx, in, func(ctx context.Context, s *step) error {
			plan, err := s.store.Plan(ctx, s.name)
			if err != nil {
				return err
			}
			if missing = d.applyEvents(s, plan, analyses, round < analysisRounds); len(missing) > 0 {
				return nil
			}
			return d.plan(ctx, s, plan, cfg)
		})
		if err != nil || len(missing) == 0 {
			return err
		}
		for _, move := range missing {
			analyses[move] = d.analyzePush(ctx, in, move)
		}
	}
}

// plan runs the planner on a state that has been given the stored events.
func (d Deps) plan(ctx context.Context, s *step, plan *planner.State, cfg queueconfig.Queue) error {
	var finished []planner.BuildID
	for _, event := range s.queue.PlannerEvents {
		if event.Finished != nil {
			finished = append(finished, event.Finished.Build)
		}
	}
	s.queue.PlannerEvents = nil
	chosen := d.Policy
	if chosen == nil {
		chosen = policy.Policy{}
	}
	if err := s.endTries(ctx); err != nil {
		return err
	}
	input := cfg.Input(s.now, s.queue.Pause != nil)
	input.Frozen = s.frozen(cfg.Freezes)
	s.queue.PlannedFrozen = input.Frozen
	input.Workers -= keptForTries(cfg.Parallel, len(s.queue.Tries))
	if s.queue.SinglePushes > 0 {
		input.MaxBatch = 1
	}
	if s.queue.Mismatch.Unbuilt {
		input.Paused, input.CheckTrunk = true, true
	}
	decision, err := plan.Plan(chosen, input)
	if err != nil {
		return err
	}
	kind, err := d.candidateKind(s.name)
	if err != nil {
		return err
	}
	kind.reuseChecks = cfg.ReuseChecks
	// The push comes first, so that ending one of its requests calls it off.
	if err := s.proposePush(ctx, plan, decision.Land, cfg); err != nil {
		return err
	}
	if err := s.carryOut(ctx, plan, decision, kind); err != nil {
		return err
	}
	if err := s.scheduleTries(ctx, plan, cfg.Parallel, kind); err != nil {
		return err
	}
	s.resumeIfBuilt(plan.Trunk.Health)
	s.noteHealth(plan, cfg.Recheck)
	s.announceHealth(plan.Trunk)
	s.noteSetbacks(plan)
	if err := s.sweepAfter(ctx, plan, append(finished, decision.Stop...)); err != nil {
		return err
	}
	s.queue.Backlog.PlanCapacity = planCapacity(plan, input.Config)
	return s.store.SavePlan(ctx, s.name, plan)
}

func (s *step) carryOut(ctx context.Context, plan *planner.State, decision planner.Decision, kind candidateKind) error {
	for _, e := range decision.Ended {
		if err := s.applyEnding(ctx, e); err != nil {
			return err
		}
	}
	for _, id := range decision.Stop {
		if err := s.stopBuild(ctx, int64(id)); err != nil {
			return err
		}
	}
	for _, b := range decision.Start {
		if err := s.startBuild(ctx, plan, b, kind); err != nil {
			return err
		}
	}
	for _, id := range decision.Flakes {
		s.queue.Flakes++
		if err := s.markBuild(ctx, int64(id), func(b *entity.Build) { b.Flaky = true }); err != nil {
			return err
		}
	}
	for _, id := range decision.Cleared {
		if err := s.markBuild(ctx, int64(id), func(b *entity.Build) { b.Cleared = true }); err != nil {
			return err
		}
	}
	for _, id := range decision.WaitChanged {
		if err := s.updateStatus(ctx, plan.Change(id)); err != nil {
			return err
		}
	}
	return nil
}

// proposePush makes steps the push in flight, pending a last validation.
func (s *step) proposePush(ctx context.Context, plan *planner.State, steps []planner.LandingSet, cfg queueconfig.Queue) error {
	if len(steps) == 0 {
		return nil
	}
	byForge := cfg.Landing == entity.ByForge
	if s.queue.SinglePushes > 0 || byForge {
		s.queue.SinglePushes = max(0, s.queue.SinglePushes-1)
		steps = steps[:1]
		plan.Landing = steps
	}
	s.queue.LastPush++
	push := &entity.Push{Number: s.queue.LastPush, Base: s.queue.Trunk, ByForge: byForge, KeepHeads: cfg.KeepHeads}
	for _, planned := range steps {
		next := entity.Batch{Requests: numbers(planned.Changes), Evidence: numbers(planned.Evidence)}
		for _, number := range next.Evidence {
			evidence, err := s.build(ctx, number)
			if err != nil {
				return err
			}
			next.Proofs = append(next.Proofs, evidence.Proof())
		}
		if plan.TargetsOf(planned.Changes).All() {
			next.Tree = next.Proofs[0].Tree
		}
		push.Batches = append(push.Batches, next)
	}
	s.queue.Push = push
	s.send(topickey.Revalidate, &pb.RevalidateOrder{Push: push.Number})
	return nil
}

// applyEnding ends a request that the planner has removed from the plan.
func (s *step) applyEnding(ctx context.Context, e planner.Ending) error {
	if e.StackedOn != 0 {
		lower, err := s.request(ctx, int64(e.StackedOn))
		if err != nil {
			return ignorePruned(err) // the requests above it were cancelled when it ended
		}
		return s.end(ctx, int64(e.Change), endingAbove(lower))
	}
	b, err := s.build(ctx, int64(e.Build))
	if err != nil {
		return err
	}
	how := ending{status: entity.Rejected, reason: describeFailure(b) + ", with no other unlanded change in it and trunk green"}
	if e.Control != 0 {
		how.reason += fmt.Sprintf("; it failed %d times, and build %d passed without it in between", e.Failures, e.Control)
	}
	if b.Fault != nil {
		how = endingOf(b.Fault)
	}
	how.build, how.broken = b.ID.Number, b.Fault == nil
	return s.end(ctx, int64(e.Change), how)
}

func (s *step) startBuild(ctx context.Context, plan *planner.State, planned planner.Build, kind candidateKind) error {
	requests, err := readRequests(ctx, s.store, s.name, numbers(planned.Applied))
	if err != nil {
		return err
	}
	b := s.newBuild(int64(planned.ID), requests, kind)
	b.Scope, b.Targets, b.Trial = len(planned.Scope), planned.Verifies, planned.Trial
	b.OverrunAfter, b.Urgent = plan.OverrunAfter(&planned), plan.AnyUrgent(planned.Scope)
	if kind.reuseChecks && s.wasTested(b, requests) {
		return s.passByChecks(ctx, b, requests[0])
	}
	return s.orderBuild(ctx, b, requests)
}

// newBuild returns a build of requests on today's trunk.
func (s *step) newBuild(number int64, requests []storage.Request, kind candidateKind) entity.Build {
	return entity.Build{
		ID: entity.BuildID{Queue: s.name, Number: number}, Trunk: s.queue.Trunk,
		Requests: wire.Map(requests, func(r storage.Request) int64 { return r.ID.Number }), Submitted: digests(requests),
		Status: entity.BuildPreparing, StartedAt: s.now, Settings: s.queue.Config.Settings, StandIn: kind.standIn, NoBranch: kind.noBranch,
	}
}

// orderBuild stores a new build, and asks runway for its commit.
func (s *step) orderBuild(ctx context.Context, b entity.Build, requests []storage.Request) error {
	s.sendForBuild(topickey.Prepare, b.ID.Number, &pb.PrepareOrder{
		Build: b.ID.Number, Base: string(b.Trunk), Requests: wire.Map(requests, s.forRunway), StandIn: b.StandIn, NoBranch: b.NoBranch,
	})
	return s.store.SaveBuild(ctx, b)
}

// stopBuild marks a build as moot. Whoever runs it sees that and ends it.
func (s *step) stopBuild(ctx context.Context, number int64) error {
	b, err := s.build(ctx, number)
	if err != nil || !b.Status.Live() {
		return ignorePruned(err)
	}
	b.Status = entity.BuildStopped
	return s.saveEnded(ctx, b)
}

// markBuild records what has been learned of a build since it ended.
func (s *step) markBuild(ctx context.Context, number int64, mark func(*entity.Build)) error {
	b, err := s.build(ctx, number)
	if errors.Is(err, entity.ErrPruned) {
		return nil // it was a build of trunk, from before a long idle period
	} else if err != nil {
		return err
	}
	mark(&b)
	return s.store.SaveBuild(ctx, b)
}

// noteHealth stores trunk's health. When trunk stops being green, no pass from before
// that is reused, and the next build of a red trunk is scheduled.
func (s *step) noteHealth(plan *planner.State, recheck time.Duration) {
	health := plan.Trunk.Health
	if health != s.queue.Health && health != planner.Green {
		s.queue.ReuseAfter, s.queue.RecheckAt = int64(plan.LastBuild), s.now.Add(recheck)
	}
	s.queue.Health = health
}

func numbers[ID ~int64](ids []ID) []int64 {
	return wire.Map(ids, func(id ID) int64 { return int64(id) })
}
