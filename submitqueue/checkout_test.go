package submitqueue_test

import (
	"strings"
	"testing"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestAChangeWhoseSubmoduleWasNotPushedIsRejected(t *testing.T) {
	t.Parallel()
	s, lib := newSite(t), gittest.NewRemote(t)
	s.Write(gittest.Trunk, gittest.Files{".gitmodules": gittest.Gitmodules("lib", lib.Dir), "lib": gittest.Submodule(lib.Head(gittest.Trunk))})
	s.restart(onBuilder, runs("test -e lib/README.md"))
	s.Write("unpushed", gittest.Files{"lib": gittest.Submodule(entity.SHA(strings.Repeat("1", 40)))})
	bad, good := s.landAgain("unpushed"), s.land("good")
	s.ends(bad, entity.Rejected, `submodule "lib": commit 1111111111 is not on `+lib.Dir)
	s.ends(good, entity.Landed)
}
