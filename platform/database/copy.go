package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// A Mark keeps programs from using a database while it is copied, or afterwards:
// [DB.Migrate] and [DB.CheckSchema] refuse one that has any. A mark is an empty table,
// since one statement makes that on every dialect.
type Mark string

// The marks.
const (
	// Unfinished is on a database that is being filled.
	Unfinished Mark = "copy_unfinished"
	// Moved is on a database whose work goes on in another.
	Moved Mark = "copy_moved"
)

// A MarkError refuses a database that has a mark.
type MarkError struct{ Mark Mark }

func (e MarkError) Error() string {
	if e.Mark == Moved {
		return "the database has been moved to another"
	}
	return "the database is only half filled, since a restore or a move into it has not finished"
}

// SetMark marks the database.
func (db *DB) SetMark(ctx context.Context, m Mark) error {
	_, err := db.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+string(m)+" (unused BIGINT NOT NULL PRIMARY KEY)")
	return err
}

// ClearMark undoes [DB.SetMark].
func (db *DB) ClearMark(ctx context.Context, m Mark) error {
	_, err := db.Exec(ctx, "DROP TABLE IF EXISTS "+string(m))
	return err
}

// CheckMarks returns a [MarkError] if the database has a mark.
func (db *DB) CheckMarks(ctx context.Context) error {
	for _, m := range []Mark{Unfinished, Moved} {
		if has, err := db.HasTable(ctx, string(m)); err != nil {
			return err
		} else if has {
			return MarkError{m}
		}
	}
	return nil
}

// InSnapshot calls fn in a transaction that only reads, and sees the database as it was at
// its first read. It holds up no writer.
func (db *DB) InSnapshot(ctx context.Context, fn func(ctx context.Context) error) error {
	var options *sql.TxOptions
	if db.dialect == MySQL {
		options = &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	}
	begun, err := db.reader.BeginTx(ctx, options)
	if err != nil {
		return classify(err)
	}
	db.statements.Add(2) // BEGIN and ROLLBACK
	defer func() { _ = begun.Rollback() }()
	return classify(fn(context.WithValue(ctx, txKey{db}, &transaction{sql: begun})))
}

// Version returns the version of a schema that the database has, which is 0 for none.
// If that is past [Schema.Latest], the error is [ErrSchemaAhead].
func (db *DB) Version(ctx context.Context, schema Schema) (int64, error) {
	if err := db.check(ctx, schema); err != nil && !errors.Is(err, ErrSchemaBehind) {
		return 0, fmt.Errorf("schema %s: %w", schema.Name, err)
	}
	version, _, err := db.version(ctx, schema)
	return version, err
}

// MigrateTo brings a schema up to a version, in spite of any [Mark].
func (db *DB) MigrateTo(ctx context.Context, schema Schema, version int64) error {
	return classify(db.exclusively(ctx, func(pool *sql.DB) error { return db.up(ctx, pool, schema, version) }))
}

// Drop removes a schema's tables with all that they hold.
func (db *DB) Drop(ctx context.Context, schema Schema) error {
	tables, err := schema.Tables(ctx, schema.Latest())
	if err != nil {
		return err
	}
	for _, table := range slices.Backward(append(tables, Table{Name: schema.versionTable()})) {
		if _, err := db.Exec(ctx, "DROP TABLE IF EXISTS "+table.Name); err != nil {
			return err
		}
	}
	return nil
}
