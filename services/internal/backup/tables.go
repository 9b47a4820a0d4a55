// Package backup copies a deployment's databases: to a file, from a file, and to other
// databases. All three read and write the same stream of rows, whose tables come from the
// schemas' own migrations. docs/backups.md describes them.
package backup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

// Progress is told how far one step of a long job has come. It is called often.
type Progress func(step string, done, total int64)

// schemas is all that is copied.
var schemas = []database.Schema{sqlstore.Schema, sqlqueue.Schema}

// homeOf returns the database that has a schema's rows. With a queue_database, the other one
// has the message queue's tables too, but only for its outbox and the registry of nodes.
func homeOf(dbs host.Databases, schema database.Schema) *database.DB {
	if schema.Name == sqlqueue.Schema.Name {
		return dbs.Queues
	}
	return dbs.Storage
}

func distinct(dbs host.Databases) []*database.DB {
	return slices.Compact([]*database.DB{dbs.Queues, dbs.Storage})
}

// A header comes before the rows.
type header struct {
	// Versions has the version of each schema, by its name.
	Versions map[string]int64
	// Gates are the closed ones, from whichever backend their services obey.
	Gates []consumergate.Closure
}

// A chunk is some rows of one table.
type chunk struct {
	Table database.Table
	// Values has one row after another.
	Values []value
	// Done counts the table's rows up to the end of this chunk, and Total all of them.
	Done, Total int64
}

// A value is one column of one row.
type value struct {
	Null    bool
	Integer int64
	Bytes   []byte
}

// chunkBytes bounds what is held in memory, and what one transaction writes.
const chunkBytes = 1 << 20

// A sink takes a header, and then chunks.
type sink interface {
	begin(context.Context, header) error
	add(context.Context, chunk) error
}

// readAll gives a sink all that the databases hold, each as of one moment. It changes nothing,
// and takes the schemas at whatever version they have.
func readAll(ctx context.Context, cfg *config.Config, dbs host.Databases, to sink) error {
	h := header{Versions: map[string]int64{}}
	for _, schema := range schemas {
		version, err := homeOf(dbs, schema).Version(ctx, schema)
		if err != nil {
			return err
		} else if version == 0 {
			return errors.New("no server has used the database that the config names, so there is nothing to copy")
		}
		h.Versions[schema.Name] = version
	}
	var err error
	if h.Gates, err = closedGates(ctx, cfg, dbs); err != nil {
		return err
	}
	if err := to.begin(ctx, h); err != nil {
		return err
	}
	for _, db := range distinct(dbs) {
		var tables []database.Table
		for _, schema := range schemas {
			if homeOf(dbs, schema) == db {
				more, err := schema.Tables(ctx, h.Versions[schema.Name])
				if err != nil {
					return err
				}
				tables = append(tables, more...)
			}
		}
		err := db.InSnapshot(ctx, func(ctx context.Context) error {
			for _, table := range tables {
				if err := readTable(ctx, db, table, to); err != nil {
					return fmt.Errorf("copy table %s: %w", table.Name, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func readTable(ctx context.Context, db *database.DB, table database.Table, to sink) error {
	next := chunk{Table: table}
	if err := db.QueryRow(ctx, "SELECT COUNT(*) FROM "+table.Name).Scan(&next.Total); err != nil {
		return err
	}
	rows, err := db.Query(ctx, "SELECT "+columnsOf(table)+" FROM "+table.Name)
	if err != nil {
		return err
	}
	defer rows.Close()
	integers, texts, into := make([]sql.NullInt64, len(table.Fields)), make([]sql.Null[[]byte], len(table.Fields)), make([]any, len(table.Fields))
	for i, field := range table.Fields {
		if into[i] = &texts[i]; field.Kind == database.Integer {
			into[i] = &integers[i]
		}
	}
	for size := 0; rows.Next(); {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		for i := range into {
			const overhead = 40
			next.Values = append(next.Values, value{Null: !integers[i].Valid && !texts[i].Valid, Integer: integers[i].Int64, Bytes: texts[i].V})
			size += overhead + len(texts[i].V)
		}
		if next.Done++; size >= chunkBytes {
			if err := to.add(ctx, next); err != nil {
				return err
			}
			next.Values, size = next.Values[:0], 0
		}
	}
	if err := rows.Err(); err != nil || len(next.Values) == 0 {
		return err
	}
	return to.add(ctx, next)
}

// valuesPerStatement is small because SQLite's driver takes quadratic time to bind arguments.
const valuesPerStatement = 200

// insert adds a chunk's rows to its table, in one transaction.
func (c chunk) insert(ctx context.Context, db *database.DB) error {
	width := len(c.Table.Fields)
	start, row := "INSERT INTO "+c.Table.Name+" ("+columnsOf(c.Table)+") VALUES ", "("+database.Placeholders(width)+")"
	return db.InUnsyncedTx(ctx, func(ctx context.Context) error {
		for values := range slices.Chunk(c.Values, max(1, valuesPerStatement/width)*width) {
			args := make([]any, len(values))
			for i, v := range values {
				switch kind := c.Table.Fields[i%width].Kind; {
				case v.Null:
				case kind == database.Integer:
					args[i] = v.Integer
				case kind == database.Key:
					args[i] = string(v.Bytes)
				case v.Bytes == nil:
					args[i] = []byte{} // the drivers take nil for NULL
				default:
					args[i] = v.Bytes
				}
			}
			if _, err := db.Exec(ctx, start+row+strings.Repeat(", "+row, len(values)/width-1), args...); err != nil {
				return err
			}
		}
		return nil
	})
}

func columnsOf(table database.Table) string {
	names := make([]string, len(table.Fields))
	for i, field := range table.Fields {
		names[i] = field.Name
	}
	return strings.Join(names, ", ")
}
