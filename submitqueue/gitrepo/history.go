package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// historyDir is where the cache keeps its packedHistory. It lasts no longer than the process.
	historyDir = "history"
	// The history is extended once a checkout's own pack, or the index of that pack, is
	// this large. Such an index lists about 1,000 objects.
	maxOwnPack, maxOwnIndex = 8 << 20, 30 << 10
	// maxHistoryPacks is how often the history is extended before it is packed afresh.
	maxHistoryPacks = 50
)

// A packedHistory holds what trunk and the tags reach, in packs that are ready to be copied
// into checkouts. Packing takes as long as a clone does, so it is done once, and each
// checkout packs only what is newer. The cache's own packs would not do, because they
// hold other people's changes, and leave out its thousands of loose objects.
type packedHistory struct {
	// distrusted is set when a pack may be damaged, and behind when trunk may be far ahead.
	distrusted, behind atomic.Bool

	// turn is held by whoever reads or changes the rest.
	turn chan struct{}
	// generation and shallow are those of the cache that was packed.
	generation int64
	shallow    string
	// packs are paths without an extension.
	packs []string
	// tips are the objects that the packs hold with all that they reach. Trunk is one of them.
	tips  map[entity.SHA]bool
	trunk entity.SHA
}

// distrust has the history packed afresh, if damage to it may have caused err.
func (h *packedHistory) distrust(ctx context.Context, err error) {
	if ctx.Err() == nil && !errors.Is(err, disk.ErrFull) {
		h.distrusted.Store(true)
	}
}

// revisions selects, for git pack-objects, what ids reach and the history lacks. It
// returns "" if the history has all of them.
func (h *packedHistory) revisions(ids []entity.SHA) string {
	lines := idStrings(slices.DeleteFunc(ids, func(id entity.SHA) bool { return h.tips[id] }))
	if len(lines) == 0 {
		return ""
	}
	if h.trunk != "" {
		lines = append(lines, "^"+string(h.trunk))
	}
	return strings.Join(lines, "\n") + "\n"
}

// copyHistory gives the checkout every object that its commit and its refs reach.
func (c *checkout) copyHistory(ctx context.Context, origin originRefs) (err error) {
	r, h := c.repo, &c.repo.history
	defer func() {
		if err != nil {
			err = disk.Blame(c.dir, err)
			h.distrust(ctx, err)
		}
	}()
	if err := r.markInUse(c.commit); err != nil {
		return err
	}
	rest, err := c.copyPacks(ctx, origin)
	if err != nil {
		return err
	}
	pack, err := r.pack(ctx, rest, filepath.Join(c.gitDir, "objects"))
	if pack != "" && (fileSize(pack+".pack") > maxOwnPack || fileSize(pack+".idx") > maxOwnIndex) {
		h.behind.Store(true)
	}
	return err
}

// copyPacks copies the packed history, and returns the revisions that the checkout still lacks.
func (c *checkout) copyPacks(ctx context.Context, origin originRefs) (rest string, _ error) {
	h := &c.repo.history
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if err := c.repo.updateHistory(ctx, origin); err != nil {
		return "", err
	}
	for _, pack := range h.packs {
		for _, path := range []string{pack + ".pack", pack + ".idx"} {
			if err := c.copyIn(path, "objects/pack/"+filepath.Base(path)); err != nil {
				return "", err
			}
		}
	}
	if h.shallow != "" {
		if err := c.writeFile("shallow", h.shallow); err != nil {
			return "", err
		}
	}
	return h.revisions(append(origin.tips(), c.commit)), nil
}

// updateHistory makes or extends the packed history if that is due. The caller has its turn.
func (r *Repo) updateHistory(ctx context.Context, origin originRefs) error {
	h, dir, generation := &r.history, filepath.Join(r.dir, historyDir), r.generation()
	shallow, err := r.shallowBoundary()
	if err != nil {
		return err
	}
	if h.distrusted.Swap(false) || h.tips == nil || h.generation != generation || h.shallow != shallow || len(h.packs) > maxHistoryPacks {
		h.generation, h.shallow, h.packs, h.tips, h.trunk = generation, shallow, nil, map[entity.SHA]bool{}, ""
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	if !h.behind.Swap(false) && len(h.tips) > 0 {
		return nil
	}
	pack, err := r.pack(ctx, h.revisions(origin.tips()), dir)
	if err != nil {
		removeLeftovers(dir)
		return err
	}
	if pack != "" && !slices.Contains(h.packs, pack) {
		h.packs = append(h.packs, pack)
	}
	for _, id := range origin.tips() {
		h.tips[id] = true
	}
	h.trunk = origin.trunk
	return nil
}

// pack writes the cache's objects that revisions select into another object directory. It
// returns the pack's path without an extension, or "" if there was nothing to write.
func (r *Repo) pack(ctx context.Context, revisions, objects string) (string, error) {
	if revisions == "" {
		return "", nil
	}
	if err := os.MkdirAll(filepath.Join(objects, "pack"), 0o755); err != nil {
		return "", err
	}
	// No pack outlives a crash, so none is flushed to disk. None is worth a search for new deltas.
	env, prefix := withSettings(r.inCache(r.localEnv), [][2]string{{"core.fsync", "none"}}), filepath.Join(objects, "pack/pack")
	name, err := r.runInCache(ctx, command{dir: r.dir, env: env, stdin: revisions, objects: objects,
		args: []string{"pack-objects", "--quiet", "--revs", "--non-empty", "--window=0", "--delta-base-offset", prefix}})
	if err != nil || name == "" {
		return "", err
	}
	return prefix + "-" + strings.TrimSpace(name), nil
}

// fileSize returns 0 for a file that is not there.
func fileSize(path string) int64 {
	info, err := os.Lstat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
