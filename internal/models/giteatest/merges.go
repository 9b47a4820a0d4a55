package giteatest

import (
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func notAllowed(message string) reply { return refuse(http.StatusMethodNotAllowed, message) }

func (p *pull) isBlocked() bool {
	return slices.ContainsFunc(p.dependencies, func(other *pull) bool { return !other.closed })
}

// mergePull merges into the base as it is now.
func (m *model) mergePull(r *request, p *pull, asked sdk.MergePullRequestOption) reply {
	base := m.git.QuickHead(p.base)
	switch {
	case p.mergedAs != "":
		return notAllowed("")
	case p.closed:
		return notFound
	case !m.mayMerge(r.login, p.base):
		return notAllowed("User not allowed to merge PR")
	case asked.Style == sdk.MergeStyleManuallyMerged:
		return m.markMerged(r, p, entity.SHA(asked.MergeCommitID))
	case strings.HasPrefix(p.title, draftPrefix):
		return notAllowed("Work in progress PRs cannot be merged")
	case p.checked != base:
		p.checked = base
		return notAllowed("Please try again later")
	}
	if reason := m.unmetRule(p); reason != "" {
		return notAllowed("not allowed to merge [reason: " + reason + "]")
	} else if p.isBlocked() {
		return refuse(http.StatusInternalServerError, "")
	} else if asked.HeadCommitId != "" && entity.SHA(asked.HeadCommitId) != m.head(p) {
		return refuse(http.StatusConflict, "head out of date")
	}
	m.takeIn(p)
	merger := gittest.Merger{Remote: m.git, Committer: r.login + " <" + r.login + "@example.com>"}
	tip, message := p.takenIn, asked.Title+"\n\n"+asked.Message
	switch strategy := entity.Strategy(asked.Style); {
	case strategy == entity.Squash:
		tip = merger.Squash(base, p.takenIn, message)
	case strategy != entity.Rebase:
		tip = merger.Merge(base, p.takenIn, message)
	// A rebase keeps commits that are on top of the base already.
	case !m.git.Contains(string(p.takenIn), base) || m.git.Git("rev-list", "--merges", string(base+".."+p.takenIn)) != "":
		tip = merger.Rebase(base, p.takenIn)
	}
	if tip == "" {
		return notAllowed("Please try again later")
	} else if !m.git.Swap(p.base, base, tip) {
		return refuse(http.StatusConflict, "merge push out of date")
	}
	return m.setMerged(r, p, tip)
}

// markMerged takes any commit of the base, whatever the pull request's head and reviews are.
func (m *model) markMerged(r *request, p *pull, commit entity.SHA) reply {
	switch {
	case !isSet(m.settings.AllowManualMerge):
		return notAllowed("manually-merged is not allowed an allowed merge style for this repository")
	case gitrepo.CheckSHA(commit) != nil || !m.git.Contains(p.base, commit):
		return reply{http.StatusConflict, struct{}{}}
	case p.isBlocked():
		return refuse(http.StatusInternalServerError, "")
	}
	return m.setMerged(r, p, commit)
}

func (m *model) setMerged(r *request, p *pull, as entity.SHA) reply {
	p.closed, p.mergedAs = true, as
	m.addEvent(p, r.login, event{Type: "merge_pull"})
	return ok(nil)
}
