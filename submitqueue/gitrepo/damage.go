package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/platform/disk"
)

// A power cut, a cleaner of old files or a deletion during a command can remove objects
// from the cache. Git then gives some wrong answers, and never fetches an object again if
// a ref reaches it. So such answers are refused, and a damaged cache is made again.

var (
	// After this message, merge-base and merge-tree go on as if the object were empty.
	unread = regexp.MustCompile(`(?m)^error: Could not read [0-9a-f]{40}$`)
	broken = regexp.MustCompile(`(?m)(?:object file|stored in) (.*) is (?:empty|corrupt)$`)
	// A failed fetch or push points to a damaged cache only if it says one of these.
	missingObject = regexp.MustCompile(`(?i)bad (tree )?object|missing \w+ object|(could not|unable to) read (tree )?[0-9a-f]{40}|unresolved delta|necessary objects`)
	// Git names any object that it cannot find.
	objectID = regexp.MustCompile(`\b[0-9a-f]{40}\b`)
)

// resetMemo drops the memo, which may list an object that is gone as present.
func (r *Repo) resetMemo() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memo = newMemo()
}

// A damageCheck walks the cache in the background, to see whether it has lost an object.
type damageCheck struct {
	walks *coalescer[struct{}, struct{}]
	// ctx ends when the Repo is closed.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// repaired, if set, is closed when the walk after the latest sign of a lost object has ended.
	repaired chan struct{}
}

func newDamageCheck(r *Repo) *damageCheck {
	c := &damageCheck{walks: newCoalescer(1, r.discardIfIncomplete)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *damageCheck) stop() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
}

// suspectDamage follows a failure that a lost object may have caused, and does not wait
// for the check that it starts. An object that no ref reaches needs no check, since
// the next fetch notices its loss.
func (r *Repo) suspectDamage(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	r.resetMemo()
	c := r.damage
	c.mu.Lock()
	defer c.mu.Unlock()
	// A full disk fails again and again, and the check reads all of history.
	if errors.Is(err, disk.ErrFull) || c.ctx.Err() != nil {
		return
	}
	done := make(chan struct{})
	if missingObject.MatchString(err.Error()) || objectID.MatchString(err.Error()) {
		c.repaired = done
	}
	c.running.Go(func() {
		defer close(done)
		_, _ = c.walks.Do(c.ctx, nil) // if the walk fails, the next failure starts another
	})
}

// awaitRepair waits for the check, if a failure has pointed to a lost object. Retries
// would otherwise fail in the same way until the check ended, and could use up their attempts.
func (r *Repo) awaitRepair(ctx context.Context) error {
	r.damage.mu.Lock()
	repaired := r.damage.repaired
	r.damage.mu.Unlock()
	if repaired == nil {
		return nil
	}
	select {
	case <-repaired:
		return nil
	case <-ctx.Done():
		return r.outage(context.Cause(ctx))
	}
}

func (r *Repo) discardIfIncomplete(ctx context.Context, _ []struct{}) (struct{}, error) {
	began := r.generation()
	whole, err := r.connected(ctx, "--all")
	if err == nil && !whole && r.generation() == began {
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

// discardIfBroken discards the cache if git says that one of its object files is corrupt.
func (r *Repo) discardIfBroken(stderr string) {
	if match := broken.FindStringSubmatch(stderr); match != nil && strings.Contains(match[1], filepath.Base(r.dir)) {
		r.discard()
	}
}

// discard has the next call make the cache again.
func (r *Repo) discard() { _ = os.Remove(filepath.Join(r.dir, "HEAD")) }
