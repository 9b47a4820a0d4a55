// Package runway hosts the runway service.
package runway

import (
	"go.uber.org/fx"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
)

// Module runs runway. It needs what only services.Start provides, so call that.
var Module = fx.Module("runway", fx.Provide(newDeps), fx.Invoke(run))

func newDeps(h host.Host) runway.Deps {
	return runway.Deps{
		Logger: h.Logger.Named("runway"), Scope: h.Scope, Storage: h.Storage, Queues: h.Queues, Gate: h.Gate,
		Merger: host.Profiles(h, newMerger),
	}
}

func newMerger(_ config.Queue, repo *gitrepo.Repo) merger.Merger { return gitmerger.New(repo) }

func run(h host.Host, deps runway.Deps) error {
	if err := host.Run(h, deps, runway.Stages); err != nil {
		return err
	}
	return h.Port.Mount(&pb.Runway_ServiceDesc, runway.NewControllers(deps).Runway, pb.RegisterRunwayHandler)
}
