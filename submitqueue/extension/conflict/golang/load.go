package golang

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// errUnreadable marks a tree whose graph cannot be known, however often it is read.
var errUnreadable = errors.New("cannot work out the package graph")

// blobsPerRead bounds the source that is in memory at once.
const blobsPerRead = 1000

// The modes of the entries in a tree that are not files.
const symlink, submodule = "120000", "160000"

type blob struct {
	file string
	id   entity.SHA
}

// graph returns the package graph of a commit.
func (a *Analyzer) graph(ctx context.Context, id entity.SHA) (*graph, error) {
	if err := a.repo.Fetch(ctx, id); err != nil {
		return nil, err
	}
	commit, err := a.repo.Read(ctx, id)
	if err != nil {
		return nil, err
	}
	if g, ok := a.graphs.Get(commit.Tree); ok {
		return g, nil
	}
	g, err := a.load(ctx, commit.Tree)
	if err == nil {
		a.graphs.Add(commit.Tree, g)
	}
	return g, err
}

func (a *Analyzer) load(ctx context.Context, tree entity.SHA) (*graph, error) {
	listing, err := a.repo.Git(ctx, "", "ls-tree", "-r", "-z", "--end-of-options", string(tree))
	if err != nil {
		return nil, err
	}
	var (
		files   []string
		unread  []blob
		sources = map[string]source{}
	)
	for _, entry := range gitrepo.Paths(listing) {
		header, file, _ := strings.Cut(entry, "\t")
		mode, id := header[:6], entity.SHA(header[strings.LastIndexByte(header, ' ')+1:])
		files = append(files, file)
		isSource := path.Ext(file) == ".go"
		isManifest := (path.Base(file) == "go.mod" || path.Base(file) == "go.work") && !within(file, "testdata")
		if (!isSource && !isManifest) || mode == submodule || within(file, "vendor") {
			continue
		}
		if mode == symlink {
			return nil, fmt.Errorf("%w: %q is a link, and links are not followed", errUnreadable, file)
		}
		if s, ok := a.sources.Get(id); ok && isSource {
			sources[file] = s
		} else {
			unread = append(unread, blob{file, id})
		}
	}

	mods := modules{dirs: map[string][]string{}, ignores: map[string][]string{}}
	for blobs := range slices.Chunk(unread, blobsPerRead) {
		texts, err := a.read(ctx, blobs)
		if err != nil {
			return nil, err
		}
		for i, b := range blobs {
			if path.Ext(b.file) == ".go" {
				sources[b.file] = parseSource(texts[i])
				a.sources.Add(b.id, sources[b.file])
			} else if err := mods.add(b.file, texts[i]); err != nil {
				return nil, err
			}
		}
	}
	return newGraph(files, sources, mods), nil
}

func (a *Analyzer) read(ctx context.Context, blobs []blob) ([]string, error) {
	var ids strings.Builder
	for _, b := range blobs {
		ids.WriteString(string(b.id) + "\n")
	}
	out, err := a.repo.Git(ctx, ids.String(), "cat-file", "--batch=%(objectsize)", "--buffer")
	if err != nil {
		return nil, err
	}
	texts := make([]string, len(blobs))
	for i, b := range blobs {
		header, rest, _ := strings.Cut(out, "\n")
		size, err := strconv.Atoi(header)
		if err != nil || size >= len(rest) {
			return nil, fmt.Errorf("the git cache lacks %q", b.file)
		}
		texts[i], out = rest[:size], rest[size+1:]
	}
	return texts, nil
}
