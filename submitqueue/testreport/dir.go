package testreport

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// A Dir is a directory in which a command is about to write reports.
type Dir struct {
	root     *os.Root
	patterns Patterns
	// before has the files that matched before the command ran. They were committed, or were
	// left by an earlier command, and count only if this one writes them again.
	before map[string]fs.FileInfo
}

// OpenDir notes the reports that a directory already has. Call it before the command runs.
func OpenDir(ctx context.Context, dir string, patterns Patterns) (*Dir, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root, patterns: patterns}
	if d.before, err = d.find(ctx); err != nil && !errors.Is(err, errTooManyFiles) { // ReadDir reports that
		return nil, errors.Join(err, root.Close())
	}
	return d, nil
}

// Close releases the directory.
func (d *Dir) Close() error { return d.root.Close() }

var errTooManyFiles = errors.New("too many files match")

// find returns the files that match. It does not follow a link that is itself a match.
func (d *Dir) find(ctx context.Context) (map[string]fs.FileInfo, error) {
	found := map[string]fs.FileInfo{}
	for _, pattern := range d.patterns {
		err := doublestar.GlobWalk(guardedFS{ctx, d.root}, path.Clean(pattern), func(name string, _ fs.DirEntry) error {
			if info, err := d.root.Lstat(name); err == nil && !info.IsDir() {
				found[name] = info
			}
			if len(found) > MaxFiles {
				return errTooManyFiles
			}
			return nil
		}, doublestar.WithNoFollow())
		if err != nil {
			return found, err
		}
	}
	return found, context.Cause(ctx)
}

// ReadDir reads the reports that have been written since the directory was opened.
func (c *Collector) ReadDir(ctx context.Context, d *Dir) {
	found, err := d.find(ctx)
	if err != nil {
		c.Problemf("the search for %s was given up: %v", d.patterns, err)
		return
	}
	maps.DeleteFunc(found, func(name string, now fs.FileInfo) bool {
		old, existed := d.before[name]
		return existed && os.SameFile(old, now) && old.ModTime().Equal(now.ModTime()) && old.Size() == now.Size()
	})
	names := slices.Sorted(maps.Keys(found))
	// A pattern without a report may be that of a step which never ran.
	for _, pattern := range d.patterns {
		if !slices.ContainsFunc(names, Patterns{pattern}.Match) {
			c.Problemf("the command wrote no report that matches %s", pattern)
		}
	}
	for _, name := range names {
		if !found[name].Mode().IsRegular() {
			c.Problemf("%s was not read: it is a link or a special file", name)
		} else if c.Admit(name, found[name].Size()) {
			c.readFile(guardedFS{ctx, d.root}, name)
		}
	}
}

func (c *Collector) readFile(fsys fs.FS, name string) {
	file, err := fsys.Open(name)
	if err != nil {
		c.Problemf("%s was not read: %v", name, err)
		return
	}
	defer file.Close()
	c.Read(name, file)
}

// A guardedFS opens only the directories and regular files that are inside its root, and
// never waits, as opening a FIFO would.
type guardedFS struct {
	ctx  context.Context
	root *os.Root
}

func (g guardedFS) Open(name string) (fs.File, error) {
	if err := context.Cause(g.ctx); err != nil {
		return nil, err
	}
	if path.Base(name) == ".git" {
		return nil, fs.ErrNotExist
	}
	file, err := g.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, errors.Join(fs.ErrInvalid, file.Close())
	}
	return file, nil
}

// Stat lets a pattern without wildcards match a link or a special file, so that it can be reported.
func (g guardedFS) Stat(name string) (fs.FileInfo, error) {
	if info, err := g.root.Stat(name); err == nil {
		return info, nil
	}
	return g.root.Lstat(name)
}
