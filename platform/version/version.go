// Package version says which release of SubmitQueue is running.
package version

import (
	"cmp"
	"runtime/debug"
	"slices"
)

const module = "github.com/submitqueue/submitqueue"

// stamped is set by the linker in the binaries that "make dist" builds.
var stamped string

// String returns a version such as v1.2.0. A build from a checkout has the
// pseudo-version of its commit, or "(devel)" if Go recorded none.
func String() string {
	info, _ := debug.ReadBuildInfo() // nil if there is none
	return cmp.Or(stamped, recorded(info), "(devel)")
}

// recorded looks among the dependencies too, because in another team's host the
// main module's version is not ours.
func recorded(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	for _, m := range slices.Concat([]*debug.Module{&info.Main}, info.Deps) {
		if m.Path == module {
			return cmp.Or(m.Replace, m).Version
		}
	}
	return ""
}
