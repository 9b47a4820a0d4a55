package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheVersionIsThisModulesWhereverItStands(t *testing.T) {
	theirs := debug.Module{Path: "example.com/host", Version: "v9.0.0"}
	ours := debug.Module{Path: module, Version: "v1.2.0"}
	forked := debug.Module{Path: module, Version: "v1.2.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v1.2.1"}}

	assert.Equal(t, "v1.2.0", recorded(&debug.BuildInfo{Main: ours}))
	assert.Equal(t, "v1.2.0", recorded(&debug.BuildInfo{Main: theirs, Deps: []*debug.Module{&ours}}))
	assert.Equal(t, "v1.2.1", recorded(&debug.BuildInfo{Main: theirs, Deps: []*debug.Module{&forked}}))
	assert.Empty(t, recorded(&debug.BuildInfo{Main: theirs}))
	assert.Empty(t, recorded(nil))
}
