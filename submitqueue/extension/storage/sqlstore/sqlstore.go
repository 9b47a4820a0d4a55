// Package sqlstore keeps the services' state in SQLite, MySQL or MariaDB.
package sqlstore

import (
	"context"
	"embed"
	"io/fs"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Schema is the stores' tables. Their database also needs [sqlqueue.Schema].
var Schema = func() database.Schema {
	files, _ := fs.Sub(migrations, "migrations") // fails only on a malformed path
	return database.Schema{Name: "storage", Migrations: files}
}()

// Store is a [storage.Storage] and a counter.Counter.
type Store struct {
	tables
	outbox       *sqlqueue.Queues
	gateway      gatewayStore
	orchestrator orchestratorStore
	stovepipe    stovepipeStore
}

// New returns the stores in db, which must have been migrated before they are used.
func New(db *database.DB) *Store {
	t := tables{db}
	return &Store{
		tables: t, outbox: sqlqueue.New(db), gateway: newGatewayStore(t),
		orchestrator: orchestratorStore{newBuildTables(t, "orchestrator")},
		stovepipe:    stovepipeStore{newBuildTables(t, "stovepipe")},
	}
}

// Migrate brings the tables of the stores and of their outbox up to date. Any
// number of processes may call it at once.
func (s *Store) Migrate(ctx context.Context) error { return s.db.Migrate(ctx, Schema, sqlqueue.Schema) }

// CheckSchema fails unless the tables of the stores and of their outbox are up to date.
func (s *Store) CheckSchema(ctx context.Context) error {
	return s.db.CheckSchema(ctx, Schema, sqlqueue.Schema)
}

// InTx calls fn in a transaction.
func (s *Store) InTx(ctx context.Context, fn func(context.Context) error) error {
	return s.db.InTx(ctx, fn)
}

// Outbox returns the message queue in the stores' own database.
func (s *Store) Outbox() messagequeue.Stores { return s.outbox }

// Gateway returns the gateway's store.
func (s *Store) Gateway() storage.Gateway { return s.gateway }

// Orchestrator returns the orchestrator's store.
func (s *Store) Orchestrator() storage.Orchestrator { return s.orchestrator }

// Stovepipe returns stovepipe's store.
func (s *Store) Stovepipe() storage.Stovepipe { return s.stovepipe }

// Runway returns runway's store.
func (s *Store) Runway() storage.Runway { return runwayStore{s.tables} }

// Next returns the named counter's next number. One taken in a transaction that rolls
// back is given out again, so there are no gaps.
func (s *Store) Next(ctx context.Context, counter string) (number int64, err error) {
	count := `INSERT INTO counters (name, number) VALUES (?, 1) ` + s.db.Upsert([]string{"name"}, "number = number + 1")
	err = s.db.InTx(ctx, func(ctx context.Context) error {
		if s.db.Dialect() == database.SQLite {
			return s.db.QueryRow(ctx, count+` RETURNING number`, counter).Scan(&number)
		}
		if err := s.exec(ctx, count, counter); err != nil {
			return err
		}
		return s.db.QueryRow(ctx, `SELECT number FROM counters WHERE name = ?`, counter).Scan(&number)
	})
	return number, err
}
