package host

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

// SQLiteFile returns where the database is, if it is SQLite.
func SQLiteFile(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "sq.db") }

// LockStopped takes the data directory for a command that must not run beside a server.
func LockStopped(cfg *config.Config, held *Resources) (DataDir, error) {
	dir, err := lockDataDir(cfg, held)
	if errors.Is(err, errDataDirInUse) {
		err = fmt.Errorf("a server or another sq command is using the data directory %s; stop it first", cfg.DataDir)
	}
	return dir, err
}

// OpenRepos returns the repository of each queue that lands changes, by the queue's name.
func OpenRepos(cfg *config.Config, dir DataDir, held *Resources) (map[string]*gitrepo.Repo, error) {
	parts, err := Assemble(cfg, dir, sandbox.Policy{})
	if err != nil {
		return nil, err
	}
	repos := map[string]*gitrepo.Repo{}
	for i, q := range cfg.Queues {
		if !q.Lands() {
			continue
		}
		if repos[q.Name], err = gitrepo.Open(parts[i].Git); err != nil {
			return nil, fmt.Errorf("queue %s: %w", q.Name, err)
		}
		held.add(repos[q.Name].Close)
	}
	return repos, nil
}

// Advise adds what to do to the error of a database that has a mark.
func Advise(err error) error {
	switch {
	case errors.Is(err, database.MarkError{Mark: database.Unfinished}):
		return fmt.Errorf("%w; run that sq restore or sq migrate --to again", err)
	case errors.Is(err, database.MarkError{Mark: database.Moved}):
		return fmt.Errorf("%w with sq migrate --to; name the new one in the config, or run sq restore --from-git to go back to this one", err)
	default:
		return err
	}
}
