// Package paths is the analyzer whose targets are declared as sets of globs, with
// the dependencies between them. Trunk stays green as far as the declaration is true.
package paths

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Target declares something that builds by itself.
type Target struct {
	// Files are doublestar globs, matched against whole paths from the root.
	Files []string
	// Deps name the targets whose changes affect this one. They may form a cycle.
	Deps []string
}

// An Analyzer holds a checked declaration.
type Analyzer struct {
	globs      map[planner.Target][]string
	dependents map[planner.Target][]planner.Target
}

// New checks the targets, which are given by name.
func New(targets map[string]Target) (*Analyzer, error) {
	if len(targets) == 0 {
		return nil, errors.New("paths needs at least one target")
	}
	a := &Analyzer{globs: map[planner.Target][]string{}, dependents: map[planner.Target][]planner.Target{}}
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		declared, target := targets[name], planner.Target(name)
		if name == "" || target == planner.Everything || strings.ContainsFunc(name, unicode.IsControl) {
			return nil, fmt.Errorf("%q cannot be the name of a target", name)
		}
		if len(declared.Files)+len(declared.Deps) == 0 {
			return nil, fmt.Errorf("target %q needs files or deps", name)
		}
		for _, glob := range declared.Files {
			if err := checkGlob(glob); err != nil {
				return nil, fmt.Errorf("target %q: %w", name, err)
			}
		}
		a.globs[target] = slices.Clone(declared.Files)
		for _, dep := range declared.Deps {
			if _, ok := targets[dep]; !ok {
				return nil, fmt.Errorf("target %q depends on %q, which is not a target", name, dep)
			}
			a.dependents[planner.Target(dep)] = append(a.dependents[planner.Target(dep)], target)
		}
	}
	return a, nil
}

// checkGlob also refuses what is well formed but would never match as meant.
func checkGlob(glob string) error {
	switch {
	case !doublestar.ValidatePattern(glob):
		return fmt.Errorf("the glob %q is malformed", glob)
	case strings.HasPrefix(glob, "!"):
		return fmt.Errorf("the glob %q starts with !, but files cannot be excluded", glob)
	case glob == "." || !fs.ValidPath(glob):
		return fmt.Errorf("the glob %q matches no file; write it from the repository's root, as in lib/**", glob)
	}
	return nil
}

// Analyze returns the targets that claim the request's files, and all that depend
// on those. A file that no target claims affects everything.
func (a *Analyzer) Analyze(ctx context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	files, err := diff.Files(ctx)
	if err != nil {
		return nil, err
	}
	affected := map[planner.Target]bool{}
	for _, file := range files {
		claimed := false
		for target, globs := range a.globs {
			if slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, file) }) {
				claimed = true
				a.mark(target, affected)
			}
		}
		if !claimed {
			return planner.Targets{planner.Everything}, nil
		}
	}
	return slices.Sorted(maps.Keys(affected)), nil
}

func (a *Analyzer) mark(target planner.Target, affected map[planner.Target]bool) {
	if affected[target] {
		return
	}
	affected[target] = true
	for _, dependent := range a.dependents[target] {
		a.mark(dependent, affected)
	}
}

// Fingerprint implements extension.Fingerprinter.
func (a *Analyzer) Fingerprint() entity.Digest {
	return entity.DigestOf("paths", fmt.Sprintf("%q %q", a.globs, a.dependents)) // fmt sorts the keys
}
