package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// DeleteMergedBranches implements [forgetest.Merging].
func (d Driver) DeleteMergedBranches() {
	d.Repo.CI.edit(func() { d.Repo.settings.DeleteBranches = true })
}

// Find implements [forgetest.Merging].
func (d Driver) Find(number int64) forgetest.Pull {
	d.Repo.server.mu.Lock()
	defer d.Repo.server.mu.Unlock()
	return PullDriver{d.Repo.pulls[number-1]}
}

func (s *Server) routeMerges() {
	s.handle("POST /repos/{owner}/{repo}/pulls", createPull)
	s.handlePull("PUT", "/pulls/{number}/merge", mergePull)
}

// invalidBecause is a validation error, which has its cause in a list of its own.
func invalidBecause(format string, args ...any) reply {
	cause := gh.Error{Resource: "PullRequest", Code: "custom", Message: fmt.Sprintf(format, args...)}
	return reply{http.StatusUnprocessableEntity, map[string]any{"message": "Validation Failed", "errors": []gh.Error{cause}}}
}

func createPull(r *request) reply {
	var asked struct{ Title, Body, Head, Base string }
	if !r.decode(&asked) || asked.Title == "" {
		return invalid()
	}
	repo := r.repo
	head, base := repo.QuickHead(asked.Head), repo.QuickHead(asked.Base)
	same := func(p *Pull) bool {
		return !p.state.Closed && p.state.Branch == asked.Head && p.state.Base == asked.Base
	}
	switch {
	case head == "" || base == "":
		return invalid()
	case slices.ContainsFunc(repo.pulls, same):
		return invalidBecause("A pull request already exists for %s:%s.", repo.Owner, asked.Head)
	case repo.Contains(asked.Base, head):
		return invalidBecause("No commits between %s and %s", asked.Base, asked.Head)
	}
	p := &Pull{Number: len(repo.pulls) + 1, repo: repo, updated: now(), state: PullState{Title: asked.Title, Body: asked.Body, Branch: asked.Head, Base: asked.Base, Head: head}}
	p.branchAt, p.baseAt, repo.pulls = head, base, append(repo.pulls, p)
	p.writeRef()
	return reply{http.StatusCreated, p.toAPI()}
}

func (p *Pull) retarget(user, base string) reply {
	switch p.noticeDeletions(); {
	case p.state.Closed:
		return invalidBecause("Cannot change the base branch of a closed pull request.")
	case p.repo.QuickHead(base) == "":
		return invalidBecause("Proposed base branch '%s' was not found", base)
	case base == p.state.Base:
	case p.repo.Contains(base, p.state.Head):
		return invalidBecause("There are no new commits between base branch '%s' and head branch '%s'", base, p.state.Branch)
	default:
		p.state.Base, p.baseAt = base, p.repo.QuickHead(base)
		p.addEvent(user, "base_ref_changed", nil)
	}
	return ok(p.toAPI())
}

// A mergeCall is the body of a call to merge.
type mergeCall struct {
	SHA     entity.SHA
	Method  string  `json:"merge_method"`
	Title   string  `json:"commit_title"`
	Message *string `json:"commit_message"`
}

// mergePull merges into the base as it is now, for a caller who may bypass no rule.
func mergePull(r *request, p *Pull) reply {
	var call mergeCall
	if !r.decode(&call) || !slices.Contains([]string{"", "merge", "squash", "rebase"}, call.Method) {
		return invalid()
	}
	notAllowed := func(message string) reply { return refuse(http.StatusMethodNotAllowed, message) }
	repo, s := p.repo, &p.state
	switch p.noticePush(); {
	case s.Closed:
		return notAllowed("Pull Request is not mergeable")
	case s.Draft:
		return notAllowed("Pull Request is still a draft")
	case p.unseenFor > 0 || call.SHA != "" && call.SHA != s.Head:
		return refuse(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case p.baseModified:
		p.baseModified = false
		return notAllowed("Base branch was modified. Review and try the merge again.")
	case p.reviewState() != "APPROVED":
		return notAllowed("At least 1 approving review is required by reviewers with write access.")
	case !p.meetsRules():
		return notAllowed("Repository rule violations found\n\nA required status check is expected.\n\n")
	}
	base := repo.QuickHead(s.Base)
	tip := p.apply(base, call)
	if tip == "" {
		return notAllowed("Pull Request is not mergeable")
	}
	if !repo.Swap(s.Base, base, tip) {
		return notAllowed("Base branch was modified. Review and try the merge again.")
	}
	p.markMerged(tip)
	// GitHub retargets the pull requests above a branch only when it deletes that itself.
	deletes := repo.settings.DeleteBranches && !s.Fork
	for _, other := range repo.pulls {
		other.baseModified = other.state.Base == s.Base
		if deletes && other.state.Base == s.Branch && !other.state.Closed {
			other.state.Base, other.updated = s.Base, now()
		}
	}
	if deletes {
		repo.Delete(s.Branch)
	}
	return ok(gh.PullRequestMergeResult{SHA: new(string(tip)), Merged: new(true), Message: new("Pull Request successfully merged")})
}

// apply makes the commits of a merge, and returns the last, or "" for a conflict.
func (p *Pull) apply(base entity.SHA, call mergeCall) entity.SHA {
	git := gittest.Merger{Remote: p.repo.Remote, Committer: "GitHub <noreply@github.test>"}
	message := cmp.Or(call.Title, fmt.Sprintf("%s (#%d)", p.state.Title, p.Number)) + "\n\n" + *cmp.Or(call.Message, &p.state.Title)
	switch call.Method {
	case "rebase":
		return git.Rebase(base, p.state.Head)
	case "squash":
		return git.Squash(base, p.state.Head, message)
	default:
		return git.Merge(base, p.state.Head, message)
	}
}
