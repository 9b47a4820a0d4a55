package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
)

// CheckLogins tries the databases' users and passwords that cfg has in place of old's.
func CheckLogins(ctx context.Context, cfg, old *config.Config) error {
	return errors.Join(checkLogin(ctx, "database", cfg.Database, old.Database), checkLogin(ctx, "queue_database", cfg.QueueDatabase, old.QueueDatabase))
}

func checkLogin(ctx context.Context, key, url, old string) error {
	if url == old {
		return nil
	}
	db, err := database.OpenMySQL(url)
	if err == nil {
		err = errors.Join(db.Ping(ctx), db.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: cannot connect with the new user and password: %w", key, err)
	}
	return nil
}

// UseLogins has new connections use the users and passwords of cfg, which [CheckLogins] has accepted.
func (d Databases) UseLogins(cfg *config.Config) {
	d.Storage.UseLoginOf(cfg.Database)
	if d.Queues != d.Storage {
		d.Queues.UseLoginOf(cfg.QueueDatabase)
	}
}
