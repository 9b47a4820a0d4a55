// Package gateway hosts the gateway service.
package gateway

import (
	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Module runs the gateway. It needs what only services.Start provides, so call that.
var Module = fx.Module("gateway", fx.Provide(newDeps), fx.Invoke(answerForStovepipe, run, exportMetrics, mountConsole))

func newDeps(h host.Host) gateway.Deps {
	forges := h.Forges()
	return gateway.Deps{
		Logger: h.Logger.Named("gateway"), Scope: h.Scope, Storage: h.Storage, Queues: h.Queues, Gate: h.Gate,
		Counter:     h.Storage,
		QueueConfig: h.Settings(),
		ChangeProvider: host.Profiles(h, func(q config.Queue, repo *gitrepo.Repo) changeprovider.Provider {
			return newChangeProvider(q, repo, forges[q.Name])
		}),
		Forge:         forges,
		SourceControl: h.SourceControl(),
	}
}

func newChangeProvider(q config.Queue, repo *gitrepo.Repo, target *forge.Target) changeprovider.Provider {
	var provider changeprovider.Provider = gitchanges.New(repo)
	if q.Phabricator != nil {
		provider = q.Phabricator.Site.Provider(repo, provider)
	}
	if target != nil {
		provider = target.Provider(provider)
	}
	return provider
}

func run(h host.Host, deps gateway.Deps) error {
	if err := host.Run(h, deps, gateway.Stages, pipeline.Components(gateway.Pruner(deps))); err != nil {
		return err
	}
	controllers := gateway.NewControllers(deps)
	h.Lifecycle.Append(fx.StartHook(controllers.Listen))
	h.Lifecycle.Append(fx.StartStopHook(controllers.Lookout.Start, controllers.Lookout.Stop))
	exportHealth(h, controllers.Gateway)
	h.Port.MountWebhook(controllers.Webhook)
	return h.Port.Mount(&pb.Gateway_ServiceDesc, controllers.Gateway, pb.RegisterGatewayHandler)
}
