// Package host is what the services of one process share: the data directory,
// the databases, the git caches, the gate, the port, the node, the log and the metrics.
package host

import (
	"context"
	"errors"
	"slices"

	"github.com/uber-go/tally/v4"
	"go.uber.org/fx"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/internal/metrics"
	"github.com/submitqueue/submitqueue/internal/metrics/exporter"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/consumergate/backends"
	"github.com/submitqueue/submitqueue/platform/consumergate/dbgate"
	"github.com/submitqueue/submitqueue/platform/consumergate/noopgate"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/platform/version"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
)

// Module provides a [Host], given a config, a logger and [Resources].
var Module = fx.Module("host",
	fx.Provide(
		lockDataDir, newMetrics, OpenGitHub, OpenBuildkite, openRepos, listen, newNode, newGate,
		// Asking for the DataDir keeps a second server away from the SQLite file.
		func(_ DataDir, cfg *config.Config, held *Resources) (Databases, error) {
			return OpenDatabases(cfg, held)
		},
		func(dbs Databases) *sqlstore.Store { return sqlstore.New(dbs.Storage) },
		func(dbs Databases) *sqlqueue.Queues { return sqlqueue.New(dbs.Queues) },
	),
)

// Host is what a service's module builds on.
type Host struct {
	fx.In

	Config    *config.Config
	Logger    *zap.SugaredLogger
	Scope     tally.Scope
	Metrics   *exporter.Exporter
	DataDir   DataDir
	Databases Databases
	Storage   *sqlstore.Store
	Queues    *sqlqueue.Queues
	Gate      consumergate.Backend
	Repos     Repos
	GitHub    GitHub
	Buildkite Buildkite
	Node      *nodes.Node
	Port      *transport.Server
	Lifecycle fx.Lifecycle
}

// Run has a service's stages start and stop with the process.
func Run[D pipeline.Deps](h Host, deps D, stages []pipeline.Stage[D], opts ...pipeline.Option) error {
	component, err := pipeline.Construct(deps, stages, append(opts, pipeline.OnNode(h.Node))...)
	if err != nil {
		return err
	}
	metrics.Service.In(h.Scope, deps.Runtime().Service, version.String()).Update(1)
	h.Lifecycle.Append(fx.Hook{OnStart: component.Start, OnStop: component.Stop})
	return nil
}

func newGate(cfg *config.Config, dbs Databases) (consumergate.Backend, error) {
	return backends.New(dbs.Queues).For(consumergate.Config{Dir: cfg.GateDir, DB: cfg.Gates == "db"})
}

// StovepipeGate ignores CONSUMER_GATE_DIR, so that only the db gate holds stovepipe.
func (h Host) StovepipeGate() consumergate.Backend {
	if h.Config.Gates == "db" {
		return dbgate.New(h.Databases.Queues)
	}
	return noopgate.New()
}

func listen(cfg *config.Config, dbs Databases, log *zap.SugaredLogger, exported *exporter.Exporter, held *Resources) (*transport.Server, error) {
	port, err := transport.Listen(transport.Config{
		Address: cfg.Listen, TLS: cfg.TLS, Tokens: cfg.Tokens, WithCaller: gateway.WithCaller,
		Probe: dbs.Probe, Metrics: exported, Logger: log, Scope: exported.Scope,
	})
	if err != nil {
		return nil, err
	}
	held.add(func() error { port.Shutdown(context.Background()); return nil })
	return port, nil
}

// Resources is what constructors have opened. fx's own hooks would not do,
// because it runs none of them when a later constructor fails.
type Resources struct {
	closers []func() error
}

func (r *Resources) add(closer func() error) { r.closers = append(r.closers, closer) }

// Release closes everything, last first.
func (r *Resources) Release() (err error) {
	for _, closer := range slices.Backward(r.closers) {
		err = errors.Join(err, closer())
	}
	r.closers = nil
	return err
}
