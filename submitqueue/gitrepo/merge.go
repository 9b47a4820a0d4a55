package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Merged is the outcome of a merge.
type Merged struct {
	// Tree holds conflict markers unless the merge is Clean.
	Tree  entity.SHA
	Clean bool
	// Conflicts lists the paths in conflict. A few kinds of conflict have none.
	Conflicts []string
}

type mergeKey struct {
	ours, theirs entity.SHA
	attributes   bool
}

// Merge merges two commits of the cache as git merge would in a checkout of ours,
// whose merge attributes therefore apply. A file that needs a custom merge driver is
// in conflict.
func (r *Repo) Merge(ctx context.Context, ours, theirs entity.SHA) (Merged, error) {
	return r.merge(ctx, mergeKey{ours: ours, theirs: theirs, attributes: true})
}

// MergeAsText is [Repo.Merge] with no attributes.
func (r *Repo) MergeAsText(ctx context.Context, ours, theirs entity.SHA) (Merged, error) {
	return r.merge(ctx, mergeKey{ours: ours, theirs: theirs})
}

func (r *Repo) merge(ctx context.Context, key mergeKey) (Merged, error) {
	m, err := r.cache()
	if err != nil {
		return Merged{}, err
	}
	return memoize(m.merges, key, func() (Merged, error) {
		c := command{dir: r.dir, env: r.inCache(r.localEnv), args: []string{
			"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages",
			"--allow-unrelated-histories", "--end-of-options", string(key.ours), string(key.theirs),
		}}
		var out string
		if key.attributes {
			out, err = r.runWithAttributes(ctx, m, key.ours, c)
		} else {
			out, err = r.runInCache(ctx, c)
		}
		fields := Paths(out)
		if err != nil && (!isFalse(err) || len(fields) == 0) {
			return Merged{}, err
		}
		merged := Merged{Tree: entity.SHA(fields[0]), Clean: err == nil}
		for _, path := range fields[1:] {
			// Git moves a file that is in a directory's way to path~side.
			path = strings.TrimSuffix(strings.TrimSuffix(path, "~"+string(key.ours)), "~"+string(key.theirs))
			merged.Conflicts = append(merged.Conflicts, path)
		}
		merged.Conflicts = slices.Compact(merged.Conflicts)
		return merged, nil
	})
}

var mergeDriver = regexp.MustCompile(`\smerge=([^\s\x00]+)`)

// runWithAttributes runs a command with the attributes of a commit. Git 2.39 reads
// attributes only from a work tree, so it is given one that holds nothing else.
func (r *Repo) runWithAttributes(ctx context.Context, m *memo, commit entity.SHA, c command) (string, error) {
	files, err := m.attributes.of(ctx, r, m, commit)
	if err != nil {
		return "", err
	}
	if len(files) == 0 {
		return r.runInCache(ctx, c)
	}
	if c.dir, err = os.MkdirTemp(r.dir, "tmp_attributes_"); err != nil {
		return "", disk.Blame(r.dir, err)
	}
	defer os.RemoveAll(c.dir)
	var settings [][2]string
	for name, content := range files {
		name = filepath.Join(c.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			return "", disk.Blame(r.dir, err)
		}
		for _, match := range mergeDriver.FindAllStringSubmatch(content, -1) {
			// Git would take a driver that it does not know for its text merge.
			failing := [2]string{"merge." + match[1] + ".driver", "exit 1"}
			if !slices.Contains([]string{"text", "binary", "union"}, match[1]) && !slices.Contains(settings, failing) {
				settings = append(settings, failing)
			}
		}
	}
	c.env = withSettings(append(c.env, "GIT_WORK_TREE="+c.dir), settings)
	out, err := r.runInCache(ctx, c)
	if _, gone := os.Stat(c.dir); gone != nil {
		return "", uncachedError(commit) // git may have merged without them
	}
	return out, err
}

// attributeFiles holds the .gitattributes files of the last commit that was asked
// about. Those of the next are found by a diff, which reads only what differs.
type attributeFiles struct {
	mu     sync.Mutex
	commit entity.SHA
	// contents is keyed by path. It is replaced, never changed.
	contents map[string]string
}

func (a *attributeFiles) of(ctx context.Context, r *Repo, m *memo, commit entity.SHA) (map[string]string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.commit == "" {
		nothing, err := r.Scratch(EmptyTree)
		if err != nil {
			return nil, err
		}
		a.commit, a.contents = nothing.ID, map[string]string{}
	}
	changed, err := r.Files(ctx, Diff{From: a.commit, To: commit})
	if err != nil {
		return nil, err
	}
	contents := maps.Clone(a.contents)
	for _, file := range changed {
		if path.Base(file.Path) != ".gitattributes" || !filepath.IsLocal(file.Path) {
			continue
		}
		delete(contents, file.Path)
		if !strings.HasPrefix(file.Mode, "100") {
			continue // it was deleted, or is a link, which git does not follow
		}
		blobs, err := r.readObjects(ctx, m, file.Blob)
		if err == nil && blobs[0].kind != "blob" {
			err = fmt.Errorf("the git cache has lost object %s, which is %q in commit %s", file.Blob, file.Path, commit.Short())
			r.suspectDamage(ctx, err)
		}
		if err != nil {
			return nil, err
		}
		contents[file.Path] = blobs[0].body
	}
	a.commit, a.contents = commit, contents
	return contents, nil
}
