package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Git puts no limit on what it fetches. So a fetch writes to a directory of its own, which
// is measured as it grows, and its objects join the cache only if it stays within the limit.
// Trunk has no limit, and what trunk has counts against no change.

const (
	// A change of this size is never refused for want of free space. The disk is blamed instead.
	modestChange = 64 << 20
	// firstFetchLimit takes the limit's place in an empty cache, where a fetch is mostly trunk.
	firstFetchLimit = 16 << 20
	measureEvery    = 20 * time.Millisecond
)

// A TooLargeError says that a commit brings more than one change may. It is an [entity.ErrLimit].
type TooLargeError struct {
	Commit entity.SHA
	// Limit is in bytes.
	Limit int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("it is too large to fetch: %s; take the large files out of all of its commits", pastLimit(e.Limit))
}

func (e *TooLargeError) Unwrap() error { return entity.ErrLimit }

func pastLimit(limit int64) string {
	if limit < entity.MaxChangeBytes {
		return fmt.Sprintf("the server's disk allows a change %d MiB", limit>>20)
	}
	return fmt.Sprintf("the limit for a change is %d MiB", limit>>20)
}

// changeLimit returns how many bytes one change may bring. A change is stored several
// times over: in the cache, and in each checkout as both history and files.
func (r *Repo) changeLimit() int64 {
	limit := r.maxChangeBytes
	if bytes := disk.Measure(r.dir).Bytes; bytes.Total > 0 {
		limit = min(limit, bytes.Total/4, max(bytes.Free/2, modestChange))
	}
	return limit
}

// fetchChanges is [Repo.fetch] for ids or refs that may be anybody's work, from r or from
// another remote. It may return a [*TooLargeError] that names no commit.
func (r *Repo) fetchChanges(ctx context.Context, from *Repo, sources []string) (bool, error) {
	if r.depth > 0 { // only trunk is read
		return from.fetch(ctx, "", r.kept(sources...))
	}
	limit := r.changeLimit()
	if r.anonymous { // a change chose this remote, and with it its trunk
		return r.fetchWithin(ctx, from, sources, limit)
	}
	first := limit
	if !r.exists("refs/held") {
		first = min(limit, firstFetchLimit)
	}
	ok, err := r.fetchWithin(ctx, from, sources, first)
	if !errors.Is(err, entity.ErrLimit) {
		return ok, err
	}
	if err := r.fetchTrunk(ctx); err != nil {
		return false, err
	}
	return r.fetchWithin(ctx, from, sources, limit)
}

// fetchTrunk brings trunk into the cache, however large it is.
func (r *Repo) fetchTrunk(ctx context.Context) error {
	refs, err := r.Refs(ctx, []string{r.trunkPattern()})
	if err != nil {
		return err
	}
	m, err := r.cache()
	origin := r.originIn(refs)
	if err != nil || origin.trunk == "" || m.complete.Contains(origin.trunk) {
		return err
	}
	ok, err := r.fetch(ctx, "", r.kept(string(origin.trunk)))
	if ok {
		m.addComplete([]entity.SHA{origin.trunk})
		clear(r.oversized)
	} else if err == nil {
		return r.outage(errors.New("trunk moved while it was being fetched"))
	}
	return err
}

func (r *Repo) fetchWithin(ctx context.Context, from *Repo, sources []string, limit int64) (bool, error) {
	key := strings.Join(sources, " ")
	if r.oversized[key] > limit {
		return false, &TooLargeError{Limit: limit}
	}
	if _, err := r.cache(); err != nil {
		return false, err
	}
	incoming, err := os.MkdirTemp(r.dir, "tmp_incoming_")
	if err != nil {
		return false, disk.Blame(r.dir, err)
	}
	defer os.RemoveAll(incoming)

	fetchCtx, stop := context.WithCancel(ctx)
	var (
		watcher sync.WaitGroup
		size    int64
	)
	watcher.Go(func() {
		defer stop()
		for size <= limit && lifecycle.Sleep(fetchCtx, measureEvery) == nil {
			size = sizeOfFiles(incoming)
		}
	})
	// Git would write a ref before other commands could see its objects, so it is asked for none.
	ok, err := from.fetch(fetchCtx, incoming, sources)
	stop()
	watcher.Wait()
	if size = max(size, sizeOfFiles(incoming)); size > limit {
		r.oversized[key] = size
		return false, &TooLargeError{Limit: limit}
	}
	if !ok {
		return false, err
	}
	if size > 0 {
		clear(r.oversized)
	}
	err = r.admit(incoming, sources)
	return err == nil, disk.Blame(r.dir, err)
}

func sizeOfFiles(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() { // git renames files meanwhile
			size += fileSize(path)
		}
		return nil
	})
	return size
}

// admit moves fetched objects into the cache, and gives the first of the fetched ids a ref.
func (r *Repo) admit(incoming string, sources []string) error {
	move := func(source, name string) error {
		target := filepath.Join(r.dir, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		return os.Rename(source, target)
	}
	// Git finds a pack by its index, so that comes last.
	for _, pattern := range []string{"[0-9a-f][0-9a-f]/[0-9a-f]*", "pack/pack-*.pack", "pack/pack-*.rev", "pack/pack-*.idx"} {
		names, _ := fs.Glob(os.DirFS(incoming), pattern) // only a bad pattern is an error
		for _, name := range names {
			if err := move(filepath.Join(incoming, name), "objects/"+name); err != nil {
				return err
			}
		}
	}
	// If the cache was deleted meanwhile, so was incoming, and no ref is written.
	ref := filepath.Join(incoming, "ref")
	for _, source := range sources[:min(len(sources), keptRefs)] {
		if !shaPattern.MatchString(source) {
			continue
		}
		if err := os.WriteFile(ref, []byte(source+"\n"), 0o600); err != nil {
			return err
		}
		if err := move(ref, r.nextKeptRef()); err != nil {
			return err
		}
	}
	return nil
}
