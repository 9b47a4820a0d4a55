// Package services runs any of SubmitQueue's services in one process.
//
// The packages below it hold the config file and one fx module for each service.
// Unlike the library, they read the environment and listen on a port.
package services

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/gateway"
	"github.com/submitqueue/submitqueue/services/internal/backup"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/reload"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/services/orchestrator"
	"github.com/submitqueue/submitqueue/services/runway"
	"github.com/submitqueue/submitqueue/services/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

var modules = map[string]fx.Option{
	"gateway":      gateway.Module,
	"orchestrator": orchestrator.Module,
	"runway":       runway.Module,
	"stovepipe":    stovepipe.Module,
}

// Names lists the services.
func Names() []string { return slices.Sorted(maps.Keys(modules)) }

// Options says what to run. Only Config is required.
type Options struct {
	Config *config.Config
	// Load reads the config again, for a reload. Without it, a reload is refused.
	Load func() (*config.Config, error)
	// Services are some of [Names]. None means all.
	Services []string
	// NoMigrate makes a schema that is behind an error.
	NoMigrate bool
	Log       Log
}

// A Server is a running set of services.
type Server struct {
	node     lifecycle.Component
	port     *transport.Server
	held     host.Resources
	reloader *reload.Reloader

	stopOnce sync.Once
	stopErr  error
}

// Start returns once the services are ready. It waits for a database that is
// not up yet, answering health checks meanwhile. ctx bounds only that wait.
func Start(ctx context.Context, opts Options) (*Server, error) {
	names, err := choose(opts)
	if err != nil {
		return nil, err
	}
	hidden := newSecrets(opts.Config)
	s, log := &Server{}, newLogger(hidden, opts.Log)
	var dbs host.Databases
	var node *nodes.Node
	var queues *wiring.Set
	running := host.Running{Orchestrator: slices.Contains(names, "orchestrator"), Stovepipe: slices.Contains(names, "stovepipe")}
	running.OnlyStovepipe = running.Stovepipe && len(names) == 1
	graph := []fx.Option{fx.NopLogger, fx.Supply(opts.Config, config.NewLive(opts.Config), log, running, &s.held), host.Module, fx.Populate(&s.port, &dbs, &node, &queues)}
	for _, name := range names {
		graph = append(graph, modules[name])
	}
	app := fx.New(append(graph, fx.Supply(newSource(opts, hidden)), fx.Provide(reload.New), fx.Populate(&s.reloader))...)
	if app.Err() != nil {
		return nil, redact(opts.Config, errors.Join(dig.RootCause(app.Err()), s.held.Release()))
	}
	s.node = node.Run(lifecycle.NewGroup(app, s.reloader, s.port.Calls()))
	s.port.Serve()

	prepare := dbs.Migrate
	if opts.NoMigrate {
		prepare = dbs.Check
	}
	err = host.AwaitDatabase(ctx, log.With("address", s.Addr()), func(ctx context.Context) error {
		if err := prepare(ctx); err != nil {
			return err
		}
		return backup.BeforeStart(ctx, opts.Config, dbs, queues, names, log)
	})
	if err == nil {
		// fx would not roll back a start whose context had ended.
		err = s.node.Start(context.WithoutCancel(ctx))
	}
	if err != nil {
		return nil, redact(opts.Config, errors.Join(err, s.held.Release()))
	}
	log.Infow("ready on "+s.port.URL(), "services", names)
	return s, nil
}

func choose(opts Options) ([]string, error) {
	var names []string
	if len(opts.Services) == 0 {
		names = Names()
	}
	for _, asked := range opts.Services {
		name := strings.ToLower(asked)
		if modules[name] == nil {
			return nil, fmt.Errorf("there is no service %q; the services are %s", asked, strings.Join(Names(), ", "))
		}
		names = append(names, name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if i := slices.IndexFunc(names, func(name string) bool { return !opts.Config.IsFor(name) }); i >= 0 {
		return nil, fmt.Errorf("the config was loaded without the secrets of %s", names[i])
	}
	if (opts.Config.Database == config.SQLite || opts.Config.QueueDatabase == config.SQLite) && !selfContained(opts.Config, names) {
		return nil, errors.New("SQLite serves one process, which must run every service, or stovepipe alone without auto_revert; name none, or use a mysql:// database")
	}
	return names, nil
}

// selfContained reports whether these services would send nothing to any other.
func selfContained(cfg *config.Config, names []string) bool {
	switch others := slices.DeleteFunc(Names(), func(name string) bool { return slices.Contains(names, name) }); {
	case slices.Equal(names, []string{"stovepipe"}):
		return !slices.ContainsFunc(cfg.Queues, func(q config.Queue) bool { return q.Stovepipe != nil && q.Stovepipe.AutoRevert })
	case slices.Equal(others, []string{"stovepipe"}):
		return !slices.ContainsFunc(cfg.Queues, func(q config.Queue) bool { return q.Stovepipe != nil })
	default:
		return len(others) == 0
	}
}

// Addr is the host and port that the server listens on.
func (s *Server) Addr() string { return s.port.Addr() }

// Stop turns callers away, stops the stages, and lets go of the port, the
// databases and the data directory. It is safe twice.
func (s *Server) Stop(ctx context.Context) error {
	s.stopOnce.Do(func() {
		// The port goes last, so that the node answers for itself until it has stopped.
		err := s.node.Stop(ctx)
		s.port.Shutdown(ctx)
		s.stopErr = errors.Join(err, s.held.Release())
	})
	return s.stopErr
}

// Migrate brings cfg's databases up to date, without waiting for one that is down.
func Migrate(ctx context.Context, cfg *config.Config) error {
	var held host.Resources
	dbs, err := host.OpenDatabases(cfg, &held)
	if err == nil && cfg.Database == config.SQLite && errors.Is(dbs.Check(ctx), database.ErrSchemaBehind) {
		_, err = host.LockStopped(cfg, &held)
	}
	if err == nil {
		err = dbs.Migrate(ctx)
	}
	if err == nil {
		err = backup.CheckLeftBehind(ctx, cfg, dbs)
	}
	return redact(cfg, errors.Join(err, held.Release()))
}

func redact(cfg *config.Config, err error) error {
	if err == nil {
		return nil
	}
	return redacted{err, cfg.Redactor().Replace(err.Error())}
}

type redacted struct {
	cause   error
	message string
}

func (r redacted) Error() string { return r.message }
func (r redacted) Unwrap() error { return r.cause }
