package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// rowsPerStatement keeps a statement within every dialect's limit on arguments.
const rowsPerStatement = 500

// tables is what the stores have in common.
type tables struct{ db *database.DB }

func (t tables) exec(ctx context.Context, query string, args ...any) error {
	_, err := t.db.Exec(ctx, query, args...)
	return err
}

// insertAll runs "insert VALUES (…), (…) tail" for any number of items.
func insertAll[T any](ctx context.Context, t tables, insert, tail string, items []T, row func(T) []any) error {
	for chunk := range slices.Chunk(items, rowsPerStatement) {
		var (
			rows []string
			args []any
		)
		for _, item := range chunk {
			values := row(item)
			rows, args = append(rows, "("+database.Placeholders(len(values))+")"), append(args, values...)
		}
		if err := t.exec(ctx, insert+" VALUES "+strings.Join(rows, ", ")+" "+tail, args...); err != nil {
			return err
		}
	}
	return nil
}

// doc reads and writes a value as a column of JSON.
type doc[T any] struct{ value *T }

func asDoc[T any](value *T) doc[T] { return doc[T]{value} }

func (d doc[T]) Value() (driver.Value, error) { return json.Marshal(d.value) }

func (d doc[T]) Scan(column any) error {
	data, ok := column.([]byte)
	if !ok {
		return fmt.Errorf("a document is stored as %T, not as bytes", column)
	}
	return json.Unmarshal(data, d.value)
}

// emptyDoc is the JSON of any zero struct.
func emptyDoc() []byte { return []byte("{}") }

// selectDoc runs a query for one document. Without a row it returns the zero
// value and [entity.ErrNotFound].
func selectDoc[T any](ctx context.Context, t tables, query string, args ...any) (T, error) {
	var value T
	err := t.db.QueryRow(ctx, query, args...).Scan(asDoc(&value))
	return value, notFound(err)
}

// lockRow locks a queue's row of a table, and returns one of its columns through
// dest, and the time on the database's clock. A row that is missing is made with
// initial in that column.
func (t tables) lockRow(ctx context.Context, table, queue, column string, initial, dest any) (time.Time, error) {
	var micros int64
	lock := func() error {
		return t.db.QueryRow(ctx, `SELECT `+column+`, `+t.db.LockedMicros()+` FROM `+table+` WHERE queue = ?`+t.db.ForUpdate(), queue).Scan(dest, &micros)
	}
	err := lock()
	if errors.Is(err, sql.ErrNoRows) {
		err = t.exec(ctx, `INSERT INTO `+table+` (queue, `+column+`) VALUES (?, ?) `+t.db.Upsert([]string{"queue"}, column+" = "+column), queue, initial)
		if err == nil {
			err = lock()
		}
	}
	return time.UnixMicro(micros).UTC(), err
}

// lockDoc is lockRow for a table of documents.
func lockDoc[T any](ctx context.Context, t tables, table, queue string) (value T, now time.Time, err error) {
	now, err = t.lockRow(ctx, table, queue, "doc", emptyDoc(), asDoc(&value))
	return value, now, err
}

func selectDocs[T any](ctx context.Context, t tables, query string, args ...any) ([]T, error) {
	return database.Select(ctx, t.db, func(rows *sql.Rows) (value T, err error) {
		err = rows.Scan(asDoc(&value))
		return value, err
	}, query, args...)
}

func notFound(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return entity.ErrNotFound
	}
	return err
}

// orZero returns the zero value, and no error, if the row was not found.
func orZero[T any](value T, err error) (T, error) {
	if errors.Is(err, entity.ErrNotFound) {
		err = nil
	}
	return value, err
}
