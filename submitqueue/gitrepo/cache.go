package gitrepo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Only [Repo.Collect] may collect, because most commits in the cache have no ref.
const cacheConfig = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n"

// A memo holds results that were computed from the cache. It is replaced when the cache
// may have lost an object.
type memo struct {
	// complete holds commits that are in the cache with all that they reach.
	complete *lru.Cache[entity.SHA, struct{}]
	commits  *lru.Cache[entity.SHA, Commit]
	forks    *lru.Cache[pair, []entity.SHA]
	ranges   *lru.Cache[string, []entity.SHA]
	gains    *lru.Cache[pair, [][]entity.SHA]
	merges   *lru.Cache[mergeKey, Merged]
	contains *lru.Cache[pair, bool]
	trees    *lru.Cache[entity.SHA, string]
	apart    *lru.Cache[[3]entity.SHA, entity.SHA]
	pathSets *lru.Cache[Diff, Digest]
	patches  *lru.Cache[Diff, Digest]
	trailers *lru.Cache[entity.SHA, []string]

	forkIndex  forkIndex
	attributes attributeFiles
}

type pair [2]entity.SHA

func newMemo() *memo {
	return &memo{
		complete: newLRU[entity.SHA, struct{}](1 << 15),
		commits:  newLRU[entity.SHA, Commit](1 << 14),
		forks:    newLRU[pair, []entity.SHA](1 << 12),
		ranges:   newLRU[string, []entity.SHA](1 << 10),
		gains:    newLRU[pair, [][]entity.SHA](4),
		merges:   newLRU[mergeKey, Merged](1 << 14),
		pathSets: newLRU[Diff, Digest](1 << 14),
		patches:  newLRU[Diff, Digest](1 << 14),
		trailers: newLRU[entity.SHA, []string](1 << 12),
		contains: newLRU[pair, bool](1 << 12),
		trees:    newLRU[entity.SHA, string](1 << 11),
		apart:    newLRU[[3]entity.SHA, entity.SHA](1 << 14),
	}
}

func newLRU[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // Only a size below one is an error.
	return cache
}

// memoize returns the value under key, computing it if need be.
func memoize[K comparable, V any](cache *lru.Cache[K, V], key K, compute func() (V, error)) (V, error) {
	if value, ok := cache.Get(key); ok {
		return value, nil
	}
	value, err := compute()
	if err == nil {
		cache.Add(key, value)
	}
	return value, err
}

// openCache takes the first of this repository's caches that no live process holds.
func (r *Repo) openCache(parent, recycleDir string) error {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	key := sha256.Sum256(fmt.Appendln(nil, r.queue, r.address.url, r.depth))
	for n := 0; ; n++ {
		r.dir = filepath.Join(parent, fmt.Sprintf("%x-%d.git", key[:6], n))
		r.lock = flock.New(r.dir + ".owner")
		if locked, err := r.lock.TryLock(); err != nil {
			return err
		} else if locked {
			break
		}
	}
	if r.savedDir = filepath.Join(r.dir, "spares"); recycleDir != "" {
		r.savedDir = filepath.Join(recycleDir, "spares-"+strings.TrimSuffix(filepath.Base(r.dir), ".git"))
	}
	r.removeCheckoutFiles()
	removeLeftovers(r.dir)
	if _, err = r.cache(); err != nil {
		r.lock.Close()
	}
	return err
}

// removeCheckoutFiles removes what one process keeps in order to make checkouts quickly.
// What is left costs only disk.
func (r *Repo) removeCheckoutFiles() {
	_ = os.RemoveAll(r.savedDir)
	_ = os.RemoveAll(filepath.Join(r.dir, historyDir))
}

// cache creates the cache again if its HEAD or a main directory is gone, and returns its memo.
func (r *Repo) cache() (*memo, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.exists("HEAD") && r.exists("refs") && r.exists("objects/info") {
		return r.memo, nil
	}
	r.memo = newMemo()
	r.made.Add(1)
	err := errors.Join(
		os.RemoveAll(r.dir),
		os.MkdirAll(filepath.Join(r.dir, "refs"), 0o700),
		os.MkdirAll(filepath.Join(r.dir, "objects/info"), 0o700),
		os.WriteFile(filepath.Join(r.dir, "config"), []byte(cacheConfig), 0o600),
		os.WriteFile(filepath.Join(r.dir, "HEAD"), []byte("ref: refs/heads/unborn\n"), 0o600),
	)
	if err != nil {
		// On a full disk the files are made, and left empty.
		_ = os.Remove(filepath.Join(r.dir, "HEAD"))
	}
	return r.memo, disk.Blame(filepath.Dir(r.dir), err)
}

// generation returns a number that changes whenever the cache is created again.
func (r *Repo) generation() int64 {
	_, _ = r.cache() // whoever uses the cache will meet the same error
	return r.made.Load()
}

func (r *Repo) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

// removeLeftovers removes what a killed git leaves under dir: locks and half-written
// files. It ignores errors, because git reports a leftover that is in its way.
func removeLeftovers(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (strings.HasSuffix(path, ".lock") || strings.HasPrefix(entry.Name(), "tmp_")) {
			_ = os.RemoveAll(path)
		}
		return nil
	})
}
