package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/submitqueue/submitqueue/services/config"
)

// ignored names what the server writes and no more, in case the directory
// holds the user's own files too.
const ignored = `/.gitignore
/sq.lock
/sq.db*
/sq-queues.db*
/git/
/builds/
`

// A DataDir is a data directory that this process has to itself.
type DataDir string

var errDataDirInUse = errors.New("another server is using the data directory")

func lockDataDir(cfg *config.Config, held *Resources) (DataDir, error) {
	if err := makeDataDir(cfg.DataDir); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(cfg.DataDir, "sq.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return "", fmt.Errorf("cannot lock the data directory: %w", err)
	case !locked:
		return "", fmt.Errorf("%w %s; stop it, or give this one its own with --data-dir", errDataDirInUse, cfg.DataDir)
	}
	held.add(lock.Unlock)
	dir := DataDir(cfg.DataDir)
	return dir, dir.prepareBuilds()
}

func makeDataDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the data directory: %w", err)
	}
	gitignore := filepath.Join(dir, ".gitignore")
	if _, err := os.Lstat(gitignore); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(gitignore, []byte(ignored), 0o666)
}

// Cache is where git objects go.
func (d DataDir) Cache() string { return filepath.Join(string(d), "git") }
