// Package database lets one body of SQL run on SQLite, MySQL and MariaDB.
//
// A transaction travels in the context, so that stores which know nothing of
// each other commit together whenever they share a [DB]. Failures of the
// database itself, as opposed to those of a statement, are marked as
// [errs.Outage].
package database

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"strings"
	"sync/atomic"
)

// A Dialect is a family of databases that accept the same SQL.
type Dialect string

// The supported dialects. MySQL includes MariaDB.
const (
	SQLite Dialect = "sqlite"
	MySQL  Dialect = "mysql"
)

// MaxKeyLen is the width in bytes of a $KEY column. SQLite does not enforce
// it, so check keys that come from outside.
const MaxKeyLen = 255

// A DB is a pool of connections to one database. It is safe for concurrent use.
type DB struct {
	dialect Dialect
	// SQLite has a second writer that does not fsync. Elsewhere these share their pools.
	reader           *sql.DB
	synced, unsynced writer
	// writeLock is nil unless writers must not overlap. It is full while one writes.
	writeLock  chan struct{}
	closers    []func() error
	statements atomic.Int64
	diskFull   atomic.Pointer[diskFull]
	// login, if set, replaces the one that the database was opened with.
	login atomic.Pointer[url.Userinfo]

	// exclusively calls migrate with a handle for DDL while no other process
	// or goroutine is migrating.
	exclusively func(ctx context.Context, migrate func(*sql.DB) error) error
}

// A writer has the pools for statements that stand alone and for transactions.
type writer struct{ alone, transactions *sql.DB }

// lockForWriting returns when the caller may write. It must then call done.
func (db *DB) lockForWriting(ctx context.Context) (done func(), err error) {
	if db.writeLock == nil {
		return func() {}, nil
	}
	select {
	case db.writeLock <- struct{}{}:
		return func() { <-db.writeLock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close closes every connection.
func (db *DB) Close() error {
	var failures []error
	for _, closer := range db.closers {
		failures = append(failures, closer())
	}
	return errors.Join(failures...)
}

// Statements counts all that has been sent to the database but migrations: BEGIN,
// COMMIT and the settings of a MySQL session too.
func (db *DB) Statements() int64 { return db.statements.Load() }

// Ping reports whether the database answers.
func (db *DB) Ping(ctx context.Context) error {
	db.statements.Add(1)
	return classify(db.reader.PingContext(ctx))
}

// Dialect says which SQL the database speaks.
func (db *DB) Dialect() Dialect { return db.dialect }

// NowMicros is an SQL expression for the database's clock, the only one that all of its
// clients share, in Unix microseconds. MySQL reads it before the statement waits for any lock, so
// where staleness matters, lock first or use [DB.LockedMicros].
func (db *DB) NowMicros() string {
	return db.pick(
		"CAST(unixepoch('subsec') * 1000000 AS INTEGER)",
		"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))")
}

// LockedMicros is [DB.NowMicros] for the result of a locking SELECT. It is read
// once the row has been locked.
func (db *DB) LockedMicros() string {
	return db.NowMicros() + db.pick("", " + TIMESTAMPDIFF(MICROSECOND, NOW(6), SYSDATE(6))")
}

// ForUpdate is the tail of a SELECT that locks its rows. It is empty on
// SQLite, where a transaction already excludes every other writer.
func (db *DB) ForUpdate() string { return db.pick("", " FOR UPDATE") }

// SkipLocked is like [DB.ForUpdate], but passes over rows that are locked.
func (db *DB) SkipLocked() string { return db.pick("", " FOR UPDATE SKIP LOCKED") }

// UseIndex follows a table's name in a FROM clause and leaves the optimizer no
// choice of index. What a locking read locks depends on that choice.
func (db *DB) UseIndex(name string) string {
	return db.pick(" INDEXED BY "+name, " FORCE INDEX ("+name+")")
}

// UsePrimaryKey is [DB.UseIndex] for the primary key. SQLite locks no rows, and is left to choose.
func (db *DB) UsePrimaryKey() string { return db.pick("", " FORCE INDEX (PRIMARY)") }

// JoinInOrder is a JOIN that always reads its left table first.
func (db *DB) JoinInOrder() string { return db.pick(" CROSS JOIN ", " STRAIGHT_JOIN ") }

// Upsert is the tail of an INSERT that applies assignments to the row that
// already has the key. A bare column name means that row's value; for the new
// one see [DB.Proposed]. No assignment may read a column that an
// earlier one wrote, because the dialects disagree on what it would see.
func (db *DB) Upsert(keyColumns []string, assignments string) string {
	return db.pick(
		" ON CONFLICT ("+strings.Join(keyColumns, ", ")+") DO UPDATE SET ",
		" ON DUPLICATE KEY UPDATE ") + assignments
}

// Proposed is, in the assignments of an [DB.Upsert], the value that the INSERT
// gave for a column.
func (db *DB) Proposed(column string) string {
	return db.pick("excluded."+column, "VALUES("+column+")")
}

// Placeholders returns "?, ?, …" for a list of n values. n must be positive.
func Placeholders(n int) string { return "?" + strings.Repeat(", ?", n-1) }

func (db *DB) pick(sqlite, mysql string) string {
	if db.dialect == SQLite {
		return sqlite
	}
	return mysql
}
