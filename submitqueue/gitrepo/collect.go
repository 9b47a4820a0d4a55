package gitrepo

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A cache is collected once it has about this many packs or loose objects.
const (
	maxPacks = 50
	maxLoose = 8192
)

// assumedLongestBuild is what a repository goes by until a [Repo.Collector] tells it better.
const assumedLongestBuild = 7 * 24 * time.Hour

// Collector returns a component that takes over the collection of the cache. Without one
// the repository collects its cache itself, but keeps unused objects for a week longer,
// and logs no failure.
func (r *Repo) Collector(longestBuild time.Duration, log *zap.SugaredLogger) lifecycle.Component {
	return lifecycle.NewGroup(lifecycle.OnStart(r.ownCollector.Stop), r.newCollector(longestBuild, log))
}

// newCollector looks every few minutes whether there is enough to [Repo.Collect].
func (r *Repo) newCollector(longestBuild time.Duration, log *zap.SugaredLogger) lifecycle.Component {
	return lifecycle.Loop(func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(r.collectEvery):
			}
			if !r.needsCollecting() {
				continue
			}
			if err := r.Collect(ctx, time.Now().Add(-longestBuild-24*time.Hour)); err != nil && ctx.Err() == nil {
				log.Warnw("cannot collect the git cache", "queue", r.queue, "error", err)
			}
		}
	}, nil)
}

// needsCollecting estimates the number of loose objects from one of their 256
// directories, as git does.
func (r *Repo) needsCollecting() bool {
	count := func(pattern string) int {
		found, _ := fs.Glob(os.DirFS(filepath.Join(r.dir, "objects")), pattern) // only a bad pattern is an error
		return len(found)
	}
	return count("pack/*.pack") > maxPacks || count("00/*")*256 > maxLoose
}

// Collect packs the cache, and drops what trunk does not reach and nothing has
// written, fetched or checked out since a time. That is fetched or made again if it
// is ever wanted. Other calls may go on meanwhile.
func (r *Repo) Collect(ctx context.Context, since time.Time) error {
	trunk, _, err := r.Trunk(ctx)
	if err != nil {
		return err
	}
	if err := r.Fetch(ctx, trunk); err != nil {
		return err
	}
	if _, err := r.Git(ctx, "", "update-ref", "--end-of-options", "refs/trunk", string(trunk)); err != nil {
		return err
	}
	defer r.resetMemo()
	expiry := since.UTC().Format(time.RFC3339)
	if _, err := r.Git(ctx, "", "repack", "-d", "-q", "-n", "--no-write-bitmap-index", "--cruft", "--cruft-expiration="+expiry); err != nil {
		return err
	}
	_, err = r.Git(ctx, "", "prune", "--expire="+expiry)
	return err
}

// markInUse keeps [Repo.Collect] from dropping a commit and all that it reaches. It
// writes a child commit, since git keeps whatever a recent object reaches.
func (r *Repo) markInUse(commit entity.SHA) error {
	_, err := r.writeLocal(EmptyTree, []entity.SHA{commit}, "In use\n", time.Now())
	return err
}
