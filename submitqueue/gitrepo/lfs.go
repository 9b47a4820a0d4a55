package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Git LFS keeps a large file's content outside git, and commits a pointer to it. The content
// is downloaded into the cache, where no change can say from where. A checkout is then given
// copies, so that git-lfs needs no network there.

const (
	lfsObjects     = "lfs/objects"
	maxPointerSize = 1024
)

var (
	lfsPointer = regexp.MustCompile(`^version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize ([1-9]\d{0,14})\s*$`)
	// lfsAbsent matches a server that has answered, and has no such content.
	lfsAbsent = regexp.MustCompile(`\[(404|410|422)\]|remote missing object|Repository or object not found`)

	// ErrNoLFS says that a repository uses Git LFS, and that the program is not installed.
	ErrNoLFS = errors.New("the repository uses Git LFS, but git-lfs is not on the server's PATH; install it")
)

// A largeFile is a path whose blob is a pointer.
type largeFile struct {
	path string
	blob entity.SHA
	// oid and size are those of the content.
	oid  string
	size int64
}

// object is the content's path in a git directory.
func (f largeFile) object() string { return filepath.Join(lfsObjects, f.oid[:2], f.oid[2:4], f.oid) }

// CheckLFS returns [ErrNoLFS] if a commit could not be checked out for want of git-lfs. It
// fetches the commit only if the program is missing.
func (r *Repo) CheckLFS(ctx context.Context, commit entity.SHA) error {
	missing := r.findLFS(ctx)
	if !errors.Is(missing, ErrNoLFS) {
		return missing
	}
	if err := r.Fetch(ctx, commit); err != nil {
		return err
	}
	_, err := r.Git(ctx, "", "grep", "--quiet", "-e", "^[^#].*filter=lfs", string(commit), "--", ":(glob)**/.gitattributes")
	if isFalse(err) {
		return nil
	}
	return cmp.Or(err, missing)
}

func (r *Repo) findLFS(ctx context.Context) error {
	_, err := r.run(ctx, command{dir: "/", env: r.localEnv, args: []string{"lfs", "version"}})
	if f, ok := errors.AsType[*failure](err); ok && strings.Contains(f.message, "is not a git command") {
		return ErrNoLFS
	}
	return err
}

// addLargeFiles replaces the pointers in the checkout with their content.
func (c *checkout) addLargeFiles(ctx context.Context) error {
	files, err := c.largeFiles(ctx)
	if err != nil || len(files) == 0 {
		return err
	}
	if c.repo.anonymous {
		// An LFS server can have its client send a request to any address.
		return badContent("it uses Git LFS, which is fetched only for a submodule that trunk names; %s", nameItFirst)
	}
	if err := c.repo.findLFS(ctx); err != nil {
		return errs.Permanent(err)
	}
	if err := c.downloadLargeFiles(ctx, files); err != nil {
		return err
	}
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var paths strings.Builder
	for _, f := range files {
		if _, copied := c.copies[f.object()]; !copied {
			if err := c.copyIn(filepath.Join(c.repo.dir, f.object()), f.object()); err != nil {
				return err
			}
		}
		if size := c.copies[f.object()].Size(); size != f.size {
			return badContent("the Git LFS pointer %q gives a size of %d, but its content has %d bytes; add the file again", f.path, f.size, size)
		}
		if f.size >= maxPointerSize && fileSize(filepath.Join(c.dir, f.path)) == f.size {
			continue // it comes from an earlier checkout
		}
		if err := root.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		paths.WriteString(f.path + "\x00")
	}
	env := withSettings(slices.Clone(c.repo.localEnv), [][2]string{
		{"filter.lfs.process", "git-lfs filter-process"}, {"filter.lfs.required", "true"}, {"core.hooksPath", "/dev/null"},
		// These override the change's .lfsconfig.
		{"lfs.url", "file:///dev/null"}, {"lfs.fetchinclude", ""}, {"lfs.fetchexclude", ""},
	})
	if _, err := c.repo.run(ctx, command{dir: c.dir, env: env, stdin: paths.String(), args: []string{"checkout-index", "--index", "-z", "--stdin"}}); err != nil {
		return err
	}
	// Unlike the usual filter.lfs.process, these let git work in a container that lacks git-lfs.
	return c.configure(configSection("filter", "lfs", "clean", "git-lfs clean -- %f", "smudge", "git-lfs smudge -- %f"))
}

// largeFiles returns the checkout's files that have the LFS attribute and are pointers.
func (c *checkout) largeFiles(ctx context.Context) ([]largeFile, error) {
	index, err := os.ReadFile(filepath.Join(c.gitDir, "index"))
	if err != nil || !bytes.Contains(index, []byte(".gitattributes")) {
		return nil, err
	}
	out, err := c.git(ctx, "", "ls-files", "--stage", "-z", "--", ":(attr:filter=lfs)")
	if err != nil {
		return nil, err
	}
	var files []largeFile
	for _, record := range Paths(out) {
		if entry, path, _ := strings.Cut(record, "\t"); strings.HasPrefix(entry, "100") { // a regular file
			files = append(files, largeFile{path: path, blob: entity.SHA(strings.Fields(entry)[1])})
		}
	}
	return c.repo.readPointers(ctx, files)
}

// readPointers fills in the oid and size of each file, and drops those that are not pointers.
func (r *Repo) readPointers(ctx context.Context, files []largeFile) (pointers []largeFile, _ error) {
	sizes, err := r.objectSizes(ctx, blobsOf(files))
	files = slices.DeleteFunc(files, func(f largeFile) bool { return sizes[f.blob] >= maxPointerSize })
	if err != nil || len(files) == 0 {
		return nil, err
	}
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	blobs, err := r.readObjects(ctx, m, blobsOf(files)...)
	if err != nil {
		return nil, err
	}
	for i, f := range files {
		if blobs[i].kind == "" {
			return nil, fmt.Errorf("the git cache has lost %q", f.path)
		}
		if match := lfsPointer.FindStringSubmatch(blobs[i].body); match != nil {
			f.oid = match[1]
			f.size, _ = strconv.ParseInt(match[2], 10, 64) // the pattern bounds it
			pointers = append(pointers, f)
		}
	}
	return pointers, nil
}

func blobsOf(files []largeFile) []entity.SHA {
	ids := make([]entity.SHA, len(files))
	for i, f := range files {
		ids[i] = f.blob
	}
	return ids
}

// lacking returns the files whose content is not in the cache, and marks the others as in use.
func (r *Repo) lacking(files []largeFile) []largeFile {
	now := time.Now()
	return slices.DeleteFunc(slices.Clone(files), func(f largeFile) bool {
		path := filepath.Join(r.dir, f.object())
		_ = os.Chtimes(path, now, now) // at worst it is downloaded again
		return fileSize(path) > 0
	})
}

// downloadLargeFiles brings the content of files into the cache.
func (c *checkout) downloadLargeFiles(ctx context.Context, files []largeFile) error {
	r := c.repo
	if len(r.lacking(files)) == 0 {
		return nil
	}
	select {
	case r.downloading <- struct{}{}:
		defer func() { <-r.downloading }()
	case <-ctx.Done():
		return r.outage(context.Cause(ctx))
	}
	if files = r.lacking(files); len(files) == 0 {
		return nil
	}
	trusted, err := c.trustedCommit(ctx)
	if err == nil {
		err = r.checkLargeFiles(ctx, files, trusted)
	}
	if err != nil {
		return err
	}
	err = r.fetchLFS(ctx, files, trusted)
	if files = r.lacking(files); len(files) == 0 {
		return nil
	}
	f, ok := errors.AsType[*failure](err)
	switch {
	case err == nil:
		return fmt.Errorf("git lfs fetch did not bring the content of %q", files[0].path)
	case !ok || errors.Is(err, disk.ErrFull):
		return err
	case lfsAbsent.MatchString(f.message):
		// Others may be lacking only because the download ended early.
		i := max(0, slices.IndexFunc(files, func(file largeFile) bool { return strings.Contains(f.message, file.oid) }))
		return badContent("the content of %q is not on the Git LFS server; push it with git lfs push --all", files[i].path)
	}
	return r.outage(err)
}

// checkLargeFiles holds the files that are not on trunk to the limit for a change.
func (r *Repo) checkLargeFiles(ctx context.Context, files []largeFile, trunk entity.SHA) error {
	sizes, limit := map[entity.SHA]int64{}, r.changeLimit()
	for _, f := range files {
		sizes[f.blob] = f.size
	}
	if trunk != "" {
		out, err := r.Git(ctx, "", "ls-tree", "-r", "--format=%(objectname)", "--end-of-options", string(trunk))
		if err != nil {
			return err
		}
		for _, id := range IDs(out) {
			delete(sizes, id)
		}
	}
	var total int64
	for _, size := range sizes {
		if total += size; total > limit {
			return badContent("its new Git LFS files are too large to fetch: %s", pastLimit(limit))
		}
	}
	return nil
}

// fetchLFS downloads files from the server that trunk's .lfsconfig names, or else from the remote's own.
func (r *Repo) fetchLFS(ctx context.Context, files []largeFile, trunk entity.SHA) error {
	settings := [][2]string{{"lfs.fetchinclude", ""}, {"lfs.fetchexclude", ""}, {"lfs.fetchrecentalways", "false"},
		{"lfs.storage", "lfs"}, {"lfs.transfer.maxretries", "1"}}
	if trunk != "" {
		config, err := r.readConfig(ctx, trunk, ".lfsconfig")
		if err != nil && !isBadContent(err) {
			return err
		}
		if url := cmp.Or(config["lfs.url"], config["remote.origin.lfsurl"]); url != "" {
			settings = append(settings, [2]string{"remote." + remoteName + ".lfsurl", url})
		}
	}
	// Git LFS fetches all that a commit has, so it is given a commit of just these files.
	var entries strings.Builder
	for i, f := range files {
		fmt.Fprintf(&entries, "100644 blob %s\t%d\n", f.blob, i)
	}
	tree, err := r.Git(ctx, entries.String(), "mktree")
	if err != nil {
		return err
	}
	commit, err := r.Scratch(entity.SHA(strings.TrimSpace(tree)))
	if err != nil {
		return err
	}
	return r.withLogin(ctx, func(l login) error {
		// The server may hand out other credentials for the content, which a header would clash with.
		l.upFront = false
		// It prints no progress, and has timeouts of its own.
		_, err := r.run(ctx, command{dir: r.dir, env: withSettings(r.loginEnv(l), settings), token: l.token,
			args: []string{"lfs", "fetch", remoteName, string(commit.ID)}})
		return err
	})
}

// pruneLargeFiles drops the content that no checkout has used since a time.
func (r *Repo) pruneLargeFiles(since time.Time) {
	_ = filepath.WalkDir(filepath.Join(r.dir, "lfs"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // what is left costs only disk
		}
		if info, err := entry.Info(); err == nil && info.ModTime().Before(since) {
			_ = os.Remove(path)
		}
		return nil
	})
}
