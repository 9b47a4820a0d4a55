package giteatest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func (m *model) routeRules() {
	m.handle("GET", "/branches/{name...}", m.showBranch)
	// The options to make or edit a rule have the same JSON as the rule.
	m.handle("POST", "/branch_protections", m.adminOnly(withBody(func(_ *request, rule sdk.BranchProtection) reply {
		m.protection = &rule
		return created(rule)
	})))
	m.handle("PATCH", "/branch_protections/{name}", m.adminOnly(m.editProtection))
	m.handle("GET", "/branch_protections/{name}", m.adminOnly(func(r *request) reply {
		if rule := m.ruleOf(r.PathValue("name")); rule != nil {
			return ok(rule)
		}
		return notFound
	}))

	m.handlePull("GET", "/pulls/{number}/reviews", func(r *request, p *pull) reply { return ok(page(r, p.reviews)) })
	m.handlePull("POST", "/pulls/{number}/reviews", withPullBody(m.review))
	m.handlePull("POST", "/pulls/{number}/reviews/{id}/dismissals", m.dismiss)

	m.handle("POST", "/statuses/{commit}", withBody(m.addStatus))
	m.handle("GET", "/commits/{commit}/statuses", func(r *request) reply {
		statuses := slices.Clone(m.statuses[entity.SHA(r.PathValue("commit"))])
		if r.FormValue("sort") != "highestindex" {
			slices.Reverse(statuses)
		}
		return ok(page(r, statuses))
	})
}

func (m *model) editProtection(r *request) reply {
	if m.protection == nil {
		return notFound
	}
	if err := r.decode(m.protection); err != nil {
		return refuse(http.StatusUnprocessableEntity, err.Error())
	}
	return ok(m.protection)
}

func (m *model) ruleOf(branch string) *sdk.BranchProtection {
	if m.protection == nil || m.protection.RuleName != branch {
		return nil
	}
	return m.protection
}

func (m *model) mayMerge(login, branch string) bool {
	if rule := m.ruleOf(branch); rule != nil && rule.EnableMergeWhitelist {
		return slices.Contains(rule.MergeWhitelistUsernames, login)
	}
	return m.mayWrite(login)
}

func (m *model) showBranch(r *request) reply {
	branch := sdk.Branch{Name: r.PathValue("name"), UserCanPush: m.mayWrite(r.login)}
	if branch.UserCanMerge = m.mayMerge(r.login, branch.Name); m.git.QuickHead(branch.Name) == "" {
		return notFound
	}
	if rule := m.ruleOf(branch.Name); rule != nil {
		branch.Protected, branch.RequiredApprovals = true, rule.RequiredApprovals
		branch.EnableStatusCheck, branch.StatusCheckContexts = rule.EnableStatusCheck, rule.StatusCheckContexts
		branch.UserCanPush = rule.EnablePush && (branch.UserCanPush && !rule.EnablePushWhitelist || slices.Contains(rule.PushWhitelistUsernames, r.login))
		if m.administers(r.login) {
			branch.EffectiveBranchProtectionName = rule.RuleName
		}
	}
	return ok(branch)
}

// review adds a review, which answers a request for it. A verdict dismisses its author's last.
func (m *model) review(r *request, p *pull, asked sdk.CreatePullReviewOptions) reply {
	isVerdict := asked.State == sdk.ReviewStateApproved || asked.State == sdk.ReviewStateRequestChanges
	if isVerdict && r.login == p.author {
		return refuse(http.StatusUnprocessableEntity, "approve your own pull is not allowed")
	}
	p.reviews = slices.DeleteFunc(p.reviews, func(old *sdk.PullReview) bool {
		return old.Reviewer.UserName == r.login && old.State == sdk.ReviewStateRequestReview
	})
	for _, old := range p.reviews {
		if isVerdict && old.Reviewer.UserName == r.login {
			old.Dismissed, old.Official = true, false
		}
	}
	for range asked.Comments {
		m.addEvent(p, r.login, event{Type: "code"})
	}
	review := &sdk.PullReview{
		ID: m.nextID(), Reviewer: user(r.login), State: asked.State, Official: isVerdict && m.mayWrite(r.login), CommitID: cmp.Or(asked.CommitID, string(p.takenIn)),
	}
	p.reviews = append(p.reviews, review)
	m.addEvent(p, r.login, event{Type: "review", Body: asked.Body})
	return ok(review)
}

func (m *model) dismiss(r *request, p *pull) reply {
	for _, review := range p.reviews {
		if review.ID == r.number("id") {
			review.Dismissed = true
			m.addEvent(p, r.login, event{Type: "dismiss_review"})
			return ok(review)
		}
	}
	return notFound
}

// askCodeOwner asks the owner of every file for a review, unless the pull request is a fork's.
func (m *model) askCodeOwner(p *pull) {
	if m.protection == nil || p.fork || !slices.Contains(m.git.Paths(gittest.Trunk), codeOwnersFile) {
		return
	}
	if _, owner, found := strings.Cut(strings.TrimSpace(m.git.Read(gittest.Trunk, codeOwnersFile)), ".* @"); found {
		p.reviews = append(p.reviews, &sdk.PullReview{ID: m.nextID(), Reviewer: user(owner), State: sdk.ReviewStateRequestReview, Official: true})
		m.addEvent(p, p.author, event{Type: "review_request"})
	}
}

// addStatus stores any state. It fails for a fork's commit that has yet to be taken in.
func (m *model) addStatus(r *request, asked sdk.CreateStatusOption) reply {
	commit := entity.SHA(r.PathValue("commit"))
	if slices.ContainsFunc(m.pulls, func(p *pull) bool { return p.fork && m.head(p) == commit && p.takenIn != commit }) {
		return refuse(http.StatusInternalServerError, "")
	}
	status := &sdk.Status{ID: m.nextID(), Context: asked.Context, State: asked.State, Description: asked.Description, TargetURL: asked.TargetURL, Creator: user(r.login)}
	m.statuses[commit] = append(m.statuses[commit], status)
	return created(status)
}

// unmetRule returns the server's words for the first rule that keeps a pull request from merging.
func (m *model) unmetRule(p *pull) string {
	rule := m.ruleOf(p.base)
	if rule == nil {
		return ""
	}
	last := map[string]sdk.StatusState{}
	for _, status := range m.statuses[m.head(p)] {
		last[status.Context] = status.State
	}
	isUnmet := func(pattern string) bool {
		var found bool
		for name, state := range last {
			if doublestar.MatchUnvalidated(strings.ReplaceAll(pattern, "/", "|"), strings.ReplaceAll(name, "/", "|")) {
				if found = true; state != sdk.StatusSuccess {
					return true
				}
			}
		}
		return !found
	}
	reviews := map[sdk.ReviewStateType]int64{}
	for _, review := range p.reviews {
		if review.Official && !review.Dismissed {
			reviews[review.State]++
		}
	}
	switch {
	case rule.EnableStatusCheck && slices.ContainsFunc(rule.StatusCheckContexts, isUnmet):
		return "Not all required status checks successful"
	case reviews[sdk.ReviewStateApproved] < rule.RequiredApprovals:
		return "Does not have enough approvals"
	case rule.BlockOnRejectedReviews && reviews[sdk.ReviewStateRequestChanges] > 0:
		return "There are requested changes"
	case rule.BlockOnOfficialReviewRequests && reviews[sdk.ReviewStateRequestReview] > 0:
		return "There are official review requests"
	}
	return ""
}
