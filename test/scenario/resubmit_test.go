package scenario

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestARevertedChangeLandsAgainOnlyOnceTheRevertIsReverted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{queue: []string{"strategy: squash"}})
	revert := func(commit string) string {
		r, err := w.gateway.Revert(w.ctx, &pb.RevertRequest{Commit: commit})
		require.NoError(t, err)
		return w.ends(r.GetId(), entity.Landed).Commit
	}
	w.add("a")
	reverted := revert(w.ends(w.land("a"), entity.Landed).Commit)
	w.ends(w.land("a"), entity.Rejected, "reverted by commit "+entity.SHA(reverted).Short())
	w.Write("a", gittest.Files{"fix": "fix\n"})
	w.ends(w.land("a"), entity.Rejected, "reverted by commit "+entity.SHA(reverted).Short())

	revert(reverted)
	w.ends(w.land("a"), entity.Landed)
	w.trunkHas("a", "fix")
}
