package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
)

// Write makes a backup of cfg's databases, which servers may be using, and counts its rows.
func Write(ctx context.Context, cfg *config.Config, held *host.Resources, path string, progress Progress) (rows int64, _ error) {
	dbs, err := openExisting(cfg, held)
	if err != nil {
		return 0, err
	}
	// A job that still has the old config after a move would replace good backups with stale ones.
	if err := refuseMarked(ctx, dbs); err != nil {
		return 0, err
	}
	return writeFile(path, progress, func(to sink) error { return readAll(ctx, cfg, dbs, to) })
}

// openExisting opens cfg's databases, and does not make an SQLite file.
func openExisting(cfg *config.Config, held *host.Resources) (host.Databases, error) {
	if _, err := os.Stat(host.SQLiteFile(cfg)); cfg.Database == config.SQLite && errors.Is(err, fs.ErrNotExist) {
		return host.Databases{}, fmt.Errorf("there is no database at %s; if the server has another data directory, name it with --data-dir", host.SQLiteFile(cfg))
	}
	return open(cfg, held)
}

func open(cfg *config.Config, held *host.Resources) (host.Databases, error) {
	dbs, err := host.OpenDatabases(cfg, held)
	if cfg.Database != config.SQLite && cfg.QueueDatabase == cfg.Database {
		return dbs, errors.New("queue_database is the same as database; leave it out")
	}
	return dbs, err
}

func refuseMarked(ctx context.Context, dbs host.Databases) error {
	for _, db := range distinct(dbs) {
		if err := db.CheckMarks(ctx); err != nil {
			return host.Advise(err)
		}
	}
	return nil
}

func refuseUnfinished(ctx context.Context, dbs host.Databases) error {
	for _, db := range distinct(dbs) {
		if err := db.CheckMarks(ctx); err != nil && !errors.Is(err, database.MarkError{Mark: database.Moved}) {
			return host.Advise(err)
		}
	}
	return nil
}
