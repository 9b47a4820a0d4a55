package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/submitqueue/submitqueue/platform/errs"
)

const (
	// These bound the pools for statements that stand alone and for transactions.
	aloneConnections       = 12
	transactionConnections = 12

	dialTimeout = 5 * time.Second
	ioTimeout   = 30 * time.Second

	// The server drops a client that is silent for wait_timeout seconds, which
	// frees the locks of a frozen process. The pool retires idle connections
	// well before that.
	silenceSeconds  = "15"
	maxIdleTime     = 5 * time.Second
	lockWaitSeconds = "10"
)

// OpenMySQL prepares to use the MySQL or MariaDB database at
// mysql://user:password@host:port/name. It connects on first use.
//
// The query string may set tls (true, skip-verify or preferred) and the
// server's session variables.
func OpenMySQL(rawURL string) (*DB, error) {
	cfg, err := parseMySQLURL(rawURL)
	if err != nil {
		return nil, err
	}
	db := &DB{dialect: MySQL}
	if err := cfg.Apply(mysql.BeforeConnect(db.applyLogin)); err != nil {
		return nil, err
	}
	base, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	connector := sessionConnector{base, &db.statements}
	// With one pool, transactions that wait for a lock could take every connection.
	w := writer{alone: openMySQLPool(connector, aloneConnections), transactions: openMySQLPool(connector, transactionConnections)}
	db.reader, db.synced, db.unsynced, db.closers = w.alone, w, w, []func() error{w.alone.Close, w.transactions.Close}
	db.exclusively = func(ctx context.Context, migrate func(*sql.DB) error) error {
		return withMigrationSession(ctx, cfg.Clone(), migrate)
	}
	return db, nil
}

func openMySQLPool(connector driver.Connector, size int) *sql.DB {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(maxIdleTime)
	return pool
}

// UseLoginOf has new connections use the user and the password of a MySQL URL, as when a
// password is rotated. Open connections go on. Anything but such a URL changes nothing.
func (db *DB) UseLoginOf(rawURL string) {
	if u, err := url.Parse(rawURL); err == nil && u.User != nil {
		db.login.Store(u.User)
	}
}

func (db *DB) applyLogin(_ context.Context, cfg *mysql.Config) error {
	if login := db.login.Load(); login != nil {
		cfg.User = login.Username()
		cfg.Passwd, _ = login.Password()
	}
	return nil
}

func parseMySQLURL(rawURL string) (*mysql.Config, error) {
	// No part of a malformed URL is quoted, since any part may be the password.
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "mysql" || u.Hostname() == "" || len(u.Path) < 2 ||
		u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errors.New("the database URL must look like mysql://user:password@host:3306/name, with any special character in the password percent-encoded")
	}
	cfg := mysql.NewConfig()
	cfg.Net = "tcp"
	cfg.Addr = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	cfg.DBName = u.Path[1:]
	cfg.Timeout, cfg.ReadTimeout, cfg.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	cfg.InterpolateParams = true
	cfg.ClientFoundRows = true
	cfg.RejectReadOnly = true // after a failover, reconnect to find the new primary
	cfg.Logger = &mysql.NopLogger{}
	cfg.Params = map[string]string{
		"sql_mode":                 "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
		"wait_timeout":             silenceSeconds,
		"innodb_lock_wait_timeout": lockWaitSeconds,
	}
	for name, values := range u.Query() {
		if name == "tls" {
			cfg.TLSConfig = values[0]
		} else {
			cfg.Params[name] = values[0]
		}
	}
	// Our SQL is correct only with these, so the URL may not change them.
	maps.Copy(cfg.Params, map[string]string{"autocommit": "1", "foreign_key_checks": "1", "time_zone": "'+00:00'"})
	return cfg, nil
}

// sessionConnector sets the isolation level once per connection, with the one
// spelling that MySQL and MariaDB share.
type sessionConnector struct {
	driver.Connector
	statements *atomic.Int64
}

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		// Whatever the reason, it is not the fault of the work in hand.
		return nil, errs.Outage(fmt.Errorf("connect to the database: %w", err))
	}
	c.statements.Add(2) // the driver has set the other variables in one
	const isolate = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, isolate, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
