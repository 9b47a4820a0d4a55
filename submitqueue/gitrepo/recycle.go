package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// savedDir is where the cache keeps saved checkouts. They last no longer than the process.
	savedDir = "spares"
	// minIndexSize is the size of the index, at about 500 files, from which saving a
	// checkout is faster than writing it again.
	minIndexSize = 48 << 10
)

// A savedCheckout holds the files of an earlier checkout that nothing has changed since
// git wrote them, and git's index as it was then. Git sees the other files as deleted,
// and writes them again.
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

// CheckoutToRecycle is [Repo.Checkout], but writes only the files that it cannot take
// from an earlier one. Call recycle once nothing uses dir, and then remove dir.
func (r *Repo) CheckoutToRecycle(ctx context.Context, commit entity.SHA, dir string) (recycle func(), err error) {
	if err := r.checkout(ctx, commit, dir, r.restoreSaved); err != nil {
		return nil, err
	}
	s, began := r.beginSaving(commit, dir), time.Now()
	return func() {
		if s == nil {
			return
		}
		// A clock that was set back would date changes before the cutoff.
		now := time.Now()
		if setBack := now.Sub(began) - now.Round(0).Sub(began); setBack > time.Millisecond || !s.keepUnchanged(dir) {
			s.discard()
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.saved = append(r.saved, s)
	}, nil
}

// beginSaving copies the index of a fresh checkout and notes the cutoff. It returns nil
// if the checkout is too small to be worth saving, or on any error.
func (r *Repo) beginSaving(commit entity.SHA, checkout string) *savedCheckout {
	index, err := os.ReadFile(filepath.Join(checkout, ".git/index"))
	if err != nil || len(index) < minIndexSize {
		return nil
	}
	s, parent := &savedCheckout{commit: commit}, filepath.Join(r.dir, savedDir)
	_ = os.Mkdir(parent, 0o700) // if it is not there afterwards, the next step fails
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
// has changed, and reports whether there was any.
func (s *savedCheckout) keepUnchanged(checkout string) (found bool) {
	entries, _ := os.ReadDir(checkout)
	for _, entry := range entries {
		if name := entry.Name(); name != ".git" && s.unchanged(unix.AT_FDCWD, filepath.Join(checkout, name)) {
			found = os.Rename(filepath.Join(checkout, name), filepath.Join(s.files(), name)) == nil || found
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

// restoreSaved moves a saved checkout, if there is a usable one, into a checkout that has no files yet.
func (r *Repo) restoreSaved(ctx context.Context, commit entity.SHA, checkout string) {
	var s *savedCheckout
	r.mu.Lock()
	if n := len(r.saved); n > 0 {
		s, r.saved = r.saved[n-1], r.saved[:n-1]
	}
	r.mu.Unlock()
	if s == nil {
		return
	}
	defer s.discard()
	// Attributes can change how a file is written while the file stays the same.
	_, err := r.Git(ctx, "", "diff-tree", "-r", "--quiet", string(s.commit), string(commit), "--", ":(icase)*.gitattributes")
	if err != nil || os.Rename(s.index(), filepath.Join(checkout, ".git/index")) != nil {
		return
	}
	entries, _ := os.ReadDir(s.files())
	for _, entry := range entries {
		_ = os.Rename(filepath.Join(s.files(), entry.Name()), filepath.Join(checkout, entry.Name()))
	}
}
