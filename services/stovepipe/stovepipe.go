// Package stovepipe hosts the stovepipe service.
package stovepipe

import (
	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/ontrunk"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
)

// Module runs stovepipe. It needs what only services.Start provides, so call that.
var Module = fx.Module("stovepipe", fx.Provide(newDeps), fx.Invoke(run, host.Host.ExportStovepipe))

func newDeps(h host.Host, opener host.RepoOpener) (_ stovepipe.Deps, err error) {
	if h.Repos, err = opener.ForStovepipe(h.Repos); err != nil {
		return stovepipe.Deps{}, err
	}
	return stovepipe.Deps{
		Logger: h.Logger.Named("stovepipe"), Scope: h.Scope, Storage: h.Storage, Queues: h.Queues, Gate: h.StovepipeGate(),
		QueueConfig:   h.Settings(),
		SourceControl: h.SourceControl(),
		Hooks:         h.Config.Receivers(),
		Promoter:      host.Profiles(h, newPromoter),
		BuildRunner:   host.Profiles(h, func(q config.Queue, repo *gitrepo.Repo) buildrunner.BuildRunner { return newRunner(h, q, repo) }),
		Analyzer:      host.Profiles(h, func(q config.Queue, repo *gitrepo.Repo) conflict.Analyzer { return newAnalyzer(h, q, repo) }),
	}, nil
}

func newPromoter(_ config.Queue, repo *gitrepo.Repo) sourcecontrol.Promoter {
	return gitsource.New(repo)
}

func newRunner(h host.Host, q config.Queue, repo *gitrepo.Repo) buildrunner.BuildRunner {
	if q.Stovepipe == nil {
		return nil
	}
	runner := h.BuildRunner(q, q.Stovepipe.Build)
	switch ci, outside := runner.(ontrunk.CI); {
	case !outside:
		return runner
	case q.Stovepipe.GitHubChecks != nil:
		return ontrunk.Pushed{CI: ci, Repo: repo}
	default:
		return ontrunk.Direct{CI: ci, Repo: repo}
	}
}

// newAnalyzer passes over the analyzers whose targets are nothing that can be built.
func newAnalyzer(h host.Host, q config.Queue, repo *gitrepo.Repo) conflict.Analyzer {
	if q.Stovepipe == nil || q.Analyzer.FileOverlap != nil || q.Analyzer.Noop != nil {
		return all.New()
	}
	return h.Analyzer(q, repo)
}

func run(h host.Host, deps stovepipe.Deps) error {
	if err := host.Run(h, deps, stovepipe.Stages, pipeline.Components(stovepipe.Poller(deps), stovepipe.Pruner(deps))); err != nil {
		return err
	}
	return h.Port.Mount(&pb.Stovepipe_ServiceDesc, stovepipe.NewControllers(deps).Stovepipe, pb.RegisterStovepipeHandler)
}
