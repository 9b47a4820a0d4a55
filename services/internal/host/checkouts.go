package host

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Builds is where checkouts go. That is the data directory, unless it is inside a clone.
// Many tools search every parent directory, and a build must not find the clone's
// node_modules or go.work there.
func (d DataDir) Builds() string {
	own := filepath.Join(string(d), "builds")
	if !isInClone(own) {
		return own
	}
	name := fmt.Sprintf("sq-builds-%.6x", sha256.Sum256(fmt.Appendln(nil, os.Getuid(), d)))
	if cache, err := os.UserCacheDir(); err == nil && !isInClone(cache) && unix.Access(nearestExisting(cache), unix.W_OK) == nil {
		return filepath.Join(cache, name)
	}
	return filepath.Join(os.TempDir(), name)
}

// prepareBuilds makes the directory for checkouts, if that is outside the data directory.
func (d DataDir) prepareBuilds() error {
	dir := d.Builds()
	if filepath.Dir(dir) == filepath.Clean(string(d)) {
		return nil
	}
	const advice = "set data_dir to a directory that is outside any git clone"
	if isInClone(dir) {
		return fmt.Errorf("there is no place for checkouts where a build would not see the files of a clone; %s", advice)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the directory for checkouts: %w; %s", err, advice)
	}
	// In the temporary directory, anybody could have taken the name.
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is for checkouts, but is not a directory of this user's; remove it, or %s", dir, advice)
	}
	return nil
}

// isInClone reports whether path, which need not exist, is in the work tree of a repository.
func isInClone(path string) bool {
	for dir := nearestExisting(path); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}

// nearestExisting returns path or its nearest parent that exists, with links resolved.
func nearestExisting(path string) string {
	for {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
		if path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}
