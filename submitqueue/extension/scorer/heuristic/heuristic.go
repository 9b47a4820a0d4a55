// Package heuristic is the scorer that goes by a request's size and the kinds of
// file in it. Its weights are rules of thumb, fitted to no data.
package heuristic

import (
	"context"
	"math"
	"path"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
)

const (
	// A request of typicalSize, about 50 lines of code in 3 files, has odds of
	// typicalOdds against it.
	typicalSize = 80
	typicalOdds = 1.0 / 9
	// fileSize is what touching a file counts for, in lines.
	fileSize = 10
	// Lines past maxLines in one file were most likely generated or moved.
	maxLines = 500
	// Size alone never makes a request likelier to fail than to pass.
	leastGood, mostGood = 0.55, 0.99
)

// A Scorer keeps no state.
type Scorer struct{}

// New returns the scorer.
func New() Scorer { return Scorer{} }

// Score implements [scorer.Scorer]. The odds against a request grow with the
// square root of its size.
func (Scorer) Score(ctx context.Context, r scorer.Request) (scorer.Forecast, error) {
	edits, err := r.Source.Edits(ctx, r.Base, r.Heads)
	if err != nil {
		return scorer.Forecast{}, err
	}
	var size float64
	for _, edit := range edits {
		size += weight(edit.Path) * float64(fileSize+min(edit.Lines, maxLines))
	}
	good := min(max(1/(1+typicalOdds*math.Sqrt(size/typicalSize)), leastGood), mostGood)
	return scorer.Forecast{Good: good, Prior: good}, nil
}

// weight says how many lines of code one line of a file is as risky as.
func weight(file string) float64 {
	const prose, code, buildConfig = 0.02, 1, 4
	name := strings.ToLower(path.Base(file))
	switch name {
	case "go.mod", "go.work", "package.json", "cargo.toml", "pyproject.toml", "requirements.txt", "gemfile",
		"pom.xml", "makefile", "cmakelists.txt", "dockerfile", "build", "workspace":
		return buildConfig
	case "license", "notice", "authors", "codeowners":
		return prose
	}
	switch path.Ext(name) {
	case ".bazel", ".bzl", ".gradle", ".mk", ".cmake", ".proto":
		return buildConfig
	case ".md", ".rst", ".adoc", ".png", ".jpg", ".gif", ".svg":
		return prose
	}
	return code
}
