package database

import (
	"context"
	"database/sql"
)

// Exec runs a statement, in ctx's transaction if it has one. RowsAffected
// counts the rows that an UPDATE matched, changed or not, on every dialect.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return db.exec(ctx, db.synced, query, args)
}

// ExecUnsynced is [DB.Exec] without an fsync. [DB.InUnsyncedTx] says what that risks.
func (db *DB) ExecUnsynced(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return db.exec(ctx, db.unsynced, query, args)
}

func (db *DB) exec(ctx context.Context, w writer, query string, args []any) (sql.Result, error) {
	tx := db.txIn(ctx)
	target, err := tx.orPool(w.alone)
	if err != nil {
		return nil, err
	}
	if tx == nil {
		done, err := db.lockForWriting(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	db.statements.Add(1)
	result, err := target.ExecContext(ctx, query, args...)
	return result, db.noteWrite(tx.observe(err))
}

// Query runs a SELECT, in ctx's transaction if it has one. Close the rows
// before the next statement, or use [Select], which does.
func (db *DB) Query(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	tx := db.txIn(ctx)
	target, err := tx.orPool(db.reader)
	if err != nil {
		return nil, err
	}
	db.statements.Add(1)
	rows, err := target.QueryContext(ctx, query, args...)
	return rows, tx.observe(err)
}

// QueryRow runs a SELECT of at most one row, in ctx's transaction if it has one.
func (db *DB) QueryRow(ctx context.Context, query string, args ...any) *Row {
	tx := db.txIn(ctx)
	target, err := tx.orPool(db.reader)
	if err != nil {
		return &Row{err: err}
	}
	db.statements.Add(1)
	return &Row{row: target.QueryRowContext(ctx, query, args...), tx: tx}
}

// A Row is the result of [DB.QueryRow].
type Row struct {
	row *sql.Row
	tx  *transaction
	err error
}

// Scan copies the row's columns into dest, or returns [sql.ErrNoRows].
func (r *Row) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	return r.tx.observe(r.row.Scan(dest...))
}

// Select runs a query and returns what scan makes of each row.
func Select[T any](ctx context.Context, db *DB, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		one, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	if err := rows.Err(); err != nil {
		return nil, db.txIn(ctx).observe(err)
	}
	return all, nil
}

// Column is the scan function for a [Select] of one column.
func Column[T any](rows *sql.Rows) (T, error) {
	var value T
	err := rows.Scan(&value)
	return value, err
}
