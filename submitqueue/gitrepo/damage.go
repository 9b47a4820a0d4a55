package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/submitqueue/submitqueue/platform/disk"
)

// A power cut, a cleaner of old files or a deletion in mid-step can take objects from
// the cache. Git then gives some wrong answers, and never fetches again what a ref
// reaches. So such answers are refused, and a cache with a hole is made again.

var (
	// Having said this, merge-base and merge-tree go on as if the object were empty.
	unread = regexp.MustCompile(`(?m)^error: Could not read [0-9a-f]{40}$`)
	broken = regexp.MustCompile(`(?m)(?:object file|stored in) (.*) is (?:empty|corrupt)$`)
	// A fetch or a push fails far more often for the remote's reasons than for these.
	lacking = regexp.MustCompile(`(?i)bad (tree )?object|missing \w+ object|(could not|unable to) read (tree )?[0-9a-f]{40}|unresolved delta|necessary objects`)
)

// forget drops the memo, which may vouch for an object that is gone.
func (r *Repo) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memo = newMemo()
}

// doubt follows a failure that a lost object may have caused. If the refs are whole,
// the next fetch finds what is not.
func (r *Repo) doubt(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	r.forget()
	// A full disk fails again and again, and the check reads all of history.
	if !errors.Is(err, disk.ErrFull) {
		_, _, _ = r.checks.ride(ctx, nil) // the caller has an error of its own to tell
	}
}

func (r *Repo) checkRefs(ctx context.Context, _ []struct{}) (struct{}, error) {
	whole, err := r.connected(ctx, "--all")
	if err == nil && !whole {
		r.discard()
	}
	return struct{}{}, err
}

// connected reports whether the cache has every object that the revisions reach.
func (r *Repo) connected(ctx context.Context, revisions ...string) (bool, error) {
	args := append([]string{"rev-list", "--objects", "--quiet"}, revisions...)
	_, err := r.run(ctx, command{dir: r.dir, env: r.inCache(r.localEnv), args: args})
	if f, ok := errors.AsType[*failure](err); ok && f.status == statusFatal {
		return false, nil
	}
	return err == nil, err
}

// discardIfBroken acts on git's word that one of the cache's objects cannot be read.
func (r *Repo) discardIfBroken(stderr string) {
	if match := broken.FindStringSubmatch(stderr); match != nil && strings.Contains(match[1], filepath.Base(r.dir)) {
		r.discard()
	}
}

// discard has the next call make the cache again.
func (r *Repo) discard() { _ = os.Remove(filepath.Join(r.dir, "HEAD")) }
