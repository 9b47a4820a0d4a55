package wiring

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
)

// A Service is one service's stages and background jobs, as a component to start and
// stop, and its RPCs.
type Service[Controllers any] struct {
	lifecycle.Component
	Controllers Controllers
}

// Gateway constructs the gateway from its table of stages, which is usually [gateway.Stages].
func (s *Set) Gateway(stages []pipeline.Stage[gateway.Deps], opts ...pipeline.Option) (Service[gateway.Controllers], error) {
	h := s.shared
	s.landsChanges.Store(true)
	d := gateway.Deps{
		Logger: h.Logger.Named("gateway"), Scope: h.Scope, Storage: h.Storage, Queues: h.Messages, Gate: h.Gate, Counter: h.Counter,
		QueueConfig:    settings{set: s},
		SourceControl:  factory(s, func(q *derived) sourcecontrol.SourceControl { return q.Source }),
		ChangeProvider: factory(s, func(q *derived) changeprovider.Provider { return q.provider }),
		Forge:          factory(s, func(q *derived) *forge.Target { return q.target }),
		Combiner:       factory(s, func(q *derived) merger.Combiner { return q.Merger }),
		Validator:      factory(s, func(q *derived) validator.Validator { return q.checks }),
	}
	engine, err := pipeline.Construct(d, following(s, stages), opts...)
	rpcs := gateway.NewControllers(d, opts...)
	rpcs.Gateway = countedCalls{rpcs.Gateway, &s.uses}
	return Service[gateway.Controllers]{s.assemble(engine, rpcs.Lookout), rpcs}, err
}

// Orchestrator constructs the orchestrator. Start it before runway in the same process,
// so that a config which it refuses is not used for a push.
func (s *Set) Orchestrator(stages []pipeline.Stage[orchestrator.Deps], opts ...pipeline.Option) (Service[orchestrator.Controllers], error) {
	h := s.shared
	s.landsChanges.Store(true)
	d := orchestrator.Deps{
		Logger: h.Logger.Named("orchestrator"), Scope: h.Scope, Storage: h.Storage, Queues: h.Messages, Gate: h.Gate,
		CurrentHooks: s.hooks, ChangedAt: s.changedAt(false),
		QueueConfig:   settings{set: s},
		SourceControl: factory(s, func(q *derived) sourcecontrol.SourceControl { return q.Source }),
		Validator:     factory(s, func(q *derived) validator.Validator { return q.checks }),
		BuildRunner:   factory(s, func(q *derived) buildrunner.BuildRunner { return q.Runner }),
		Analyzer:      factory(s, func(q *derived) conflict.Analyzer { return q.Analyzer }),
		LocalCombiner: factory(s, func(q *derived) merger.LocalCombiner { return q.local }),
		Scorer:        factory(s, func(q *derived) scorer.Scorer { return q.Scorer }),
	}
	engine, err := pipeline.Construct(d, following(s, stages), opts...)
	return Service[orchestrator.Controllers]{s.assemble(engine), orchestrator.NewControllers(d, opts...)}, err
}

// Runway constructs runway.
func (s *Set) Runway(stages []pipeline.Stage[runway.Deps], opts ...pipeline.Option) (Service[runway.Controllers], error) {
	h := s.shared
	s.landsChanges.Store(true)
	d := runway.Deps{
		Logger: h.Logger.Named("runway"), Scope: h.Scope, Tickets: h.Tickets, Storage: h.Storage, Queues: h.Messages, Gate: h.Gate,
		Merger: factory(s, func(q *derived) merger.Merger { return q.Merger }),
		Forge:  factory(s, func(q *derived) *forge.Target { return q.target }),
	}
	engine, err := pipeline.Construct(d, following(s, stages), opts...)
	return Service[runway.Controllers]{s.assemble(engine), runway.NewControllers(d, opts...)}, err
}

// Stovepipe constructs stovepipe.
func (s *Set) Stovepipe(stages []pipeline.Stage[stovepipe.Deps], opts ...pipeline.Option) (Service[stovepipe.Controllers], error) {
	h := s.shared
	d := stovepipe.Deps{
		Logger: h.Logger.Named("stovepipe"), Scope: h.Scope, Storage: h.Storage, Queues: h.Messages, Gate: or(h.StovepipeGate, h.Gate),
		CurrentHooks: s.hooks, ChangedAt: s.changedAt(true),
		QueueConfig:   settings{set: s, forStovepipe: true},
		SourceControl: factory(s, func(q *derived) sourcecontrol.SourceControl { return q.trunkSource }),
		Promoter:      factory(s, func(q *derived) sourcecontrol.Promoter { return q.trunkSource }),
		BuildRunner:   factory(s, func(q *derived) buildrunner.BuildRunner { return q.Stovepipe.Runner }),
		Analyzer:      factory(s, func(q *derived) conflict.Analyzer { return q.Stovepipe.Analyzer }),
	}
	engine, err := pipeline.Construct(d, following(s, stages), opts...)
	return Service[stovepipe.Controllers]{s.assemble(engine), stovepipe.NewControllers(d, opts...)}, err
}

// assemble puts the migration, and the settings of the git caches, before a service's own parts.
func (s *Set) assemble(parts ...lifecycle.Component) lifecycle.Component {
	var first []lifecycle.Component
	if !s.shared.NoMigrate {
		first = append(first, lifecycle.OnStart(s.shared.Migrate))
	}
	first = append(first, lifecycle.OnStart(s.tellCollectors))
	return lifecycle.NewGroup(append(first, parts...)...)
}

// tellCollectors tells each git cache how long its queue's builds may take.
func (s *Set) tellCollectors(ctx context.Context) (err error) {
	for _, q := range s.now.Load().queues {
		longestBuild := q.Settings.Timeout
		if q.Settings.Stovepipe != nil {
			longestBuild = max(longestBuild, q.Settings.Stovepipe.Timeout)
		}
		if q.Repo != nil {
			err = errors.Join(err, q.Repo.Collector(longestBuild, s.shared.Logger).Start(ctx), q.Stovepipe.Repo.Collector(longestBuild, s.shared.Logger).Start(ctx))
		}
	}
	return err
}
