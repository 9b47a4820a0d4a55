package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

var serviceNames = []string{topickey.Gateway, topickey.Orchestrator, topickey.Runway, topickey.Stovepipe}

// BeforeStart makes sure that services which are about to start leave no state behind: in an
// SQLite file, in a queue database, on a remote, or in another gate backend. The databases must have been migrated.
// If it refuses an empty database, that is still empty, and can take a restore or a move.
func BeforeStart(ctx context.Context, cfg *config.Config, dbs host.Databases, queues *wiring.Set, services []string, log *zap.SugaredLogger) error {
	if err := CheckLeftBehind(ctx, cfg, dbs); err != nil {
		return err
	}
	if err := checkQueueDatabase(ctx, cfg, dbs); err != nil {
		return err
	}
	// Stovepipe may run on a database of its own, which knows nothing of landings.
	if !slices.Equal(services, []string{topickey.Stovepipe}) {
		if err := queues.CheckTickets(ctx); err != nil {
			return err
		}
	}
	return carryGates(ctx, cfg, dbs, services, log)
}

// CheckLeftBehind refuses a MySQL database that has never had a request, if the data directory
// has an SQLite database that was used and not moved.
func CheckLeftBehind(ctx context.Context, cfg *config.Config, dbs host.Databases) error {
	path := host.SQLiteFile(cfg)
	if _, err := os.Stat(path); cfg.Database == config.SQLite || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if used, err := sqlstore.New(dbs.Storage).HighestCount(ctx); err != nil || used > 0 {
		return err
	}
	old, err := database.OpenSQLite(path)
	if err != nil {
		return err
	}
	defer old.Close()
	if err := old.CheckMarks(ctx); errors.As(err, new(database.MarkError)) {
		return nil
	}
	if table, err := tableInUse(ctx, old); err != nil || table == "" {
		return err
	}
	return fmt.Errorf("the queue's state is in %s, and the config now names a MySQL database that lacks it; "+
		`set "database: sqlite" again and run sq migrate --to URL, or delete that file to do without its contents`, path)
}
