package gitrepo

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Diff is the difference between the trees of two commits in the cache.
type Diff struct{ From, To entity.SHA }

// Reverse returns the diff that undoes d.
func (d Diff) Reverse() Diff { return Diff{From: d.To, To: d.From} }

// Diff returns what a commit that has a parent changes against its first one.
func (c Commit) Diff() Diff { return Diff{From: c.Parents[0], To: c.ID} }

// A File is a path that a diff changes, as the diff leaves it.
type File struct {
	Path string
	// Mode is "000000" if the diff deletes the file.
	Mode string
	Blob entity.SHA
}

// A Digest is a hash of a text. That of an empty text is the zero value.
type Digest [16]byte

// keysPerCall bounds the memory that one answer from git takes.
const keysPerCall = 256

// Files returns the files that a diff changes. A rename counts as both of its paths.
func (r *Repo) Files(ctx context.Context, d Diff) ([]File, error) {
	files, err := r.filesOfEach(ctx, []Diff{d})
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

// PathSets returns, for each diff, a digest of the paths that it changes. That is far
// cheaper than a digest of its patch, and equal patches have equal path sets.
func (r *Repo) PathSets(ctx context.Context, diffs ...Diff) ([]Digest, error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	return memoizeEach(m.pathSets, diffs, func(diffs []Diff) ([]Digest, error) {
		filesOfEach, err := r.filesOfEach(ctx, diffs)
		sets := make([]Digest, len(diffs))
		for i, files := range filesOfEach {
			var paths digester
			for _, file := range files {
				paths.add(file.Path + "\x00")
			}
			sets[i] = paths.sum()
		}
		return sets, err
	})
}

func (r *Repo) filesOfEach(ctx context.Context, diffs []Diff) ([][]File, error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	files := make([][]File, len(diffs))
	// Git answers each diff with its commit's id and then a record for each file. It
	// echoes a line that is no id, which marks the end.
	return files, r.ask(ctx, m, r.lister, diffLines(diffs)+".\n", func(out *bufio.Reader) error {
		for i, d := range diffs {
			if err := expect(out, string(d.To)+"\x00"); err != nil {
				return err
			}
			for next, _ := out.Peek(1); string(next) == ":"; next, _ = out.Peek(1) {
				file, err := readFile(out)
				if err != nil {
					return err
				}
				files[i] = append(files[i], file)
			}
		}
		return expect(out, ".\n")
	})
}

// expect reads a text. It stops at the first wrong byte, since no more may follow.
func expect(out *bufio.Reader, text string) error {
	for _, want := range []byte(text) {
		if got, err := out.ReadByte(); err != nil {
			return err
		} else if got != want {
			return fmt.Errorf("its answer lacks %q", text)
		}
	}
	return nil
}

// readFile reads one record of git's raw diff format.
func readFile(out *bufio.Reader) (File, error) {
	record, err := out.ReadString(0)
	if err != nil {
		return File{}, err
	}
	fields := strings.Fields(record)
	if len(fields) != 5 {
		return File{}, fmt.Errorf("cannot read its answer %.100q", record)
	}
	path, err := out.ReadString(0)
	return File{Path: strings.TrimSuffix(path, "\x00"), Mode: fields[1], Blob: entity.SHA(fields[3])}, err
}

// diffLines is the input for git diff-tree --stdin, which takes the second commit of a
// line for the parent of the first.
func diffLines(diffs []Diff) string {
	var lines strings.Builder
	for _, d := range diffs {
		fmt.Fprintln(&lines, d.To, d.From)
	}
	return lines.String()
}

// Patches returns, for each diff, a digest of the lines that it adds and removes in each
// file. Like git patch-id it leaves out where they are, but it does not ignore white space.
func (r *Repo) Patches(ctx context.Context, diffs ...Diff) ([]Digest, error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	return memoizeEach(m.patches, diffs, func(diffs []Diff) ([]Digest, error) {
		// A large file is compared by its id, as a binary one is.
		env := withSettings(r.inCache(r.localEnv), [][2]string{{"core.bigFileThreshold", "1m"}})
		out, err := r.runInCache(ctx, command{dir: r.dir, env: env, stdin: diffLines(diffs), args: []string{
			"diff-tree", "--stdin", "--always", "--patch", "--full-index", "--no-renames",
		}})
		if err != nil {
			return nil, err
		}
		patches := parsePatches(out)
		if len(patches) != len(diffs) {
			return nil, fmt.Errorf("git diff-tree gave %d patches for %d commits", len(patches), len(diffs))
		}
		return patches, nil
	})
}

// parsePatches reads patches that each follow a line with a commit's id.
func parsePatches(out string) []Digest {
	var all []digester
	var blobs string
	for line := range strings.Lines(out) {
		switch {
		case len(line) == 41 && shaPattern.MatchString(line[:40]):
			all = append(all, digester{})
		case strings.HasPrefix(line, "index "):
			blobs = line
		case strings.HasPrefix(line, "Binary files "):
			all[len(all)-1].add(blobs)
		case !strings.HasPrefix(line, "@@") && !strings.HasPrefix(line, " "):
			all[len(all)-1].add(line)
		}
	}
	patches := make([]Digest, len(all))
	for i := range all {
		patches[i] = all[i].sum()
	}
	return patches
}

// A digester makes the [Digest] of a text that comes in pieces.
type digester struct{ hash hash.Hash }

func (d *digester) add(text string) {
	if d.hash == nil {
		d.hash = sha256.New()
	}
	_, _ = io.WriteString(d.hash, text) // a hash never fails
}

func (d *digester) sum() Digest {
	if d.hash == nil {
		return Digest{}
	}
	return Digest(d.hash.Sum(nil))
}

// memoizeEach is [memoize] for many keys, whose values are cheaper to compute together.
func memoizeEach[K comparable, V any](cache *lru.Cache[K, V], keys []K, compute func([]K) ([]V, error)) ([]V, error) {
	values := make([]V, len(keys))
	var missing []int
	for i, key := range keys {
		var ok bool
		if values[i], ok = cache.Get(key); !ok {
			missing = append(missing, i)
		}
	}
	for places := range slices.Chunk(missing, keysPerCall) {
		asked := make([]K, len(places))
		for j, i := range places {
			asked[j] = keys[i]
		}
		computed, err := compute(asked)
		if err != nil {
			return nil, err
		}
		for j, i := range places {
			values[i] = computed[j]
			cache.Add(keys[i], computed[j])
		}
	}
	return values, nil
}
