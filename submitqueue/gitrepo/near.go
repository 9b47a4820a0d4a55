package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"syscall"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A remote lists all of its refs to anyone who asks for one, or pushes one. A remote
// on this machine need not: its refs are files, and its receive-pack is ours to start.

// A nearness is whether a remote may be reached that way, under one version of its
// configuration.
type nearness struct {
	config fs.FileInfo
	plain  bool
}

// nearDir returns the git directory of a remote on this machine, or "" if the remote
// is elsewhere or is configured to be anything but what its files say.
func (r *Repo) nearDir(ctx context.Context) string {
	dir := strings.TrimPrefix(r.address.url, "file://")
	if !filepath.IsAbs(dir) {
		return ""
	}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		dir = filepath.Join(dir, ".git")
	}
	config, err := os.Stat(filepath.Join(dir, "config"))
	if refs, refsErr := os.Stat(filepath.Join(dir, "refs")); err != nil || refsErr != nil || !refs.IsDir() {
		return ""
	}
	known := r.near.Load()
	if known == nil || !os.SameFile(known.config, config) || !known.config.ModTime().Equal(config.ModTime()) {
		out, err := r.run(ctx, command{dir: dir, env: append(slices.Clip(r.networkEnv), "GIT_DIR="+dir), args: []string{
			"config", "-z", "--get-regexp", `^url\..*insteadof$|\.hiderefs$|^extensions\.(refstorage|objectformat)$`,
		}})
		if err != nil && !saidNo(err) {
			return ""
		}
		known = &nearness{config: config, plain: !slices.ContainsFunc(Paths(out), func(setting string) bool {
			key, value, _ := strings.Cut(setting, "\n")
			return !strings.HasPrefix(key, "url.") || strings.HasPrefix(r.address.url, value)
		})}
		r.near.Store(known)
	}
	if !known.plain {
		return ""
	}
	return dir
}

// narrowed returns the option, if there is one, that has the remote show a push only
// the branches that it can make use of.
func (r *Repo) narrowed(ctx context.Context, updates []Update) []string {
	trunk := r.KnownTrunkRef()
	if trunk == "" || r.nearDir(ctx) == "" {
		return nil
	}
	shown := []string{trunk, Candidates}
	for _, u := range updates {
		if !strings.HasPrefix(u.Ref, Candidates) {
			shown = append(shown, u.Ref)
		}
	}
	// While a push is in quarantine the repository is its alternate, whose refs git
	// would list all over again.
	option := "--receive-pack=git -c core.alternateRefsCommand=true -c receive.hideRefs=" + Heads
	for _, ref := range shown {
		option += " -c 'receive.hideRefs=!" + strings.ReplaceAll(ref, "'", `'\''`) + "'"
	}
	return []string{option + " receive-pack"}
}

// readRefs is [Repo.Refs] on a git directory. Any error leaves the question to git.
//
// Git packs a ref before it removes the loose one, so it is safe to read in the
// opposite order.
func readRefs(dir string, patterns []string) (map[string]entity.SHA, error) {
	refs := map[string]entity.SHA{}
	var headTarget string
	if i := slices.Index(patterns, head); i >= 0 {
		content, err := os.ReadFile(filepath.Join(dir, head))
		if err != nil {
			return nil, err
		}
		headTarget = strings.TrimPrefix(strings.TrimSpace(string(content)), "ref: ")
		patterns = slices.Replace(slices.Clone(patterns), i, i+1, headTarget)
	}
	for _, pattern := range patterns {
		if err := readLoose(dir, pattern, refs); err != nil {
			return nil, err
		}
	}
	if err := readPacked(dir, patterns, refs); err != nil {
		return nil, err
	}
	for _, id := range refs {
		if CheckSHA(id) != nil {
			return nil, errForGit // a symbolic ref, or a damaged one
		}
	}
	if id := refs[headTarget]; id != "" {
		refs[headKey+headTarget] = id
	}
	return refs, nil
}

func readLoose(dir, pattern string, refs map[string]entity.SHA) error {
	unlessAbsent := func(err error) error {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) {
			return nil
		}
		return err
	}
	read := func(ref string) error {
		content, err := os.ReadFile(filepath.Join(dir, ref))
		if err == nil {
			refs[ref] = entity.SHA(bytes.TrimSpace(content))
		}
		return unlessAbsent(err)
	}
	prefix, many := strings.CutSuffix(pattern, "*")
	switch {
	case !many && validRef(pattern):
		return read(pattern)
	case !many || !validRef(prefix+"x"):
		return errForGit
	}
	return fs.WalkDir(os.DirFS(dir), prefix[:strings.LastIndex(prefix, "/")], func(ref string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || !strings.HasPrefix(ref, prefix) || !validRef(ref) {
			return unlessAbsent(err)
		}
		return read(ref)
	})
}

// readPacked adds the packed refs that match patterns, where refs has no loose one.
func readPacked(dir string, patterns []string, refs map[string]entity.SHA) error {
	f, err := os.Open(filepath.Join(dir, "packed-refs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// Git replaces this file, and never rewrites it.
	mapped, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Munmap(mapped) }()
	header, records, _ := bytes.Cut(mapped, []byte("\n"))
	if !bytes.HasPrefix(header, []byte("# pack-refs with:")) || !bytes.Contains(header, []byte(" sorted ")) {
		return errForGit
	}
	for _, pattern := range patterns {
		prefix, many := strings.CutSuffix(pattern, "*")
		from := sort.Search(len(records), func(i int) bool {
			_, ref := packedAt(records, i)
			return ref >= prefix
		})
		for record := range bytes.Lines(records[from:]) {
			id, ref := packedAt(record, 0)
			if ref != "" && ref != prefix && (!many || !strings.HasPrefix(ref, prefix)) {
				break
			}
			if _, loose := refs[ref]; !loose && ref != "" {
				refs[ref] = id
			}
		}
	}
	return nil
}

// packedAt returns the record that holds a byte. A line that starts with "^" belongs
// to the tag before it.
func packedAt(records []byte, i int) (entity.SHA, string) {
	start := bytes.LastIndexByte(records[:i], '\n') + 1
	if start > 0 && records[start] == '^' {
		start = bytes.LastIndexByte(records[:start-1], '\n') + 1
	}
	record, _, _ := bytes.Cut(records[start:], []byte("\n"))
	id, ref, _ := strings.Cut(string(record), " ")
	return entity.SHA(id), ref
}
