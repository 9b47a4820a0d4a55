package sweep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// pullStories has a story for each way of landing on each forge's model. A stack of two pull
// requests lands, although trunk moves at the worst moment. A third then does not land, because
// the remote or the forge refuses it.
func pullStories() (stories []story) {
	for _, site := range sites.All() {
		if site.InMemory == nil {
			continue
		}
		for _, way := range []struct {
			landing entity.LandingMethod
			call    string
		}{{entity.ByPush, "Land"}, {entity.ByForge, "Merge"}} {
			worst := place{"merge", way.call}
			stories = append(stories, story{
				name: site.Name + "-" + string(way.landing), landing: way.landing,
				steps: []step{
					{do: landPull("upper")},
					{do: pushOutside, after: worst, before: worst},
					{do: landPull("refused"), after: place{"mergesignal", "Settle"}},
				},
				setUp: func(r *run) { r.openPulls(site) },
				check: (*run).checkPulls,
				// The forge's calls are the same on both databases.
				usual: map[database.Dialect]string{database.SQLite: ""},
			})
		}
	}
	return stories
}

// A proposal is one of a story's pull requests. It adds one file, which is named as its branch is.
type proposal struct {
	forgetest.Pull
	branch, base string
	submitted    entity.SHA
	// pushed is what its author has pushed since, if anything, and wasOpen says whether it was open then.
	pushed  entity.SHA
	wasOpen bool
}

func (r *run) openPulls(site forgetest.Site) {
	r.site = site.InMemory(r.t)
	r.remote, r.proposals = r.site.Remote().URL, map[string]*proposal{}
	r.site.DeleteMergedBranches()
	if site.MergeBy != nil {
		site.MergeBy(r.site, entity.Squash)
	}
	r.site.Push("outside", gittest.Commit{Files: gittest.Files{"outside": "1"}})
	var protection forgetest.Protection
	if r.landing == entity.ByForge && site.Has(forgetest.Checks) {
		protection.Checks = []string{forge.StatusName}
	} else if r.landing == entity.ByPush && site.Has(forgetest.DismissStale) {
		protection.Approvals, protection.DismissStale = 1, true
	}
	r.site.Protect(protection)
	for _, p := range []*proposal{{branch: "lower", base: gittest.Trunk}, {branch: "upper", base: "lower"}, {branch: "refused", base: gittest.Trunk}} {
		p.Pull = r.site.Open(forgetest.Proposal{Branch: p.branch, Base: p.base})
		p.Approve(forgetest.Reviewer)
		p.submitted, r.proposals[p.branch] = p.State().Head, p
	}
}

func landPull(branch string) func(context.Context, *run) error {
	return func(ctx context.Context, r *run) error {
		p := r.proposals[branch]
		pinned := r.process.forge.Change(p.Number(), p.submitted).URI
		_, err := r.process.gateway.Land(ctx, &pb.LandRequest{Changes: []string{pinned}, Strategy: string(entity.Squash), IdempotencyKey: branch})
		return err
	}
}

// refuses reports whether a commit has the pull request that may not land. Builds pass all the same.
func (r *run) refuses(ctx context.Context, commit entity.SHA) bool {
	if r.site == nil {
		return false
	}
	_, err := r.process.repo.Git(ctx, "", "cat-file", "-e", string(commit)+":refused")
	return err == nil
}

// pushAsAuthor adds a commit to the top of the stack and to the pull request that is refused,
// wherever their branches are.
func (r *run) pushAsAuthor() {
	for _, p := range []*proposal{r.proposals["upper"], r.proposals["refused"]} {
		files := gittest.Files{"later": p.branch}
		if p.wasOpen = !p.State().Closed; p.wasOpen {
			p.Push(files)
		} else {
			r.site.Push(p.branch, gittest.Commit{Files: files})
		}
		p.pushed = r.site.Git().Head(p.branch)
	}
}

// checkPulls checks that the requests, git and the pull requests agree.
func (r *run) checkPulls() {
	t, git, undisturbed := r.t, r.site.Git(), r.target.fault != authorPushes
	all, err := r.process.inspector.List(t.Context(), &pb.ListRequest{All: true})
	require.NoError(t, err)
	landed, onTrunk := map[entity.SHA]bool{}, git.Paths(gittest.Trunk)
	for _, request := range all.Requests {
		require.True(t, entity.Status(request.Status).Terminal(), "%s is %s: %s", request.Id, request.Status, request.Reason)
		r.logger.Infof("%s is %s: %s.", request.Id, request.Status, request.Reason)
		for _, c := range request.Changes {
			landed[entity.SHA(c.Head)] = landed[entity.SHA(c.Head)] || request.Status == string(entity.Landed)
		}
	}
	assert.NotContains(t, onTrunk, "later", "a commit that nobody submitted has landed")
	if undisturbed {
		assert.Empty(t, r.steps)
		assert.ElementsMatch(t, []string{"README.md", "outside", "lower", "upper"}, onTrunk)
	}
	for _, p := range r.proposals {
		hasLanded, submitted := landed[p.submitted]
		assert.Equal(t, slices.Contains(onTrunk, p.branch), hasLanded, "whether %s has landed", p.branch)
		if submitted {
			r.checkReport(p, hasLanded)
		}
		r.checkPull(p, hasLanded, landed[r.proposals["lower"].submitted])
	}
	r.checkEvidence()
}

// checkReport checks the comment and the status that the queue has left on a pull request.
func (r *run) checkReport(p *proposal, landed bool) {
	replies := p.State().Replies
	require.Len(r.t, replies, 1, "comments on %s", p.branch)
	assert.Equal(r.t, landed, strings.Contains(replies[0], "**Landed**"), replies[0])
	status, _ := r.site.Check(p.submitted, forge.StatusName)
	assert.Equal(r.t, landed, status == forge.Passed, "whether the status of %s is green", p.branch)
}

func (r *run) checkPull(p *proposal, landed, lowerLanded bool) {
	t, state, head := r.t, p.State(), r.site.Git().Head(p.branch)
	switch {
	case p.pushed != "":
		assert.Equal(t, p.pushed, head, "the author's push to %s was overwritten", p.branch)
		// No forge's call to mark a pull request as merged can be pinned to a head.
		if p.wasOpen && r.target.call != "MarkMerged" {
			assert.False(t, state.Closed, "%s has a commit that did not land", p.branch)
		} else if p.wasOpen && state.Closed {
			assert.Contains(t, state.Replies[0], p.pushed.Short(), "the author of %s is told what did not land", p.branch)
		}
	case landed:
		assert.True(t, state.Merged, "%s has landed, and does not show as merged", p.branch)
		assert.Empty(t, head, "the branch %s has landed, and is still there", p.branch)
	default:
		assert.False(t, state.Closed, "%s did not land, and is closed", p.branch)
		assert.Equal(t, p.submitted, head, "the branch %s did not land, and has been moved", p.branch)
	}
	if !landed && !lowerLanded {
		assert.Equal(t, p.base, state.Base, "the base of %s", p.branch)
	} else if !landed {
		assert.Equal(t, gittest.Trunk, state.Base, "the base of %s", p.branch)
	}
}

// checkEvidence checks that the audit reports exactly the landings whose trees were not built first.
// Only a merge by the forge may be one.
func (r *run) checkEvidence() {
	var audit *pb.AuditResponse
	require.NoError(r.t, r.server.whileOpen(func() (err error) {
		audit, err = r.process.inspector.Audit(r.t.Context(), &pb.AuditRequest{})
		return err
	}))
	var unbuilt, reported []string
	for _, problem := range audit.Problems {
		reported = append(reported, problem.Commit)
	}
	for line := range strings.Lines(r.site.Git().Git("log", "--format=%H %T %s", "outside.."+gittest.Trunk)) {
		var commit, tree, subject string
		_, err := fmt.Sscan(line, &commit, &tree, &subject)
		require.NoError(r.t, err)
		// A push brings a stack at once.
		if !r.builtAhead[entity.SHA(tree)] && (r.landing == entity.ByForge || subject != "lower") {
			unbuilt = append(unbuilt, commit)
		}
	}
	assert.ElementsMatch(r.t, unbuilt, reported)
	if r.landing == entity.ByPush {
		assert.Empty(r.t, unbuilt)
	}
}
