// Package fileoverlap is the analyzer under which requests conflict only if they
// touch the same file. Two that break each other across files will break trunk.
package fileoverlap

import (
	"context"
	"strconv"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// An Analyzer makes a target of every file.
type Analyzer struct{}

// New returns the analyzer.
func New() Analyzer { return Analyzer{} }

// Analyze returns the paths that the request touches. One that needs escapes to
// be a line of text is quoted as a Go string.
func (Analyzer) Analyze(ctx context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	files, err := diff.Files(ctx)
	if err != nil {
		return nil, err
	}
	var targets []planner.Target
	for _, file := range files {
		if quoted := strconv.Quote(file); quoted != `"`+file+`"` {
			file = quoted
		}
		targets = append(targets, planner.Target(file))
	}
	return planner.NewTargets(targets...), nil
}

// Fingerprint implements extension.Fingerprinter.
func (Analyzer) Fingerprint() entity.Digest { return entity.DigestOf("fileoverlap") }
