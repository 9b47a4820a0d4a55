package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/errs"
)

// Server error numbers, the same on MySQL and MariaDB unless noted.
const (
	erDiskFull           = 1021
	erTooManyConnections = 1040
	erTableExists        = 1050
	erUnknownTable       = 1051
	erShuttingDown       = 1053
	erDuplicateColumn    = 1060
	erDuplicateIndex     = 1061
	erDuplicateEntry     = 1062
	erNothingToDrop      = 1091
	erTableFull          = 1114
	erLockWaitTimeout    = 1205
	erDeadlock           = 1213
	erReadOnlyOption     = 1290
	erQueryKilled        = 1317
	erReadOnlyMode       = 1836
	erConnectionKilled   = 1927 // MariaDB
	erIdleTooLong        = 4031 // MySQL
)

// IsDuplicate reports whether err is the violation of a primary key or a
// unique index. The transaction in which it happened can go on.
func IsDuplicate(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY || e.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE
	}
	return isServerError(err, erDuplicateEntry)
}

func isDeadlock(err error) bool { return isServerError(err, erDeadlock) }

func isServerError(err error, numbers ...uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, e.Number)
}

// classify marks the errors that say nothing about the statement.
func classify(err error) error {
	switch {
	case err == nil || errors.Is(err, disk.ErrFull):
	case outOfSpace(err):
		return disk.Full("the database", err)
	case unavailable(err):
		return errs.Outage(err)
	}
	return err
}

func outOfSpace(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() == sqlite3.SQLITE_FULL || e.Code() == sqlite3.SQLITE_IOERR_SHMSIZE
	}
	return isServerError(err, erDiskFull, erTableFull)
}

// diskFullFor is how long a failed write counts. It is longer than any pause between
// two tries to write.
const diskFullFor = 5 * time.Second

// A diskFull is a run of writes that failed because the disk is full. It is kept in
// memory, since the database cannot be written.
type diskFull struct {
	cause         error
	since, latest time.Time
}

// noteWrite records a write that failed on a full disk. It returns err.
func (db *DB) noteWrite(err error) error {
	if errors.Is(err, disk.ErrFull) {
		now := time.Now()
		since, _ := db.Full()
		db.diskFull.Store(&diskFull{cause: err, since: cmp.Or(since, now), latest: now})
	}
	return err
}

// Full returns the error with which this process's writes have just been failing for
// lack of room, if they have, and since when.
func (db *DB) Full() (since time.Time, cause error) {
	if s := db.diskFull.Load(); s != nil && time.Since(s.latest) < diskFullFor {
		return s.since, s.cause
	}
	return time.Time{}, nil
}

func unavailable(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		const primaryCode = 0xff
		switch e.Code() & primaryCode {
		case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN:
			return true
		}
		return false
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		// A context's own deadline passes for a network error.
		return !errors.Is(err, context.DeadlineExceeded)
	}
	return errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		isServerError(err, erTooManyConnections, erShuttingDown, erLockWaitTimeout,
			erDeadlock, erReadOnlyOption, erQueryKilled, erReadOnlyMode, erConnectionKilled, erIdleTooLong)
}
