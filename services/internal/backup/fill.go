package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/internal/host"
)

// A filler is the sink that writes to empty databases. They are marked as unfinished from
// before its first change until finish, so no server takes them and the next filler may wipe them.
type filler struct {
	dbs      host.Databases
	progress Progress
	// dataDir is where a database is, if it is SQLite.
	dataDir string

	gates  []consumergate.Closure
	tables map[string]placedTable
}

type placedTable struct {
	database.Table
	db *database.DB
}

// begin gives the databases empty tables, at the versions that the rows were read from.
func (f *filler) begin(ctx context.Context, h header) error {
	f.gates, f.tables = h.Gates, map[string]placedTable{}
	for name, version := range h.Versions {
		if !slices.ContainsFunc(schemas, func(s database.Schema) bool { return s.Name == name && version <= s.Latest() }) {
			return fmt.Errorf("a newer release made it, with version %d of the schema %.40q; restore it with that release", version, name)
		}
	}
	for _, db := range distinct(f.dbs) {
		if err := f.checkEmpty(ctx, db); err != nil {
			return err
		}
	}
	for _, db := range distinct(f.dbs) {
		if err := db.SetMark(ctx, database.Unfinished); err != nil {
			return err
		}
		for _, schema := range schemas {
			if err := db.Drop(ctx, schema); err != nil {
				return err
			}
		}
	}
	for _, schema := range schemas {
		db, version := homeOf(f.dbs, schema), h.Versions[schema.Name]
		if version == 0 {
			continue
		}
		tables, err := schema.Tables(ctx, version)
		if err == nil {
			err = db.MigrateTo(ctx, schema, version)
		}
		if err != nil {
			return err
		}
		for _, table := range tables {
			f.tables[table.Name] = placedTable{table, db}
		}
	}
	return nil
}

func (f *filler) checkEmpty(ctx context.Context, db *database.DB) error {
	if err := db.CheckMarks(ctx); errors.Is(err, database.MarkError{Mark: database.Unfinished}) {
		return nil
	} else if err != nil && !errors.As(err, new(database.MarkError)) {
		return err
	}
	table, err := tableInUse(ctx, db)
	if err != nil || table == "" {
		return err
	}
	which, files := "database", "sq.db*"
	if db != f.dbs.Storage {
		which, files = "queue database", "sq-queues.db*"
	}
	remedy := "name an empty one"
	if db.Dialect() == database.SQLite {
		remedy = fmt.Sprintf("move the files %s out of %s first", files, f.dataDir)
	}
	return fmt.Errorf("the %s to be filled is not empty: its table %s has rows; %s", which, table, remedy)
}

// tableInUse returns the name of one of our tables that has rows, or "".
func tableInUse(ctx context.Context, db *database.DB) (string, error) {
	for _, schema := range schemas {
		if _, err := db.Version(ctx, schema); err != nil {
			return "", err
		}
		tables, err := schema.Tables(ctx, schema.Latest())
		if err != nil {
			return "", err
		}
		for _, table := range tables {
			used, err := db.HasTable(ctx, table.Name)
			if used {
				err = db.QueryRow(ctx, "SELECT EXISTS (SELECT 1 FROM "+table.Name+")").Scan(&used)
			}
			if err != nil || used {
				return table.Name, err
			}
		}
	}
	return "", nil
}

func (f *filler) add(ctx context.Context, c chunk) error {
	table, known := f.tables[c.Table.Name]
	if !known || !slices.Equal(table.Fields, c.Table.Fields) || len(c.Values)%len(table.Fields) != 0 {
		return fmt.Errorf("its table %.64q is not one that this release knows in that form", c.Table.Name)
	}
	f.progress(table.Name, c.Done, c.Total)
	return c.insert(ctx, table.db)
}

// complete follows the last chunk. It brings the schemas up to date and sets the gates.
func (f *filler) complete(ctx context.Context) error {
	if err := migrateMarked(ctx, f.dbs); err != nil {
		return err
	}
	for _, db := range distinct(f.dbs) {
		if err := nodes.Forget(ctx, db); err != nil {
			return err
		}
	}
	return setGates(ctx, f.dbs.Queues, f.gates)
}

// finish lets servers use the databases.
func (f *filler) finish(ctx context.Context) error {
	return clearMarks(ctx, f.dbs, database.Unfinished)
}

// migrateMarked is [host.Databases.Migrate] for databases that may have a mark.
func migrateMarked(ctx context.Context, dbs host.Databases) error {
	for _, schema := range schemas {
		for _, db := range slices.Compact([]*database.DB{dbs.Storage, homeOf(dbs, schema)}) {
			if _, err := db.Version(ctx, schema); err != nil {
				return err
			}
			if err := db.MigrateTo(ctx, schema, schema.Latest()); err != nil {
				return err
			}
		}
	}
	return nil
}

func clearMarks(ctx context.Context, dbs host.Databases, mark database.Mark) error {
	for _, db := range distinct(dbs) {
		// An interrupt must not come between the two.
		if err := db.ClearMark(context.WithoutCancel(ctx), mark); err != nil {
			return err
		}
	}
	return nil
}
