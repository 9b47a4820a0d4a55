package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/submitqueue/submitqueue/platform/disk"
)

// Workspaces hands out the directories in Root whose names are Prefix and a number.
// Processes may share them.
type Workspaces struct {
	Root, Prefix string
	cleaned      sync.Once
}

// A Workspace is a directory that is locked for as long as it is open. The lock
// dies with its process, so a directory that is not locked was left by a killed server.
type Workspace struct{ lock *flock.Flock }

// Name returns the directory's path.
func (w Workspace) Name() string { return w.lock.Path() }

// Checkout returns where in the directory the checkout goes.
func (w Workspace) Checkout() string { return filepath.Join(w.Name(), "src") }

// Home returns the path of the directory, beside this one, that a queue's commands share as their HOME.
func (w Workspace) Home(queue string) string {
	// No queue's name has a plus sign.
	return filepath.Join(filepath.Dir(w.Name()), "home", cmp.Or(strings.ReplaceAll(queue, "/", "+"), "+"))
}

// MakeHomeAndTemp makes the directories for the HOME and the TMPDIR of a queue's command.
func (w Workspace) MakeHomeAndTemp(queue string) (home, temp string, _ error) {
	home, temp = w.Home(queue), filepath.Join(w.Name(), "tmp")
	// An earlier command may have changed the mode of home.
	if err := errors.Join(os.MkdirAll(home, 0o700), os.Chmod(home, 0o700), os.Mkdir(temp, 0o700)); err != nil {
		return "", "", fmt.Errorf("make the command's HOME and TMPDIR: %w", err)
	}
	return home, temp, nil
}

// Claim makes a workspace under the lowest free name. Names recur because the
// caches of compilers are keyed by path.
func (ws *Workspaces) Claim() (Workspace, error) {
	root, err := filepath.Abs(ws.Root)
	if err != nil {
		return Workspace{}, err
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return Workspace{}, err
	}
	// This lock keeps other processes from removing the new directory before it is locked.
	parent := lockOf(root)
	if err := parent.Lock(); err != nil {
		return Workspace{}, err
	}
	defer parent.Close()
	ws.cleaned.Do(func() { removeLeftovers(root, ws.Prefix) })
	for n := 0; ; n++ {
		dir := filepath.Join(root, ws.Prefix+strconv.Itoa(n))
		if err := os.Mkdir(dir, 0o755); err == nil {
			w := Workspace{lockOf(dir)}
			return w, w.lock.Lock()
		} else if !errors.Is(err, fs.ErrExist) {
			return Workspace{}, err
		}
	}
}

// removeLeftovers removes the workspaces that no live process has locked.
func removeLeftovers(root, prefix string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		number, ours := strings.CutPrefix(entry.Name(), prefix)
		if _, err := strconv.Atoi(number); !ours || err != nil {
			continue
		}
		leftover := Workspace{lockOf(filepath.Join(root, entry.Name()))}
		if locked, _ := leftover.lock.TryLock(); locked {
			leftover.Release()
		}
	}
}

func lockOf(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// Release removes the workspace. What cannot be removed costs only disk, and is
// tried again by the next process.
func (w Workspace) Release() {
	defer w.lock.Close()
	disk.RemoveAll(w.Name())
}
