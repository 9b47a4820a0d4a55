package golang

import (
	"go/build"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const everyPackage planner.Target = "./..."

// skipped matches the directories that ./... passes over.
var skipped = regexp.MustCompile(`(^|/)([._][^/]+|_|testdata)(/|$)`)

// arguments turns targets into what go test and go build accept at the top of the
// tree. A target that is not there, or that ./... would pass over, is left out.
func (g *graph) arguments(targets planner.Targets) planner.Targets {
	var (
		arguments []planner.Target
		runnable  bool
	)
	for dir, has := range g.packages {
		switch target := targetOf(dir); {
		case !targets.Covers(target) || skipped.MatchString(dir) || !g.modules.inReach(dir) || g.modules.ignored(dir):
		case has == someCode:
			arguments, runnable = append(arguments, target), true
		default:
			// It is an error to name a package whose files are all excluded, or to build
			// one that has only tests. A wildcard passes over them.
			arguments, runnable = append(arguments, target+"/..."), runnable || has == someTests
		}
	}
	// Nor does go test accept having nothing at all to test.
	switch {
	case !runnable && !targets.All():
		return g.arguments(planner.Targets{planner.Everything})
	case len(arguments) == 0:
		return planner.Targets{everyPackage}
	}
	return planner.NewTargets(arguments...)
}

// alwaysCompiled reports whether a Go file's name keeps it out of no build, as
// x_windows.go and _x.go do.
func alwaysCompiled(file string) bool {
	nowhere := build.Context{OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	ok, _ := nowhere.MatchFile("", path.Base(file))
	return ok
}
