package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/consumergate/backends"
	"github.com/submitqueue/submitqueue/platform/consumergate/dbgate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A gatePlace is where a service's gates are kept. The zero value means that they are off.
type gatePlace struct {
	dir string
	db  *database.DB
}

func (p gatePlace) backend() consumergate.Backend {
	backend, _ := backends.New(p.db).For(consumergate.Config{Dir: p.dir, DB: p.db != nil}) // it fails only without a database
	return backend
}

// closedFor lists the closed gates of one service's stages.
func (p gatePlace) closedFor(ctx context.Context, service string) ([]consumergate.Closure, error) {
	closed, err := p.backend().Gates(ctx)
	return slices.DeleteFunc(closed, func(c consumergate.Closure) bool { return !strings.HasPrefix(c.Group, service+"-") }), err
}

// configuredPlace returns where a service would keep its gates under this config.
func configuredPlace(cfg *config.Config, dbs host.Databases, service string) gatePlace {
	switch {
	case cfg.GateDir != "" && service != topickey.Stovepipe:
		return gatePlace{dir: cfg.GateDir}
	case cfg.Gates == "db":
		return gatePlace{db: dbs.Queues}
	default:
		return gatePlace{}
	}
}

// lastPlaces returns where a service's live nodes keep their gates, or else where the last one
// did. If none has run, that is the database, where a restore or a move leaves them.
func lastPlaces(cfg *config.Config, dbs host.Databases, entries []nodes.Entry, service string) (places []gatePlace) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e nodes.Entry) bool { _, runs := e.Service(service); return !runs })
	if len(entries) == 0 {
		return []gatePlace{{db: dbs.Queues}}
	}
	for i, e := range entries {
		switch s, _ := e.Service(service); {
		case i > 0 && !e.Live():
		case s.Gates == "file":
			places = append(places, gatePlace{dir: cmp.Or(e.GateDir, cfg.GateDir)}) // the first release did not record it
		case s.Gates != "db":
		case hadQueueDatabase(s):
			places = append(places, gatePlace{db: dbs.Queues})
		default:
			places = append(places, gatePlace{db: dbs.Storage})
		}
	}
	return places
}

func hadQueueDatabase(s nodes.Service) bool {
	return slices.ContainsFunc(s.Topics, func(t nodes.Topic) bool { return t.Role == nodes.Outbox })
}

func sameGate(a consumergate.Closure) func(consumergate.Closure) bool {
	return func(b consumergate.Closure) bool { return a.Group == b.Group && a.Partition == b.Partition }
}

// closedGates lists the gates that hold any service now, or did when it last ran.
func closedGates(ctx context.Context, cfg *config.Config, dbs host.Databases) (all []consumergate.Closure, _ error) {
	entries, err := nodes.List(ctx, dbs.Storage)
	if err != nil {
		return nil, err
	}
	for _, service := range serviceNames {
		for _, place := range append(lastPlaces(cfg, dbs, entries, service), configuredPlace(cfg, dbs, service)) {
			closed, err := place.closedFor(ctx, service)
			if err != nil {
				return nil, fmt.Errorf("read the gates: %w", err)
			}
			for _, c := range closed {
				if !slices.ContainsFunc(all, sameGate(c)) {
					all = append(all, c)
				}
			}
		}
	}
	return all, nil
}

// setGates leaves just those gates closed in a database.
func setGates(ctx context.Context, db *database.DB, wanted []consumergate.Closure) error {
	gates := dbgate.New(db)
	closed, err := gates.Gates(ctx)
	if err != nil {
		return err
	}
	for _, c := range closed {
		if !slices.ContainsFunc(wanted, sameGate(c)) {
			if err := gates.Open(ctx, c.Group, c.Partition); err != nil {
				return err
			}
		}
	}
	_, err = closeMissing(ctx, gates, wanted)
	return err
}

// closeMissing closes those of some gates that are open in a backend, and returns them.
func closeMissing(ctx context.Context, gates consumergate.Admin, wanted []consumergate.Closure) (missing []consumergate.Closure, _ error) {
	closed, err := gates.Gates(ctx)
	for _, c := range wanted {
		if err == nil && !slices.ContainsFunc(closed, sameGate(c)) {
			missing, err = append(missing, c), gates.Close(ctx, c)
		}
	}
	return missing, err
}

// carryGates closes, in the backend that each service is about to obey, the gates that are closed
// in the one that it obeyed before. It fails if there is such a gate and the new backend is none.
func carryGates(ctx context.Context, cfg *config.Config, dbs host.Databases, services []string, log *zap.SugaredLogger) error {
	entries, err := nodes.List(ctx, dbs.Storage)
	if err != nil {
		return err
	}
	for _, service := range services {
		own := configuredPlace(cfg, dbs, service)
		for _, last := range lastPlaces(cfg, dbs, entries, service) {
			if last == own {
				continue
			}
			closed, err := last.closedFor(ctx, service)
			if err != nil {
				return fmt.Errorf("read the gates that the %s last obeyed: %w", service, err)
			}
			if len(closed) > 0 && own == (gatePlace{}) {
				return fmt.Errorf(`the gate %s is closed, and with gates off the %s would go on; set "gates: db", and open it with sq gate open before you turn gates off`,
					closed[0].Group, service)
			}
			carried, err := closeMissing(ctx, own.backend(), closed)
			if err != nil {
				return fmt.Errorf("keep the gates of the %s closed in their new backend: %w", service, err)
			}
			for _, c := range carried {
				log.Infow("a closed gate was carried to the new backend", "group", c.Group, "partition", c.Partition, "backend", own.backend().Name())
			}
		}
	}
	return nil
}
