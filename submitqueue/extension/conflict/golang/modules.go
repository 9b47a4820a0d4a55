package golang

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// modules is what a tree's go.mod and go.work files say.
type modules struct {
	// dirs has, for each module path, every directory that a module or replace directive
	// gives it. The analyzer assumes that a build may pick any of them.
	dirs map[string][]string
	// roots are the directories that have a go.mod, and used those that the
	// go.work at the top names.
	roots, used []string
	// ignores has the paths in each module's ignore directives, by the module's directory.
	ignores map[string][]string
}

func (m *modules) add(file, text string) error {
	dir := path.Dir(file)
	var replaced []*modfile.Replace
	if path.Base(file) == "go.mod" {
		mod, err := modfile.Parse(file, []byte(text), nil)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnreadable, err)
		}
		m.roots, replaced = append(m.roots, dir), mod.Replace
		for _, ignore := range mod.Ignore {
			m.ignores[dir] = append(m.ignores[dir], ignore.Path)
		}
		if mod.Module != nil {
			m.dirs[mod.Module.Mod.Path] = append(m.dirs[mod.Module.Mod.Path], dir)
		}
	} else {
		work, err := modfile.ParseWork(file, []byte(text), nil)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnreadable, err)
		}
		replaced = work.Replace
		for _, use := range work.Use {
			if dir == "." {
				m.used = append(m.used, path.Clean(use.Path))
			}
		}
	}
	for _, r := range replaced {
		if r.New.Version == "" {
			m.dirs[r.Old.Path] = append(m.dirs[r.Old.Path], path.Join(dir, r.New.Path))
		}
	}
	return nil
}

// locate returns where in the tree an imported package would be. It need not be
// there yet: another request may be about to add it.
func (m *modules) locate(imported string) []string {
	var found []string
	for prefix := range prefixes(imported) {
		for _, dir := range m.dirs[prefix] {
			found = append(found, path.Join(dir, imported[len(prefix):]))
		}
	}
	return found
}

// rootOf returns the directory of the module that holds dir.
func (m *modules) rootOf(dir string) (string, bool) {
	for above := range prefixes(dir) {
		if slices.Contains(m.roots, above) {
			return above, true
		}
	}
	return ".", slices.Contains(m.roots, ".")
}

// inReach reports whether a go command at the top of the tree can name dir. If the top has
// no go.mod or go.work, the build must enter each module by itself, so every dir counts.
func (m *modules) inReach(dir string) bool {
	root, _ := m.rootOf(dir)
	if len(m.used) > 0 {
		return slices.Contains(m.used, root)
	}
	return root == "." || !slices.Contains(m.roots, ".")
}

// ignored reports whether the go.mod of dir's own module keeps wildcards out of dir.
// The path ./x means that directory of the module, and x means one at any depth. Both
// include all that is below. An ignored package can still be imported.
func (m *modules) ignored(dir string) bool {
	root, _ := m.rootOf(dir)
	inModule := "/" + dir + "/"
	if root != "." {
		inModule = strings.TrimPrefix(inModule, "/"+root)
	}
	return slices.ContainsFunc(m.ignores[root], func(ignore string) bool {
		name, anchored := strings.CutPrefix(ignore, "./")
		name = strings.TrimSuffix("/"+strings.TrimPrefix(name, "/"), "/") + "/"
		return name == "/./" || strings.HasPrefix(inModule, name) || !anchored && strings.Contains(inModule, name)
	})
}
