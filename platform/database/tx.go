package database

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

const maxDeadlockRetries = 8

// InTx calls fn in a transaction, which it commits if fn returns nil and
// otherwise rolls back. Statements belong to the transaction when they use
// fn's context, which must not be shared between goroutines or outlive fn.
//
// If ctx already has a transaction on db, fn joins it. Otherwise fn is called
// again after a deadlock, so it must leave effects outside the database to
// [DB.AfterCommit].
func (db *DB) InTx(ctx context.Context, fn func(ctx context.Context) error) error {
	return db.inTx(ctx, db.synced, fn)
}

// InUnsyncedTx is [DB.InTx] for writes that are cheaper to redo than to
// fsync. On SQLite a power cut, though not a crash of the process, may undo
// the transaction if no synced one has followed it.
func (db *DB) InUnsyncedTx(ctx context.Context, fn func(ctx context.Context) error) error {
	return db.inTx(ctx, db.unsynced, fn)
}

func (db *DB) inTx(ctx context.Context, w writer, fn func(context.Context) error) error {
	if db.txIn(ctx) != nil {
		return fn(ctx)
	}
	for retries := 0; ; retries++ {
		hooks, err := db.attempt(ctx, w, fn)
		if !isDeadlock(err) || retries == maxDeadlockRetries {
			for _, hook := range hooks {
				hook()
			}
			return db.noteWrite(err)
		}
		if err := lifecycle.Sleep(ctx, rand.N(time.Millisecond<<retries)); err != nil {
			return err
		}
	}
}

// AfterCommit calls fn once ctx's transaction has committed, and never if it
// does not. Without a transaction it calls fn at once.
func (db *DB) AfterCommit(ctx context.Context, fn func()) {
	if tx := db.txIn(ctx); tx != nil {
		tx.afterCommit = append(tx.afterCommit, fn)
		return
	}
	fn()
}

// txKey includes the DB so that one context can carry a transaction on each
// of several.
type txKey struct{ db *DB }

type transaction struct {
	sql         *sql.Tx
	afterCommit []func()

	// fatal is the error after which the server may have undone some or all
	// of the transaction. Going on would commit the remainder by itself.
	fatal error
}

type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func (db *DB) txIn(ctx context.Context) *transaction {
	tx, _ := ctx.Value(txKey{db}).(*transaction)
	return tx
}

// attempt runs fn in one transaction. If that commits, it returns the hooks
// for the caller to run once the connection is free.
func (db *DB) attempt(ctx context.Context, w writer, fn func(context.Context) error) ([]func(), error) {
	done, err := db.lockForWriting(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	begun, err := w.transactions.BeginTx(ctx, nil)
	if err != nil {
		return nil, classify(err)
	}
	db.statements.Add(2) // BEGIN, and COMMIT or ROLLBACK
	defer func() { _ = begun.Rollback() }()

	tx := &transaction{sql: begun}
	err = fn(context.WithValue(ctx, txKey{db}, tx))
	if tx.fatal != nil && !errors.Is(err, tx.fatal) {
		err = tx.fatal
	}
	if err == nil {
		err = classify(begun.Commit())
	}
	if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil {
		err = ctx.Err() // which is why database/sql ended the transaction
	}
	if err != nil {
		return nil, err
	}
	return tx.afterCommit, nil
}

// orPool returns where to run a statement: in tx, or on pool if tx is nil.
func (tx *transaction) orPool(pool *sql.DB) (querier, error) {
	if tx == nil {
		return pool, nil
	}
	return tx.sql, tx.fatal
}

// observe classifies the error of a statement that ran in tx, which may be nil.
func (tx *transaction) observe(err error) error {
	err = classify(err)
	interrupted := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if tx != nil && (interrupted || errs.IsOutage(err)) {
		tx.fatal = err
	}
	return err
}
