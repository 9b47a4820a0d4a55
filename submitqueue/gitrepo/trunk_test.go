package gitrepo_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
)

func TestEachLookAtTrunkFollowsTheDefaultBranchInOneRoundTrip(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	other := remote.Write("other", gittest.Files{"other": "x"}).Head
	var listings atomic.Int32
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Serve(func(w http.ResponseWriter, r *http.Request, git http.Handler) {
		if r.Method == http.MethodPost {
			listings.Add(1)
		}
		git.ServeHTTP(w, r)
	})})
	tip, refs, err := repo.Trunk(t.Context(), "refs/heads/other")
	require.NoError(t, err)
	assert.Equal(t, remote.Head(gittest.Trunk), tip)
	assert.Equal(t, other, refs["refs/heads/other"])
	before, _ := repo.Destination()

	remote.Git("symbolic-ref", "HEAD", "refs/heads/other")
	tip, _, err = repo.Trunk(t.Context())
	require.NoError(t, err)
	assert.Equal(t, other, tip)
	ref, err := repo.TrunkRef(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "refs/heads/other", ref)
	assert.EqualValues(t, 2, listings.Load())

	ref, err = repo.TrunkRef(destination.Expect(t.Context(), before))
	require.NoError(t, err)
	assert.Equal(t, "refs/heads/main", ref, "a push goes to the branch that was observed")
}

func TestSpellingsOfOneRepositoryHaveOneDestination(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"https://user:token@example.com/Team/App.git", "git@example.com:team/app", "ssh://git@EXAMPLE.com:22/team/app.git/",
	} {
		to, _ := gittest.Open(t, gitrepo.Config{URL: url}).Destination()
		assert.Equal(t, "example.com/team/app", to.Repository)
	}
	other, _ := gittest.Open(t, gitrepo.Config{URL: "https://example.com:8443/team/app"}).Destination()
	assert.Equal(t, "example.com:8443/team/app", other.Repository, "another port may be another server")
}
