// Package orchestrator hosts the orchestrator service.
package orchestrator

import (
	"context"

	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
)

// Module runs the orchestrator. It needs what only services.Start provides, so call that.
var Module = fx.Module("orchestrator", fx.Provide(newDeps), fx.Invoke(run))

func newDeps(h host.Host) orchestrator.Deps {
	newRunner := func(q config.Queue, _ *gitrepo.Repo) buildrunner.BuildRunner { return h.BuildRunner(q, q.Build) }
	runners := host.Profiles(h, newRunner)
	for _, q := range h.Config.Queues {
		if !q.Lands() {
			delete(runners, q.Name) // an empty command would pass any request that is left over
		}
	}
	return orchestrator.Deps{
		Logger: h.Logger.Named("orchestrator"), Scope: h.Scope, Storage: h.Storage, Queues: h.Queues, Gate: h.Gate,
		QueueConfig:   h.Settings(),
		SourceControl: h.SourceControl(),
		Hooks:         h.Config.Receivers(),
		Validator:     validators(h),
		BuildRunner:   runners,
		Analyzer:      host.Profiles(h, h.Analyzer),
		Scorer:        scorers(h),
	}
}

func validators(h host.Host) validator.Factory {
	forges := h.Forges()
	return host.Profiles(h, func(q config.Queue, repo *gitrepo.Repo) validator.Validator {
		all := validator.All{samehead.New(repo)}
		if q.GitHub != nil {
			all = append(all, pullrequest.New(forges[q.Name], pullrequest.Usual(q.GitHub.Approvals)...))
		}
		if q.Phabricator != nil {
			all = append(all, q.Phabricator.Site.Validator(repo))
		}
		return all
	})
}

func run(h host.Host, deps orchestrator.Deps) error {
	h.Lifecycle.Append(fx.StartHook(func(ctx context.Context) error { return orchestrator.ApplyConfig(ctx, deps) }))
	if err := host.Run(h, deps, orchestrator.Stages); err != nil {
		return err
	}
	return h.Port.Mount(&pb.Orchestrator_ServiceDesc, orchestrator.NewControllers(deps).Orchestrator, pb.RegisterOrchestratorHandler)
}
