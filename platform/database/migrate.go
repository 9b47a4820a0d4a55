package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

// The ways in which a database can disagree with a [Schema].
var (
	ErrSchemaBehind = errors.New("migrate the database")
	ErrSchemaAhead  = errors.New("a newer release migrated the database; upgrade this one")
)

// A Schema is a set of tables with one owner and one history.
type Schema struct {
	// Name is made of lower-case letters, digits and underscores.
	Name string

	// Migrations has goose SQL files at its root. One file serves both
	// dialects by using these column types:
	//
	//	$KEY     up to MaxKeyLen bytes, compared exactly; bind it as a string
	//	$BLOB    bytes or text of any length
	//	$SERIAL  a 64-bit primary key that counts up and is never reused
	//
	// MySQL may run a file again after a crash. Repeated DDL is harmless, but
	// a statement that changes rows must itself be safe to repeat.
	Migrations fs.FS
}

// Migrate brings each schema up to date. Any number of processes may call it
// at once. If there is nothing to do it takes no lock and runs no DDL.
func (db *DB) Migrate(ctx context.Context, schemas ...Schema) error {
	if err := db.CheckMarks(ctx); err != nil {
		return err
	}
	for _, schema := range schemas {
		err := db.check(ctx, schema)
		if errors.Is(err, ErrSchemaBehind) {
			err = db.MigrateTo(ctx, schema, schema.Latest())
		}
		if err != nil {
			return fmt.Errorf("schema %s: %w", schema.Name, err)
		}
	}
	return nil
}

// CheckSchema returns [ErrSchemaBehind] or [ErrSchemaAhead] unless every
// schema is up to date. It only reads.
func (db *DB) CheckSchema(ctx context.Context, schemas ...Schema) error {
	if err := db.CheckMarks(ctx); err != nil {
		return err
	}
	for _, schema := range schemas {
		if err := db.check(ctx, schema); err != nil {
			return fmt.Errorf("schema %s: %w", schema.Name, err)
		}
	}
	return nil
}

var schemaName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func (s Schema) versionTable() string { return s.Name + "_schema_versions" }

// Latest returns the version of the schema's last migration.
func (s Schema) Latest() (latest int64) {
	names, _ := fs.Glob(s.Migrations, "*.sql") // it fails only for a malformed pattern
	for _, name := range names {
		version, _ := goose.NumericComponent(name) // goose reports a bad name when it migrates
		latest = max(latest, version)
	}
	return latest
}

func (db *DB) check(ctx context.Context, schema Schema) error {
	if !schemaName.MatchString(schema.Name) {
		return errors.New("a schema's name may have only lower-case letters, digits and underscores")
	}
	if _, err := db.provider(db.synced.alone, schema); err != nil {
		return err
	}
	want := schema.Latest()
	have, _, err := db.version(ctx, schema)
	switch {
	case err != nil:
		return err
	case have < want:
		return fmt.Errorf("at version %d, need %d: %w", have, want, ErrSchemaBehind)
	case have > want:
		return fmt.Errorf("at version %d, expected %d: %w", have, want, ErrSchemaAhead)
	}
	return nil
}

// version reads the version table directly, because goose creates it on any
// enquiry. recorded is false if the table is missing or empty.
func (db *DB) version(ctx context.Context, schema Schema) (version int64, recorded bool, err error) {
	if has, err := db.HasTable(ctx, schema.versionTable()); err != nil || !has {
		return 0, false, err
	}
	var latest sql.NullInt64
	err = db.QueryRow(ctx, "SELECT MAX(version_id) FROM "+schema.versionTable()).Scan(&latest)
	return latest.Int64, latest.Valid, err
}

// up runs under the migration lock, which another process may have used first.
func (db *DB) up(ctx context.Context, pool *sql.DB, schema Schema, version int64) error {
	if err := db.check(ctx, schema); !errors.Is(err, ErrSchemaBehind) {
		return err
	}
	provider, err := db.provider(pool, schema)
	if err != nil {
		return err
	}
	// goose refuses the empty version table that a crash just after its
	// creation leaves behind.
	if _, recorded, err := db.version(ctx, schema); err != nil {
		return err
	} else if !recorded {
		// Fails, harmlessly, when there is no table yet.
		_, _ = pool.ExecContext(ctx, "INSERT INTO "+schema.versionTable()+" (version_id, is_applied) VALUES (0, TRUE)")
	}
	_, err = provider.UpTo(ctx, version)
	return err
}

// provider gives goose the schema's files, with their column types spelt for the dialect.
func (db *DB) provider(pool *sql.DB, schema Schema) (*goose.Provider, error) {
	types := strings.NewReplacer(
		"$KEY", db.pick("TEXT", fmt.Sprintf("VARBINARY(%d)", MaxKeyLen)),
		"$BLOB", db.pick("BLOB", "LONGBLOB"),
		"$SERIAL", db.pick("INTEGER PRIMARY KEY AUTOINCREMENT", "BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY"),
	)
	dialect := goose.DialectMySQL
	if db.dialect == SQLite {
		dialect = goose.DialectSQLite3
	}
	names, _ := fs.Glob(schema.Migrations, "*.sql") // it fails only for a malformed pattern
	files := fstest.MapFS{}
	for _, name := range names {
		text, err := fs.ReadFile(schema.Migrations, name)
		if err != nil {
			return nil, err
		}
		files[name] = &fstest.MapFile{Data: []byte(types.Replace(string(text)))}
	}
	return goose.NewProvider(dialect, pool, files, goose.WithTableName(schema.versionTable()), goose.WithDisableGlobalRegistry(true))
}
