package gitrepo

import (
	"cmp"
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

// collectSettings say how a repository collects its cache.
type collectSettings struct {
	longestBuild time.Duration
	log          *zap.SugaredLogger
}

// Collector returns a component whose start tells the repository how long the longest build
// may take, and where to log. The repository collects its cache from [Open] until [Repo.Close]
// in any case. Until it is told, it allows a week for a build, and logs nothing.
func (r *Repo) Collector(longestBuild time.Duration, log *zap.SugaredLogger) lifecycle.Component {
	return lifecycle.OnStart(func(context.Context) error {
		r.collectSettings.Store(&collectSettings{longestBuild, log})
		return nil
	})
}

// keepCollecting looks at each interval whether there is enough to [Repo.Collect].
func (r *Repo) keepCollecting(ctx context.Context, interval time.Duration) {
	for lifecycle.Sleep(ctx, interval) == nil {
		if !r.needsCollecting() {
			continue
		}
		s := cmp.Or(r.collectSettings.Load(), &collectSettings{7 * 24 * time.Hour, zap.NewNop().Sugar()})
		if err := r.Collect(ctx, time.Now().Add(-s.longestBuild-24*time.Hour)); err != nil && ctx.Err() == nil {
			s.log.Warnw("cannot collect the git cache", "queue", r.queue, "error", err)
		}
	}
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
	r.pruneLargeFiles(since)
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
