package database

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
)

const (
	sqliteReaders = 8
	sqliteOptions = "_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)"
)

// OpenSQLite opens the database in the file at path, creating the file if
// need be. Writers take turns; readers run beside them.
func OpenSQLite(path string) (*DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	dsn := "file:" + (&url.URL{Path: filepath.ToSlash(absolute)}).EscapedPath() + "?" + sqliteOptions
	const writing = "&_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous"
	db := &DB{dialect: SQLite, writeLock: make(chan struct{}, 1)}
	open := func(options string, size int) (pool *sql.DB) {
		if err == nil {
			pool, err = openSQLitePool(dsn+options, size)
		}
		if err == nil {
			// The last connection to close folds the log into the file, so it must be able to write.
			db.closers = slices.Insert(db.closers, 0, pool.Close)
		}
		return pool
	}
	synced, unsynced := open(writing+"(FULL)", 1), open(writing+"(NORMAL)", 1)
	db.reader, db.synced, db.unsynced = open("&_pragma=query_only(1)", sqliteReaders), writer{synced, synced}, writer{unsynced, unsynced}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open database %s: %w", path, err), db.Close())
	}
	db.exclusively = func(ctx context.Context, migrate func(*sql.DB) error) error {
		lock := flock.New(absolute + "-migrate")
		if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			return err
		}
		return errors.Join(migrate(synced), lock.Unlock())
	}
	return db, nil
}

// OpenMemory opens an empty SQLite database that lasts until it is closed.
// It has a single connection, so a read waits for any open transaction.
func OpenMemory() (*DB, error) {
	dsn := "file:/" + rand.Text() + "?vfs=memdb&_txlock=immediate&" + sqliteOptions
	// The data lives as long as some connection does, and a cancelled
	// statement can cost the pool its own.
	anchor, err := openSQLitePool(dsn, 1)
	if err != nil {
		return nil, fmt.Errorf("open in-memory database: %w", err)
	}
	pool, err := openSQLitePool(dsn, 1)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open in-memory database: %w", err), anchor.Close())
	}
	var migrating sync.Mutex
	return &DB{
		dialect:  SQLite,
		synced:   writer{pool, pool},
		unsynced: writer{pool, pool},
		reader:   pool,
		closers:  []func() error{pool.Close, anchor.Close},
		exclusively: func(_ context.Context, migrate func(*sql.DB) error) error {
			migrating.Lock()
			defer migrating.Unlock()
			return migrate(pool)
		},
	}, nil
}

func openSQLitePool(dsn string, size int) (*sql.DB, error) {
	connector, err := sqlite.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	if err := pool.PingContext(context.Background()); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return pool, nil
}
