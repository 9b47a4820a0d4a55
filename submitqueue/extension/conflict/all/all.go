// Package all is the analyzer under which every request affects everything. It
// is the only one that keeps trunk green whatever the repository holds.
package all

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// An Analyzer knows one target, the whole repository.
type Analyzer struct{}

// New returns the analyzer.
func New() Analyzer { return Analyzer{} }

// Analyze returns [planner.Everything].
func (Analyzer) Analyze(context.Context, sourcecontrol.Diff) (planner.Targets, error) {
	return planner.Targets{planner.Everything}, nil
}

// Fingerprint implements extension.Fingerprinter.
func (Analyzer) Fingerprint() entity.Digest { return entity.DigestOf("all") }
