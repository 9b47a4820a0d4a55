package gitrepo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Saving a checkout is faster than writing it again if its index has minIndexSize, which is
// about 500 files, or if minCopiedSize was copied into its git directory.
const minIndexSize, minCopiedSize = 48 << 10, 8 << 20

// A savedCheckout holds the files of an earlier checkout that nothing has changed since
// git wrote them, and git's index as it was then. Git sees the other files as deleted,
// and writes them again. It lasts no longer than the process.
type savedCheckout struct {
	dir    string
	commit entity.SHA
	// cutoff is just after git's last write, on the file system's clock. A file with a
	// ctime from then on was changed by the build.
	cutoff int64
}

func (s *savedCheckout) index() string { return filepath.Join(s.dir, "index") }
func (s *savedCheckout) files() string { return filepath.Join(s.dir, "files") }
func (s *savedCheckout) discard()      { _ = os.RemoveAll(s.dir) }

// copyOf returns where a file of the checkout's git directory is kept, if it is.
func (s *savedCheckout) copyOf(name string) string { return filepath.Join(s.dir, filepath.Base(name)) }

// CheckoutToRecycle is [Repo.Checkout], but writes only the files that it cannot take
// from an earlier one. Call recycle once nothing uses dir, and then remove dir.
func (r *Repo) CheckoutToRecycle(ctx context.Context, commit entity.SHA, dir string) (recycle func(), err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	c := newCheckout(r, commit, dir, filepath.Join(dir, ".git"))
	if c.earlier = r.takeSaved(); c.earlier != nil {
		defer c.earlier.discard()
	}
	if err := c.write(ctx); err != nil {
		return nil, err
	}
	root, err := os.Lstat(c.dir)
	if err != nil {
		return nil, err
	}
	s, began := c.beginSaving(), time.Now()
	return func() {
		if s == nil {
			return
		}
		// A clock that was set back would date changes before the cutoff.
		now := time.Now()
		if setBack := now.Sub(began) - now.Round(0).Sub(began); setBack > time.Millisecond || !isStill(c.dir, root) || !s.keepUnchanged(c) {
			s.discard()
			return
		}
		// Git would leave a submodule's files where they are, whatever the next commit has there.
		for _, path := range c.submodules {
			if os.RemoveAll(filepath.Join(s.files(), path)) != nil {
				s.discard()
				return
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.saved = append(r.saved, s)
	}, nil
}

// isStill reports whether path leads to the file that it did. A build may have put a link
// in its way, to files that are old enough to pass for unchanged.
func isStill(path string, was fs.FileInfo) bool {
	now, err := os.Lstat(path)
	return err == nil && now.Mode().Type() == was.Mode().Type() && os.SameFile(now, was)
}

// beginSaving copies the index of a fresh checkout and notes the cutoff. It returns nil
// if the checkout is too small to be worth saving, or on any error.
func (c *checkout) beginSaving() *savedCheckout {
	var copied int64
	for _, info := range c.copies {
		copied += info.Size()
	}
	index, err := os.ReadFile(filepath.Join(c.gitDir, "index"))
	if err != nil || len(index) < minIndexSize && copied < minCopiedSize {
		return nil
	}
	s, parent := &savedCheckout{commit: c.commit}, c.repo.savedDir
	_ = os.MkdirAll(parent, 0o700) // if it is not there afterwards, the next step fails
	if s.dir, err = os.MkdirTemp(parent, ""); err != nil {
		return nil
	}
	err = errors.Join(os.Mkdir(s.files(), 0o700), os.WriteFile(s.index(), index, 0o600))
	// That clock moves in ticks of a few milliseconds. What git wrote in the cutoff's own
	// tick would count as changed, so wait for the next.
	written := changedAt(s.index())
	for try := 0; err == nil && try < 20 && s.cutoff <= written; try++ {
		time.Sleep(time.Millisecond)
		err = os.Chmod(s.index(), 0o600)
		s.cutoff = changedAt(s.index())
	}
	if err != nil || s.cutoff == 0 {
		s.discard()
		return nil
	}
	return s
}

// changedAt returns a file's ctime, or 0. Every change to a file or to a directory's
// list moves it, and unlike mtime it cannot be put back.
func changedAt(path string) int64 {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return 0
	}
	return stat.Ctim.Nano()
}

// keepUnchanged takes each top-level file or directory of the checkout in which nothing
// has changed, and each unchanged copy of a file in the cache. It reports whether there was any.
func (s *savedCheckout) keepUnchanged(c *checkout) (found bool) {
	for name, was := range c.copies {
		if path := filepath.Join(c.gitDir, name); isStill(path, was) && s.unchanged(unix.AT_FDCWD, path) {
			found = os.Rename(path, s.copyOf(name)) == nil || found
		}
	}
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		if name := entry.Name(); name != ".git" && s.unchanged(unix.AT_FDCWD, filepath.Join(c.dir, name)) {
			found = os.Rename(filepath.Join(c.dir, name), filepath.Join(s.files(), name)) == nil || found
		}
	}
	return found
}

func (s *savedCheckout) unchanged(parent int, name string) bool {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Ctim.Nano() >= s.cutoff {
		return false
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return true
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if !s.unchanged(fd, name) {
			return false
		}
	}
	return err == nil
}

// takeSaved returns the latest saved checkout, or nil.
func (r *Repo) takeSaved() (s *savedCheckout) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.saved); n > 0 {
		s, r.saved = r.saved[n-1], r.saved[:n-1]
	}
	return s
}

// restoreFiles moves the earlier checkout's files, if they are usable, into one that has none yet.
func (c *checkout) restoreFiles(ctx context.Context) {
	s := c.earlier
	if s == nil {
		return
	}
	// Attributes can change how a file is written while the file stays the same.
	_, err := c.repo.Git(ctx, "", "diff-tree", "-r", "--quiet", string(s.commit), string(c.commit), "--", ":(icase)*.gitattributes")
	if err != nil || os.Rename(s.index(), filepath.Join(c.gitDir, "index")) != nil {
		return
	}
	entries, _ := os.ReadDir(s.files())
	for _, entry := range entries {
		_ = os.Rename(filepath.Join(s.files(), entry.Name()), filepath.Join(c.dir, entry.Name()))
	}
}
