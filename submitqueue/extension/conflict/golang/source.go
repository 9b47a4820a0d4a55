package golang

import (
	"go/parser"
	"go/token"
	"regexp"
	"strconv"
	"strings"
)

// A source is what the graph needs of one Go file.
type source struct {
	imports, embeds []string
	// conditional means that some builds leave the file out, for example because of a
	// build constraint.
	conditional bool
}

var (
	// These also match within a string or a block comment, which errs on the safe side.
	embedLine      = regexp.MustCompile(`//go:embed[ \t].*`)
	constraintLine = regexp.MustCompile(`(?m)^\W*(go:build|\+build)\s`)
	embedPattern   = regexp.MustCompile(`"(\\.|[^"\\])*"|` + "`[^`]*`" + `|\S+`)
)

func parseSource(text string) source {
	var s source
	// A file that does not parse fails its own build, whatever else it imports.
	file, _ := parser.ParseFile(token.NewFileSet(), "", text, parser.ImportsOnly|parser.SkipObjectResolution)
	// The go command leaves out a file of the package "documentation".
	s.conditional = !file.Package.IsValid() || file.Name.Name == "documentation" ||
		constraintLine.MatchString(text[:file.Package-file.FileStart])
	for _, spec := range file.Imports {
		imported := unquote(spec.Path.Value)
		s.imports = append(s.imports, imported)
		s.conditional = s.conditional || imported == "C"
	}
	for _, line := range embedLine.FindAllString(text, -1) {
		for _, pattern := range embedPattern.FindAllString(line, -1)[1:] {
			// The clone keeps the cache from pinning the whole text.
			s.embeds = append(s.embeds, strings.Clone(strings.TrimPrefix(unquote(pattern), "all:")))
		}
	}
	return s
}

func unquote(word string) string {
	if unquoted, err := strconv.Unquote(word); err == nil {
		return unquoted
	}
	return word
}
