package database

import (
	"context"
	"database/sql"
	"fmt"
)

// A Table is one of a [Schema]'s.
type Table struct {
	Name   string
	Fields []Field
}

// A Field is a column of a [Table].
type Field struct {
	Name string
	Kind Kind
}

// A Kind says what a column holds.
type Kind int

// The kinds. Integer includes BOOLEAN and $SERIAL.
const (
	Integer Kind = iota
	Key
	Blob
)

// kinds is keyed by the names that the column types have on SQLite.
var kinds = map[string]Kind{"INTEGER": Integer, "INT": Integer, "BIGINT": Integer, "BOOLEAN": Integer, "TEXT": Key, "BLOB": Blob}

// Tables returns the tables that the schema has at a version, each after those that it
// refers to. It finds them by migrating a database in memory, so no list has to be kept.
func (s Schema) Tables(ctx context.Context, version int64) ([]Table, error) {
	db, err := OpenMemory()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if err := db.MigrateTo(ctx, s, version); err != nil {
		return nil, err
	}
	names, err := Select(ctx, db, Column[string],
		"SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('sqlite_sequence', ?) ORDER BY rowid", s.versionTable())
	if err != nil {
		return nil, err
	}
	tables := make([]Table, len(names))
	for i, name := range names {
		fields, err := Select(ctx, db, scanField, "SELECT name, type FROM pragma_table_info(?) ORDER BY cid", name)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
		tables[i] = Table{name, fields}
	}
	return tables, nil
}

func scanField(rows *sql.Rows) (f Field, _ error) {
	var declared string
	if err := rows.Scan(&f.Name, &declared); err != nil {
		return f, err
	}
	var known bool
	if f.Kind, known = kinds[declared]; !known {
		return f, fmt.Errorf("column %s has the type %s, which cannot be copied between dialects", f.Name, declared)
	}
	return f, nil
}

// HasTable reports whether the database has a table of that name.
func (db *DB) HasTable(ctx context.Context, name string) (has bool, _ error) {
	err := db.QueryRow(ctx, db.pick(
		"SELECT COUNT(*) > 0 FROM sqlite_schema WHERE name = ?",
		"SELECT COUNT(*) > 0 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
	), name).Scan(&has)
	return has, err
}
