package combine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestARevertNeverBringsBackWhatAForcePushRemoved(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	root := remote.Head("main")
	remote.Write("main", files{"purged": "1"})
	bad := remote.Write("main", files{"bad": "1"}).Head
	source := gitsource.New(remote.Open())
	line, err := source.Line(t.Context(), bad, 1)
	require.NoError(t, err)
	change, err := source.Revert(t.Context(), line)
	require.NoError(t, err)

	// Another cache has only the recipe to go by.
	m := git.New(remote.Open())
	requests := []entity.Submission{{ID: entity.RequestID{Queue: "main", Number: 1}, Changes: []entity.Change{change}, Strategy: entity.Rebase}}
	applied, err := m.Combine(t.Context(), merger.Recipe{Base: bad, Requests: requests})
	require.NoError(t, err)
	assert.Equal(t, []string{"README.md", "purged"}, remote.Paths(string(applied[0].Tree)))

	_, err = m.Combine(t.Context(), merger.Recipe{Base: root, Requests: requests})
	var obstacle *merger.Obstacle
	require.ErrorAs(t, err, &obstacle)
	assert.Equal(t, entity.Cancelled, obstacle.Status)
	assert.Contains(t, obstacle.Reason, "no longer on trunk")
}
