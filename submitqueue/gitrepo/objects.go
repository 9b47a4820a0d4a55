package gitrepo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// An object is a commit, a tree or the like. One that the cache lacks has no kind.
type object struct{ kind, body string }

// encode returns the object as git stores it, and its id.
func (o object) encode() (entity.SHA, []byte) {
	raw := fmt.Appendf(nil, "%s %d\x00%s", o.kind, len(o.body), o.body)
	sum := sha1.Sum(raw)
	return entity.SHA(hex.EncodeToString(sum[:])), raw
}

func (r *Repo) readObjects(ctx context.Context, m *memo, ids ...entity.SHA) ([]object, error) {
	// Anything but an id could put the answers out of step with the questions.
	for _, id := range ids {
		if err := CheckSHA(id); err != nil {
			return nil, err
		}
	}
	objects := make([]object, len(ids))
	return objects, r.ask(ctx, m, r.reader, strings.Join(idStrings(ids), "\n")+"\n", func(out *bufio.Reader) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			objects[i], err = readObject(out)
		}
		return err
	})
}

func readObject(out *bufio.Reader) (object, error) {
	header, err := out.ReadString('\n')
	if err != nil || strings.HasSuffix(header, " missing\n") {
		return object{}, err
	}
	kind, digits, _ := strings.Cut(strings.TrimSuffix(header, "\n"), " ")
	size, err := strconv.ParseUint(digits, 10, 31)
	if err != nil {
		return object{}, fmt.Errorf("cannot read its answer %.100q", header)
	}
	var body strings.Builder
	if _, err := io.CopyN(&body, out, int64(size)); err != nil {
		return object{}, err
	}
	_, err = out.Discard(1)
	return object{kind, body.String()}, err
}

// objectSizes returns the size of each of those objects that the cache has.
func (r *Repo) objectSizes(ctx context.Context, ids []entity.SHA) (map[entity.SHA]int64, error) {
	sizes := map[entity.SHA]int64{}
	if len(ids) == 0 {
		return sizes, nil
	}
	out, err := r.Git(ctx, strings.Join(idStrings(ids), "\n")+"\n", "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	for line := range strings.Lines(out) {
		id, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if size, err := strconv.ParseInt(digits, 10, 64); err == nil {
			sizes[entity.SHA(id)] = size
		}
	}
	return sizes, err
}

// A deflater's tables take far longer to set up than a small object takes to compress.
type deflater struct {
	mu  sync.Mutex
	zip *zlib.Writer
}

func (d *deflater) deflate(raw []byte) (*bytes.Buffer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var deflated bytes.Buffer
	if d.zip == nil {
		// Trees and commits are mostly ids, which do not compress.
		d.zip, _ = zlib.NewWriterLevel(nil, zlib.NoCompression) // only a bad level is an error
	}
	d.zip.Reset(&deflated)
	_, err := d.zip.Write(raw)
	return &deflated, errors.Join(err, d.zip.Close())
}

// writeLoose stores an object in git's loose format: deflated, under its id.
func (r *Repo) writeLoose(id entity.SHA, raw []byte) error {
	deflated, err := r.deflater.deflate(raw)
	if err != nil {
		return err
	}
	dir := filepath.Join(r.dir, "objects", string(id[:2]))
	f, err := os.CreateTemp(dir, "tmp_obj_")
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			f, err = os.CreateTemp(dir, "tmp_obj_")
		}
	}
	if err != nil {
		return err
	}
	_, err = deflated.WriteTo(f)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), filepath.Join(dir, string(id[2:])))
}

// Numstat returns the records of git's --numstat for commits of the cache: lines
// added, lines removed and a path, with tabs between. A merge has none.
func (r *Repo) Numstat(ctx context.Context, commits []Commit) (records []string, err error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	var question strings.Builder
	for _, c := range commits {
		question.WriteString(string(c.ID) + "\n")
	}
	// Git echoes a line that is no id, and no record starts as this one does.
	const end = ".\n"
	err = r.ask(ctx, m, r.differ, question.String()+end, func(out *bufio.Reader) error {
		for {
			next, err := out.Peek(len(end))
			if err != nil || string(next) == end {
				_, _ = out.Discard(len(next))
				return err
			}
			record, err := out.ReadString(0)
			if err != nil {
				return err
			}
			records = append(records, strings.TrimSuffix(record, "\x00"))
		}
	})
	return records, err
}

// Texts returns the content of one file in each of some commits. It returns nil unless
// all of them have a file at that path.
func (r *Repo) Texts(ctx context.Context, path string, commits ...entity.SHA) ([]string, error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	var texts []string
	for _, commit := range commits {
		out, err := r.Git(ctx, "", "ls-tree", "-z", "--end-of-options", string(commit), ":(literal)"+path)
		entry := strings.Fields(out)
		if err != nil || len(entry) < 3 || entry[1] != "blob" {
			return nil, err
		}
		blobs, err := r.readObjects(ctx, m, entity.SHA(entry[2]))
		if err != nil {
			return nil, err
		}
		if blobs[0].kind == "" {
			return nil, uncachedError(commit)
		}
		texts = append(texts, blobs[0].body)
	}
	return texts, nil
}
