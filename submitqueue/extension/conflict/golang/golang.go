// Package golang is the analyzer whose targets are Go packages.
//
// It reads imports and embeds straight from git's objects. It starts no go command,
// which would see only one platform's files, and which a request could make download
// modules and toolchains.
package golang

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const cachedGraphs, cachedSources = 16, 500_000

// An Analyzer serves one repository. It is safe for concurrent use.
type Analyzer struct {
	repo *gitrepo.Repo
	// graphs is keyed by tree, because the same tree is seen as a request's preview, as a
	// build's commit and then as trunk. sources is keyed by blob.
	graphs  *lru.Cache[entity.SHA, *graph]
	sources *lru.Cache[entity.SHA, source]
}

var _ conflict.GraphAnalyzer = (*Analyzer)(nil)

// New returns an analyzer for the requests of repo.
func New(repo *gitrepo.Repo) *Analyzer {
	a := &Analyzer{repo: repo}
	// These fail only on a size below one.
	a.graphs, _ = lru.New[entity.SHA, *graph](cachedGraphs)
	a.sources, _ = lru.New[entity.SHA, source](cachedSources)
	return a
}

// Repo returns the repository whose cache the analyzer reads.
func (a *Analyzer) Repo() *gitrepo.Repo { return a.repo }

// Analyze returns the packages that hold the request's files, and all whose code or tests
// import those, directly or not, before or after the request.
func (a *Analyzer) Analyze(ctx context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	before, after, err := a.beforeAndAfter(ctx, diff)
	if err != nil {
		return nil, err
	}
	files, err := diff.Files(ctx)
	if err != nil {
		return nil, err
	}
	var changed []unit
	for _, file := range files {
		was, is := before.readers(file), after.readers(file)
		// A file that no package accounts for may be opened by any test.
		if len(was)+len(is) == 0 || (len(was) == 0 && before.has(file)) || (len(is) == 0 && after.has(file)) {
			return planner.Targets{planner.Everything}, nil
		}
		changed = append(append(changed, was...), is...)
	}
	return targetsOf(withImporters(changed, before, after)), nil
}

// Link implements [conflict.GraphAnalyzer]. It returns the imports and embeds that the
// request adds.
func (a *Analyzer) Link(ctx context.Context, diff sourcecontrol.Diff) (planner.Link, error) {
	before, after, err := a.beforeAndAfter(ctx, diff)
	if err != nil {
		return planner.Link{}, err
	}
	var on, by []unit
	// Imports are compared file by file, since another request may be taking the same import out of the
	// package's other files.
	for file := range after.sources {
		had := before.imports(file)
		for _, imported := range after.imports(file) {
			if slices.Contains(had, imported) || imported.dir == path.Dir(file) {
				continue
			}
			if importers := after.compilers(file); len(importers) > 0 {
				on, by = append(on, imported), append(by, importers...)
			}
		}
	}
	for file, embedders := range after.embedders {
		for _, embedder := range embedders {
			if others := before.readers(file); len(others) > 0 && !slices.Contains(others, embedder) {
				on, by = append(on, others...), append(by, embedder)
			}
		}
	}
	return planner.Link{On: targetsOf(on), By: targetsOf(withImporters(by, before, after))}, nil
}

// Resolve implements [conflict.GraphAnalyzer]. It adds what the diff affects on
// the build's own graph, and returns arguments that go test accepts there.
func (a *Analyzer) Resolve(ctx context.Context, diff sourcecontrol.Diff, targets planner.Targets) (planner.Targets, error) {
	var err error
	if !targets.All() {
		var now planner.Targets
		now, err = a.Analyze(ctx, diff)
		targets = planner.NewTargets(slices.Concat(targets, now)...)
	}
	if err == nil {
		var g *graph
		if g, err = a.graph(ctx, diff.Heads[len(diff.Heads)-1]); err == nil {
			return g.arguments(targets), nil
		}
	}
	if errors.Is(err, errUnreadable) {
		return planner.Targets{everyPackage}, nil
	}
	return nil, err
}

// beforeAndAfter returns the graphs of trunk, and of trunk with the request merged in.
func (a *Analyzer) beforeAndAfter(ctx context.Context, diff sourcecontrol.Diff) (before, after *graph, err error) {
	// A preview exists only in the cache that made it.
	preview, err := gitsource.New(a.repo).Preview(ctx, diff.Base, diff.Heads)
	if err != nil {
		return nil, nil, err
	}
	if before, err = a.graph(ctx, diff.Base); err != nil {
		return nil, nil, err
	}
	after, err = a.graph(ctx, preview)
	return before, after, err
}

// withImporters returns the units, and all that import them, directly or not, in any graph.
func withImporters(units []unit, graphs ...*graph) []unit {
	seen := map[unit]bool{}
	for todo := slices.Clone(units); len(todo) > 0; {
		u := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; seen[u] {
			continue
		}
		seen[u] = true
		for _, g := range graphs {
			todo = slices.AppendSeq(todo, maps.Keys(g.importers[u]))
		}
	}
	return slices.Collect(maps.Keys(seen))
}

func targetsOf(units []unit) planner.Targets {
	var targets []planner.Target
	for _, u := range units {
		targets = append(targets, targetOf(u.dir))
	}
	return planner.NewTargets(targets...)
}

func targetOf(dir string) planner.Target {
	if dir == "." {
		return "."
	}
	return planner.Target("./" + dir)
}
