package gateway

import (
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/health"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

const lookoutInterval = 5 * time.Second

func (s *server) Health(ctx context.Context, _ *pb.HealthRequest) (*pb.HealthResponse, error) {
	report := s.monitor.Health(ctx)
	if !access.CallerOf(ctx).Sees(access.WholeServer) {
		report = verdictsOnly(report)
	}
	return report, nil
}

// verdictsOnly is the report for a caller who may read only some queues. Any reason may quote
// another queue's name, repository or errors, and the figures are of all queues together.
func verdictsOnly(full *pb.HealthResponse) *pb.HealthResponse {
	return &pb.HealthResponse{Verdict: full.Verdict, At: full.At, Checks: wire.Map(full.Checks, func(c *pb.Check) *pb.Check {
		return &pb.Check{Name: c.Name, Title: c.Title, Verdict: c.Verdict, Follows: c.Follows, Reason: "the details need the read role in every queue"}
	})}
}

// needs says which of the built-in services the queues cannot do without.
func (s *server) needs(ctx context.Context) (map[string]bool, error) {
	queues, err := s.QueueConfig.List(ctx)
	var lands, watches bool
	for _, q := range queues {
		lands, watches = lands || !q.WatchOnly, watches || q.Stovepipe != nil
	}
	return map[string]bool{topickey.Gateway: true, topickey.Orchestrator: lands, topickey.Runway: lands, topickey.Stovepipe: watches}, err
}

// waitingBuilds lists the builds of every queue that wait for a machine.
func (s *server) waitingBuilds(ctx context.Context) (waiting []health.WaitingBuild, _ error) {
	queues, err := s.QueueConfig.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		add := func(waits entity.BuildWaits, stovepipe bool, timeout time.Duration) {
			for number, wait := range waits {
				waiting = append(waiting, health.WaitingBuild{ID: entity.BuildID{Queue: q.Name, Number: number}, BuildWait: wait, Stovepipe: stovepipe, Timeout: timeout})
			}
		}
		if !q.WatchOnly {
			state, err := s.orchestrator.Queue(ctx, q.Name)
			if err != nil {
				return nil, err
			}
			add(state.BuildWaits, false, q.Timeout)
		}
		if q.Stovepipe != nil {
			trunk, err := s.Storage.Stovepipe().Trunk(ctx, q.Name)
			if err != nil {
				return nil, err
			}
			add(trunk.BuildWaits, true, q.Stovepipe.Timeout)
		}
	}
	return waiting, nil
}

// setbacks lists, for each queue, the pending request that outside pushes have set back most often.
func (s *server) setbacks(ctx context.Context) (found []health.Setbacks, _ error) {
	queues, err := s.QueueConfig.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		state, err := s.orchestrator.Queue(ctx, q.Name)
		if err != nil {
			return nil, err
		}
		if worst := state.Setbacks; worst.Count > 0 {
			found = append(found, health.Setbacks{Request: entity.RequestID{Queue: q.Name, Number: worst.Request}, Count: worst.Count, Authors: worst.Authors})
		}
	}
	return found, nil
}

// remotes lists the repository of each queue.
func (s *server) remotes(ctx context.Context) (remotes []health.Remote, _ error) {
	if s.SourceControl == nil { // NewControllers, unlike Construct, does not demand one
		return nil, nil
	}
	queues, err := s.QueueConfig.List(ctx)
	for _, q := range queues {
		// A queue that only stovepipe watches need have no source in the gateway.
		if source, err := s.SourceControl.For(sourcecontrol.Config{QueueName: q.Name}); err == nil {
			remotes = append(remotes, health.Remote{Queue: q.Name, Ask: func(ctx context.Context) error {
				_, err := source.Trunk(ctx)
				return err
			}})
		}
	}
	return remotes, err
}

// buildGroups are the stages in which a delivery lasts as long as a build.
func buildGroups() []string {
	return []string{pipeline.Group(topickey.Orchestrator, topickey.Build), pipeline.Group(topickey.Stovepipe, topickey.Verify)}
}

func (s *server) keepLookout(ctx context.Context) {
	defer s.monitor.Stop()
	for tick := time.Tick(lookoutInterval); ; {
		_, _ = s.monitor.Nodes(ctx) // Health reports a registry that cannot be read
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
