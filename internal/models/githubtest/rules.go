package githubtest

import (
	"cmp"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// rulesetsFor spreads the rules over several rulesets, as an organization and its repository do.
func rulesetsFor(s *Settings, p forgetest.Protection) {
	s.Rulesets = nil
	add := func(applies bool, rule string, parameters any) {
		if applies {
			s.Rulesets = append(s.Rulesets, Ruleset{Name: rule, Rule: rule, Parameters: parameters, Bypass: "exempt"})
		}
	}
	checks := &gh.RequiredStatusChecksRuleParameters{StrictRequiredStatusChecksPolicy: true}
	for _, name := range p.Checks {
		checks.RequiredStatusChecks = append(checks.RequiredStatusChecks, &gh.RuleStatusCheck{Context: name})
	}
	add(true, "non_fast_forward", nil)
	add(true, "pull_request", &gh.PullRequestRuleParameters{
		RequiredApprovingReviewCount: p.Approvals, RequireCodeOwnerReview: p.CodeOwners, DismissStaleReviewsOnPush: p.DismissStale,
		RequireLastPushApproval: p.LastPush, RequiredReviewThreadResolution: p.Threads,
	})
	add(true, "pull_request", &gh.PullRequestRuleParameters{})
	add(len(p.Checks) > 0, "required_status_checks", checks)
	add(p.Signatures, "required_signatures", nil)
	add(p.LinearHistory, "required_linear_history", nil)
}

func protectionFor(s *Settings, p forgetest.Protection) {
	var checks []*gh.RequiredStatusCheck
	for _, name := range p.Checks {
		checks = append(checks, &gh.RequiredStatusCheck{Context: name})
	}
	s.Protection = &gh.Protection{
		RequiredPullRequestReviews: &gh.PullRequestReviewsEnforcement{
			RequiredApprovingReviewCount: p.Approvals, RequireCodeOwnerReviews: p.CodeOwners,
			DismissStaleReviews: p.DismissStale, RequireLastPushApproval: p.LastPush,
		},
		RequiredStatusChecks:           &gh.RequiredStatusChecks{Checks: &checks},
		RequiredConversationResolution: &gh.RequiredConversationResolution{Enabled: p.Threads},
		RequiredSignatures:             &gh.SignaturesProtectedBranch{Enabled: &p.Signatures},
		RequireLinearHistory:           &gh.RequireLinearHistory{Enabled: p.LinearHistory},
		LockBranch:                     &gh.LockBranch{Enabled: &p.Locked},
	}
}

// branchToAPI has what anyone may read of a branch's classic protection.
func (r *Repo) branchToAPI(branch string) map[string]any {
	p, level := r.settings.Protection, "off"
	if branch != gittest.Trunk {
		p = nil
	}
	checks := append([]*gh.RequiredStatusCheck{}, p.GetRequiredStatusChecks().GetChecks()...)
	contexts := append([]string{}, p.GetRequiredStatusChecks().GetContexts()...)
	for _, c := range checks {
		contexts = append(contexts, c.Context)
	}
	if len(contexts) > 0 {
		level = "non_admins"
	}
	return map[string]any{"name": branch, "protected": p != nil || branch == gittest.Trunk && len(r.settings.Rulesets) > 0, "protection": map[string]any{
		"enabled": p != nil, "required_status_checks": map[string]any{"enforcement_level": level, "contexts": contexts, "checks": checks},
	}}
}

// demands is what all the rules of a branch together ask of a pull request.
type demands struct {
	approvals                                   int
	codeOwners, dismissStale, lastPush, threads bool
	checks                                      []*gh.RuleStatusCheck
	// blocked is set by a rule that does not depend on the pull request.
	blocked bool
}

func (r *Repo) demandsOn(branch string) (d demands) {
	if branch != gittest.Trunk {
		return d
	}
	if p := r.settings.Protection; p != nil {
		reviews := cmp.Or(p.RequiredPullRequestReviews, &gh.PullRequestReviewsEnforcement{})
		d = demands{
			approvals: reviews.RequiredApprovingReviewCount, codeOwners: reviews.RequireCodeOwnerReviews, dismissStale: reviews.DismissStaleReviews,
			lastPush: reviews.RequireLastPushApproval, threads: p.GetRequiredConversationResolution().GetEnabled(), blocked: p.GetLockBranch().GetEnabled(),
		}
		for _, c := range p.GetRequiredStatusChecks().GetChecks() {
			d.checks = append(d.checks, &gh.RuleStatusCheck{Context: c.Context, IntegrationID: c.AppID})
		}
	}
	for _, ruleset := range r.settings.Rulesets {
		switch p := ruleset.Parameters.(type) {
		case *gh.PullRequestRuleParameters:
			d.approvals, d.codeOwners = max(d.approvals, p.RequiredApprovingReviewCount), d.codeOwners || p.RequireCodeOwnerReview
			d.dismissStale, d.lastPush = d.dismissStale || p.DismissStaleReviewsOnPush, d.lastPush || p.RequireLastPushApproval
			d.threads = d.threads || p.RequiredReviewThreadResolution
		case *gh.RequiredStatusChecksRuleParameters:
			d.checks = append(d.checks, p.RequiredStatusChecks...)
		}
		d.blocked = d.blocked || ruleset.Rule == "required_deployments" && !r.deployed
	}
	return d
}

// Deploy meets the rule required_deployments, for every pull request.
func (r *Repo) Deploy() { r.CI.edit(func() { r.deployed = true }) }

// OpenThread starts a review thread.
func (p *Pull) OpenThread() {
	p.act("pull_request_review_comment", "created", func() map[string]any {
		p.threads = append(p.threads, false)
		return nil
	})
}

// ResolveThreads resolves every review thread. That does not count as an update of the pull request.
func (p *Pull) ResolveThreads() {
	p.repo.CI.edit(func() { p.threads = slices.Repeat([]bool{true}, len(p.threads)) })
}

// dismissStale is called after a push that changes the pull request's diff.
func (p *Pull) dismissStale() {
	for _, review := range p.reviews {
		if p.repo.demandsOn(p.state.Base).dismissStale && review.GetState() == "APPROVED" {
			review.State = new("DISMISSED")
		}
	}
}

// opinions returns each reviewer's last review that was more than a comment.
func (p *Pull) opinions() (latest []*gh.PullRequestReview) {
	for _, review := range p.reviews {
		if review.GetState() != "COMMENTED" {
			latest = slices.DeleteFunc(latest, func(r *gh.PullRequestReview) bool { return r.GetUser().GetLogin() == review.GetUser().GetLogin() })
			latest = append(latest, review)
		}
	}
	return latest
}

// reviewState is APPROVED if the reviews meet the rules.
func (p *Pull) reviewState() string {
	var (
		d             = p.repo.demandsOn(p.state.Base)
		approvals     int
		owner, atHead bool
	)
	for _, review := range p.opinions() {
		switch by := review.GetUser().GetLogin(); {
		case !p.repo.mayWrite(by):
		case review.GetState() == "CHANGES_REQUESTED":
			return "CHANGES_REQUESTED"
		case review.GetState() == "APPROVED":
			approvals, owner, atHead = approvals+1, owner || by == CodeOwner, atHead || review.GetCommitID() == string(p.state.Head)
		}
	}
	if approvals < d.approvals || d.codeOwners && !owner || d.lastPush && !atHead {
		return "REVIEW_REQUIRED"
	}
	return "APPROVED"
}

// reviewDecision is null unless some number of approvals is required, as users have reported.
func (p *Pull) reviewDecision() any {
	if p.repo.demandsOn(p.state.Base).approvals == 0 {
		return nil
	}
	return p.reviewState()
}

// meetsRules reports whether GitHub would let the pull request be merged, by one who may bypass nothing.
func (p *Pull) meetsRules() bool {
	d := p.repo.demandsOn(p.state.Base)
	for _, required := range d.checks {
		results := p.repo.CI.resultsOf(p.state.Head, required.Context, required.GetIntegrationID())
		if len(results) == 0 || slices.ContainsFunc(results, func(r string) bool { return r != "success" && r != "neutral" && r != "skipped" }) {
			return false
		}
	}
	return !d.blocked && p.reviewState() == "APPROVED" && (!d.threads || !slices.Contains(p.threads, false))
}

// mergeStateStatus is not known when it is first asked for, since asking starts the work.
func (p *Pull) mergeStateStatus() string {
	if p.mergeStateOf != p.state.Head {
		p.mergeStateOf = p.state.Head
		return "UNKNOWN"
	}
	if !p.meetsRules() {
		return "BLOCKED"
	}
	return "CLEAN"
}

// resultsOf returns the latest result under a name from each suite, and that of the status.
// With an app, only its check runs count.
func (c *CI) resultsOf(commit entity.SHA, name string, app int64) (results []string) {
	seen := map[int64]bool{}
	for _, run := range c.checkRuns[commit] {
		if suite := run.GetCheckSuite().GetID(); run.GetName() == name && !seen[suite] && (app <= 0 || app == run.GetApp().GetID()) {
			seen[suite], results = true, append(results, run.GetConclusion())
		}
	}
	for _, status := range c.statuses[commit] {
		if strings.EqualFold(status.GetContext(), name) && app <= 0 {
			results = append(results, status.GetState())
		}
	}
	return results
}
