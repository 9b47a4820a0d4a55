package backup

import (
	"context"
	"fmt"
	"os"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/restore"
)

// Restore fills cfg's databases, which must be empty, from a backup, and settles them against git.
func Restore(ctx context.Context, cfg *config.Config, held *host.Resources, path string, progress Progress) ([]restore.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	dbs, site, err := openSite(ctx, cfg, held, progress)
	if err != nil {
		return nil, err
	}
	f := &filler{dbs: dbs, progress: progress, dataDir: cfg.DataDir}
	if err := readFile(ctx, file, f); err != nil {
		return nil, fmt.Errorf("cannot restore %s: %w", path, err)
	}
	if err := f.complete(ctx); err != nil {
		return nil, err
	}
	reports, err := restore.Settle(ctx, site)
	if err != nil {
		return nil, err
	}
	return reports, f.finish(ctx)
}

// FromGit settles cfg's databases against git as they are: empty, restored by other means, or
// left behind by a move.
func FromGit(ctx context.Context, cfg *config.Config, held *host.Resources, progress Progress) ([]restore.Report, error) {
	dbs, site, err := openSite(ctx, cfg, held, progress)
	if err != nil {
		return nil, err
	}
	if err := refuseUnfinished(ctx, dbs); err != nil {
		return nil, err
	}
	if err := awaitStopped(ctx, dbs); err != nil {
		return nil, err
	}
	if err := migrateMarked(ctx, dbs); err != nil {
		return nil, err
	}
	reports, err := restore.Settle(ctx, site)
	if err != nil {
		return nil, err
	}
	return reports, clearMarks(ctx, dbs, database.Moved)
}

// openSite takes the data directory, and opens the databases and repositories. It asks each
// remote for trunk, so that one which is out of reach is found before a long copy and not after.
func openSite(ctx context.Context, cfg *config.Config, held *host.Resources, progress Progress) (dbs host.Databases, site restore.Site, _ error) {
	dir, err := host.LockStopped(cfg, held)
	if err != nil {
		return dbs, site, err
	}
	if site.Repos, err = host.OpenRepos(cfg, dir, held); err != nil {
		return dbs, site, err
	}
	for name, repo := range site.Repos {
		if _, _, err := repo.Trunk(ctx); err != nil {
			return dbs, site, fmt.Errorf("a restore has to read the remote of queue %s: %w", name, err)
		}
	}
	if dbs, err = open(cfg, held); err != nil {
		return dbs, site, err
	}
	site.Store, site.Messages = sqlstore.New(dbs.Storage), sqlqueue.New(dbs.Queues)
	site.Progress = func(queue string, done, total int64) { progress("pending requests of "+queue, done, total) }
	return dbs, site, nil
}
