package host

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

const (
	reconnectInterval = 250 * time.Millisecond
	reminderInterval  = 10 * time.Second
)

// Databases holds the state and the messages. The two are the same unless the
// config has a queue_database.
type Databases struct {
	Storage, Queues *database.DB
}

// OpenDatabases does not wait for a server to answer.
func OpenDatabases(cfg *config.Config, held *Resources) (dbs Databases, err error) {
	open := func(key, where, file string) (db *database.DB, err error) {
		if where != config.SQLite {
			db, err = database.OpenMySQL(where)
		} else if err = makeDataDir(cfg.DataDir); err == nil {
			db, err = database.OpenSQLite(filepath.Join(cfg.DataDir, file))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		held.add(db.Close)
		return db, nil
	}
	if dbs.Storage, err = open("database", cfg.Database, "sq.db"); err != nil {
		return dbs, err
	}
	if dbs.Queues = dbs.Storage; cfg.QueueDatabase != "" {
		dbs.Queues, err = open("queue_database", cfg.QueueDatabase, "sq-queues.db")
	}
	return dbs, err
}

// Migrate brings the schemas up to date. It fails with an outage while nodes of an earlier
// release still run, because they would drop what they do not know from the rows that they write.
// For SQLite the caller must hold the data directory, which shows that no server runs.
func (d Databases) Migrate(ctx context.Context) error {
	if err := d.Check(ctx); !errors.Is(err, database.ErrSchemaBehind) {
		return err
	}
	if d.Storage.Dialect() != database.SQLite {
		if err := d.checkStopped(ctx); err != nil {
			return err
		}
	}
	return d.each(ctx, (*database.DB).Migrate)
}

func (d Databases) checkStopped(ctx context.Context) error {
	if version, err := d.Storage.Version(ctx, sqlqueue.Schema); err != nil || version == 0 {
		return err // a new database has no registry
	}
	running, err := nodes.Running(ctx, d.Storage)
	if err != nil || len(running) == 0 {
		return err
	}
	// Another process may have migrated meanwhile, and then the nodes are of this release.
	if err := d.Check(ctx); !errors.Is(err, database.ErrSchemaBehind) {
		return err
	}
	var names []string
	for _, node := range running {
		var services []string
		for _, service := range node.Services {
			services = append(services, service.Name)
		}
		names = append(names, fmt.Sprintf("%s (%s)", node.ID, strings.Join(services, ", ")))
	}
	return errs.Outage(fmt.Errorf("this release changes the schema, so first stop every node of the earlier one: %s; "+
		"a node that was killed counts for %s", strings.Join(names, ", "), nodes.Lifetime))
}

// Check fails unless the schemas are up to date.
func (d Databases) Check(ctx context.Context) error {
	err := d.each(ctx, (*database.DB).CheckSchema)
	if errors.Is(err, database.ErrSchemaBehind) {
		return fmt.Errorf("%w with sq migrate", err)
	}
	return err
}

func (d Databases) each(ctx context.Context, apply func(*database.DB, context.Context, ...database.Schema) error) error {
	// Storage has message queues of its own, for the outbox.
	err := apply(d.Storage, ctx, sqlstore.Schema, sqlqueue.Schema)
	if err == nil && d.Queues != d.Storage {
		err = apply(d.Queues, ctx, sqlqueue.Schema)
	}
	return Advise(EndIfRefused(err))
}

// EndIfRefused keeps a wrong password or a wrong database name from counting as an outage,
// since waiting mends neither. It returns any other error as it is.
func EndIfRefused(err error) error {
	const erNoAccess, erWrongPassword, erNoDatabase, erWrongLogin = 1044, 1045, 1049, 1698
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok &&
		slices.Contains([]uint16{erNoAccess, erWrongPassword, erNoDatabase, erWrongLogin}, refusal.Number) {
		return fmt.Errorf("the database server refused: %s", refusal.Message)
	}
	return err
}

// Probe says whether the databases answer. It gives no detail, because anyone may ask.
func (d Databases) Probe(ctx context.Context) error {
	if d.Storage.Ping(ctx) != nil {
		return errors.New("the database does not answer")
	}
	if d.Queues != d.Storage && d.Queues.Ping(ctx) != nil {
		return errors.New("the queue database does not answer")
	}
	return nil
}

// AwaitDatabase repeats step for as long as it fails because of an outage.
func AwaitDatabase(ctx context.Context, log *zap.SugaredLogger, step func(context.Context) error) error {
	for reminded := (time.Time{}); ; {
		err := step(ctx)
		if !errs.IsOutage(err) {
			return err
		}
		if time.Since(reminded) > reminderInterval {
			log.Warnw("waiting for the database", "error", err)
			reminded = time.Now()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectInterval):
		}
	}
}
