package scenario

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestABuildDoesNotFindTheFilesOfTheServersClone(t *testing.T) {
	t.Parallel()
	// Like node, this command looks in every parent directory.
	w := newWorld(t, setup{command: `test ! -e needs-pad || (until test -e node_modules/pad; do test "$PWD" != / && cd .. || exit 1; done)`})
	clone := t.TempDir()
	w.Git("clone", "--quiet", w.Dir, clone)
	require.NoError(t, os.MkdirAll(filepath.Join(clone, "node_modules/pad"), 0o755))
	w.env = append(w.env, "XDG_CACHE_HOME="+t.TempDir())
	w.crash()
	w.processes[0].dataDir = filepath.Join(clone, ".sq")
	w.restart()

	w.add("needs-pad")
	w.ends(w.land("needs-pad"), entity.Rejected)
	w.Write("brings-pad", gittest.Files{"needs-pad": "x", "node_modules/pad": "x"})
	w.ends(w.land("brings-pad"), entity.Landed)
}
