package github_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestWhichBranchesAreProtected(t *testing.T) {
	t.Parallel()
	repo := githubtest.New(t).NewRepo("acme", "app")
	repo.Configure(githubtest.Settings{Rulesets: []githubtest.Ruleset{
		{Branch: "release/1", Rule: "non_fast_forward", Bypass: "always"},
		{Branch: "signed", Rule: "required_signatures"},
	}})
	site := github.New(github.Config{Client: repo.Client()})
	for branch, want := range map[string]bool{gittest.Trunk: true, "release/1": true, "signed": false, "topic": false} {
		protected, err := site.Protects(t.Context(), branch)
		require.NoError(t, err)
		assert.Equal(t, want, protected, branch)
	}
}
