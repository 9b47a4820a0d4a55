package landing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestPullRequestsEndMerged(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		for _, method := range []entity.LandingMethod{entity.ByPush, entity.ByForge} {
			for _, strategy := range []entity.Strategy{entity.Rebase, entity.Squash, entity.Merge} {
				t.Run(fmt.Sprint(method, "/", strategy), func(t *testing.T) {
					t.Parallel()
					endMerged(t, newRepoMergingBy(t, site, strategy), method, strategy)
				})
			}
		}
	})
}

func endMerged(t *testing.T, repo forgetest.Repo, method entity.LandingMethod, strategy entity.Strategy) {
	repo.DeleteMergedBranches()
	alone := repo.Open(forgetest.Proposal{Branch: "alone", Title: "Add a file", Body: "It is needed.\r\n\r\nReally."})
	first, fork := open(repo, "first", trunk), repo.Open(forgetest.Proposal{Branch: "fork", Fork: true})
	lower := open(repo, "lower", trunk)
	upper := open(repo, "upper", "lower")
	above := open(repo, "above", "upper")
	fork.Approve(forgetest.Reviewer)
	repo.Push(trunk, gittest.Commit{Files: gittest.Files{"since": "1"}}) // so that no head can land as it is
	options := []option{landingBy(method)}
	if method == entity.ByPush {
		options = append(options, withPushHooks)
	}
	q := start(t, repo, options...)

	landed := q.ends(q.submit(alone, strategy), entity.Landed)
	assert.True(t, q.closes(alone), "alone")
	if strategy == entity.Squash {
		message := q.Git().Git("log", "--max-count=1", "--format=%B", landed.Commit)
		assert.Regexp(t, fmt.Sprintf(`^Add a file \([#!]%d\)\n\nIt is needed\.\n\nReally\.\n`, alone.Number()), message)
	}

	// Under push, these go together in one push.
	for _, id := range q.whilePaused(func() []string {
		return []string{q.submit(first, strategy), q.submit(upper, strategy), q.submit(fork, strategy)}
	}) {
		q.ends(id, entity.Landed)
	}
	// One build may have verified them all. Each push is checked as it is made, and each merge below.
	assert.True(t, q.wasBuilt(trunk))
	for _, pull := range []forgetest.Pull{first, lower, upper} {
		assert.True(t, q.closes(pull), pull.State().Branch)
	}
	forkCanMerge := method == entity.ByForge || strategy == entity.Merge || !q.movesHeads
	assert.Equal(t, forkCanMerge, q.closes(fork), "whether the fork's shows as merged")
	q.eventually("the fork's links to its commit", func() bool { return strings.Contains(strings.Join(fork.State().Replies, ""), "**Landed** as [") })

	q.eventually("the landed branches are deleted", func() bool {
		return q.Git().Git("for-each-ref", "refs/heads/alone", "refs/heads/first", "refs/heads/lower", "refs/heads/upper") == ""
	})
	assert.Equal(t, trunk, above.State().Base)
	assert.False(t, above.State().Closed, "the pull request above the stack stays open")
	assert.ElementsMatch(t, []string{"README.md", "since", "alone", "first", "fork", "lower", "upper"}, q.Git().Paths(trunk))

	if method == entity.ByForge {
		for commit := range strings.FieldsSeq(q.Git().Git("rev-list", "--first-parent", landed.Commit+".."+trunk)) {
			assert.True(t, q.wasBuilt(commit), "trunk was at %s, which was never built", commit)
		}
	}
	audit := q.audit()
	assert.Empty(t, audit.Problems)
	require.Empty(t, audit.Outside)
}
