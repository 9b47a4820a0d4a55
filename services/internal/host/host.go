// Package host is what the services of one process share: the data directory,
// the databases, the git caches, the gate, the port, the node and the metrics.
package host

import (
	"context"
	"errors"
	"slices"

	"github.com/uber-go/tally/v4"
	"go.uber.org/fx"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/consumergate/backends"
	"github.com/submitqueue/submitqueue/platform/consumergate/dbgate"
	"github.com/submitqueue/submitqueue/platform/consumergate/noopgate"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/platform/version"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Module provides what the services share, given a logger, [Running], [Resources] and the config.
// The *config.Config is the one that the process started with, and serves only for the keys that
// cannot be reloaded. All others are read from the *config.Live.
var Module = fx.Module("host",
	fx.Provide(
		lockDataDir, newMetrics, listen, newNode, newShared, newQueues,
		// Asking for the DataDir keeps a second server away from the SQLite file.
		func(_ DataDir, cfg *config.Config, held *Resources) (Databases, error) {
			return OpenDatabases(cfg, held)
		},
		func(dbs Databases) *sqlstore.Store { return sqlstore.New(dbs.Storage) },
		func(live *config.Live, store *sqlstore.Store) *auth.Authenticator { return auth.New(live, store) },
	),
)

// Running says which of the services that run commands are in this process.
type Running struct {
	Orchestrator, Stovepipe bool
	// OnlyStovepipe is set if no other service is.
	OnlyStovepipe bool
}

// A Process is what a service needs in order to run as part of this one.
type Process struct {
	fx.In

	Node      *nodes.Node
	Scope     tally.Scope
	Lifecycle fx.Lifecycle
}

// OnNode is the option that registers a service's stages under this process.
func (p Process) OnNode() pipeline.Option { return pipeline.OnNode(p.Node) }

// Run has a service start and stop with the process.
func (p Process) Run(name string, service lifecycle.Component) {
	metrics.Service.In(p.Scope, name, version.String()).Update(1)
	p.Lifecycle.Append(fx.Hook{OnStart: service.Start, OnStop: service.Stop})
}

func newShared(cfg *config.Config, dbs Databases, store *sqlstore.Store, log *zap.SugaredLogger, scope tally.Scope) (wiring.Shared, error) {
	gate, err := backends.New(dbs.Queues).For(consumergate.Config{Dir: cfg.GateDir, DB: cfg.Gates == "db"})
	// Stovepipe ignores CONSUMER_GATE_DIR, so that only the db gate holds it.
	stovepipeGate := noopgate.New()
	if cfg.Gates == "db" {
		stovepipeGate = dbgate.New(dbs.Queues)
	}
	return wiring.Shared{
		Logger: log, Scope: scope, Storage: store, Tickets: store, Messages: sqlqueue.New(dbs.Queues),
		Gate: gate, StovepipeGate: stovepipeGate,
		NoMigrate: true, // services.Start migrates or checks the schemas, and waits for the database to do so
	}, err
}

func listen(cfg *config.Config, callers *auth.Authenticator, dbs Databases, log *zap.SugaredLogger, exported *exporter.Exporter, held *Resources) (*transport.Server, error) {
	port, err := transport.Listen(transport.Config{
		Address: cfg.Listen, TLS: cfg.TLS, Auth: callers,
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
