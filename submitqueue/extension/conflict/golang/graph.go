package golang

import (
	"iter"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

// A unit is a package's code, or its tests. Nothing imports tests, so what affects
// only them goes no further.
type unit struct {
	dir   string
	tests bool
}

// contents says what a package has on every platform and under all build tags. Each value
// outranks those before it.
type contents int

const (
	maybeNothing contents = iota
	someTests
	someCode
)

func contentsOf(file string, s source) contents {
	switch {
	case s.conditional || !alwaysCompiled(file):
		return maybeNothing
	case strings.HasSuffix(file, "_test.go"):
		return someTests
	}
	return someCode
}

// A graph is the packages of one tree, under all build constraints at once. It
// does not change once it is made.
type graph struct {
	files   []string // sorted
	sources map[string]source
	modules modules
	// packages has each directory with Go files.
	packages  map[string]contents
	importers map[unit]map[unit]bool
	// embedders has, for each file, the units that embed it.
	embedders map[string][]unit
}

func newGraph(files []string, sources map[string]source, mods modules) *graph {
	slices.Sort(files)
	g := &graph{
		files: files, sources: sources, modules: mods,
		packages: map[string]contents{}, importers: map[unit]map[unit]bool{}, embedders: map[string][]unit{},
	}
	for file, s := range sources {
		dir := path.Dir(file)
		if _, ok := mods.rootOf(dir); ok && importable(dir) {
			g.packages[dir] = max(g.packages[dir], contentsOf(file, s))
		}
	}
	for file, s := range sources {
		dir := path.Dir(file)
		importers := g.compilers(file)
		for _, imported := range g.imports(file) {
			if g.importers[imported] == nil {
				g.importers[imported] = map[unit]bool{}
			}
			for _, importer := range importers {
				g.importers[imported][importer] = true
			}
		}
		for _, pattern := range s.embeds {
			for _, candidate := range g.under(dir) {
				if embeds(dir, pattern, candidate) {
					g.embedders[candidate] = append(g.embedders[candidate], importers...)
				}
			}
		}
	}
	return g
}

// imports returns what a file imports from this tree.
func (g *graph) imports(file string) []unit {
	var units []unit
	for _, imported := range g.sources[file].imports {
		for _, dir := range g.modules.locate(imported) {
			if importable(dir) {
				units = append(units, unit{dir: dir})
			}
		}
	}
	return units
}

// readers returns the units that a file is part of, or would be if it existed. If it
// returns none, any package may depend on the file.
func (g *graph) readers(file string) []unit {
	name := path.Base(file)
	isManifest := slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum"}, name) && !within(file, "testdata")
	if isManifest || within(file, "vendor") {
		return nil
	}
	switch path.Ext(name) {
	case ".go", ".s", ".S", ".c", ".cc", ".cpp", ".cxx", ".m", ".syso":
		return slices.Concat(g.compilers(file), g.embedders[file])
	case ".h", ".hh", ".hpp", ".hxx":
		// A header may be included from any directory.
		if !within(file, "testdata") {
			return nil
		}
	}
	return slices.Concat(g.testers(file), g.embedders[file])
}

// compilers returns the units that may compile a source file. Those include tests, if
// the file is in their testdata, because some tests build the programs there.
func (g *graph) compilers(file string) []unit {
	units := g.testers(file)
	if _, ok := g.packages[path.Dir(file)]; ok {
		units = append(units, unit{dir: path.Dir(file), tests: strings.HasSuffix(file, "_test.go")})
	}
	return units
}

// testers returns the tests that a file in a testdata directory serves: those of
// the package beside that directory, and of the packages below, which often share it.
func (g *graph) testers(file string) []unit {
	parent, _, found := strings.Cut("/"+file, "/testdata/")
	if !found {
		return nil
	}
	var units []unit
	for dir := range g.packages {
		if strings.HasPrefix("/"+dir+"/", parent+"/") && !within(dir+"/", "testdata") {
			units = append(units, unit{dir: dir, tests: true})
		}
	}
	return units
}

func (g *graph) has(file string) bool {
	_, found := slices.BinarySearch(g.files, file)
	return found
}

// under returns the files at any depth in dir.
func (g *graph) under(dir string) []string {
	if dir == "." {
		return g.files
	}
	from, _ := slices.BinarySearch(g.files, dir+"/")
	to, _ := slices.BinarySearch(g.files, dir+string('/'+1))
	return g.files[from:to]
}

// embeds reports whether a pattern in dir names a file, or a directory above it.
func embeds(dir, pattern, file string) bool {
	for name := range prefixes(strings.TrimPrefix(file, dir+"/")) {
		if ok, _ := path.Match(pattern, name); ok {
			return true
		}
	}
	return false
}

// importable reports whether dir can be part of an import path. Such a name has no
// character that is special to a shell, so it is safe to give to a build.
func importable(dir string) bool { return dir == "." || module.CheckImportPath("m/"+dir) == nil }

// within reports whether file is under a directory of that name, at any depth.
func within(file, name string) bool { return strings.Contains("/"+file, "/"+name+"/") }

// prefixes yields a path and each directory above it: a/b/c, a/b and a.
func prefixes(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(name); end > 0 && yield(name[:end]); {
			end = strings.LastIndexByte(name[:end], '/')
		}
	}
}
