package testreport

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Patterns say which files are reports. They are relative paths in which * stands for part
// of a name, and ** for any number of directories.
type Patterns []string

// Check returns what is wrong with the patterns.
func (p Patterns) Check() error {
	for _, pattern := range p {
		switch {
		case strings.TrimSpace(pattern) == "":
			return errors.New("a pattern for reports is empty")
		case !doublestar.ValidatePattern(pattern):
			return fmt.Errorf("%q is not a valid pattern; one looks like **/junit.xml", pattern)
		case !filepath.IsLocal(pattern):
			return fmt.Errorf("%q leads out of the directory that the command runs in; have the reports written inside it, and give a relative path", pattern)
		}
	}
	return nil
}

// Match reports whether the file at that relative path is a report.
func (p Patterns) Match(name string) bool {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/")) // as an agent on Windows writes it
	return slices.ContainsFunc(p, func(pattern string) bool { return doublestar.MatchUnvalidated(path.Clean(pattern), name) })
}

// Names reports whether some pattern starts with that directory, and not with **.
func (p Patterns) Names(directory string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		first, _, hasMore := strings.Cut(path.Clean(pattern), "/")
		return hasMore && first != "**" && doublestar.MatchUnvalidated(first, directory)
	})
}

func (p Patterns) String() string { return strings.Join(p, " or ") }
