package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// protection looks for what would refuse the queue's push to trunk. That push is
// of unsigned commits that no pull request holds, and that may have no checks.
func (g *prober) protection(ctx context.Context, trunk probe.Trunk) probe.Finding {
	branch := trunk.Branch
	if f, found := g.rulesets(ctx, branch); found {
		return f
	}
	protection, _, err := g.Repositories.GetBranchProtection(ctx, g.Owner, g.Repo, branch)
	switch {
	case errors.Is(err, gh.ErrBranchNotProtected):
	case github.IsHidden(err):
		var summary struct{ Protection struct{ Enabled bool } }
		if err := g.Call(ctx, http.MethodGet, "branches/"+url.PathEscape(branch), nil, &summary); err != nil {
			return probe.Fail(err.Error(), github.TryAgain)
		}
		if summary.Protection.Enabled {
			return probe.Warn(branch+" has a protection rule that cannot be read without the permission Administration: read",
				"see that the rule lets "+g.login+" push directly")
		}
	case err != nil:
		return probe.Fail(err.Error(), github.TryAgain)
	default:
		if obstacles := g.obstacles(protection); len(obstacles) > 0 {
			return probe.Fail(fmt.Sprintf("the protection of %s %s", branch, strings.Join(obstacles, ", ")),
				"move those rules to a ruleset, and put "+g.login+" on its bypass list")
		}
	}
	return probe.OK("no rule keeps %s from pushing to %s", g.login, branch)
}

// rulesets reports the first rule of a ruleset that would refuse the queue's push.
func (g *prober) rulesets(ctx context.Context, branch string) (_ probe.Finding, found bool) {
	binding := []string{
		"update", "pull_request", "required_status_checks", "required_signatures", "required_deployments", "merge_queue", "workflows", "code_scanning",
	}
	if g.strategy == entity.Merge {
		binding = append(binding, "required_linear_history")
	}
	var rules []struct {
		Type    string
		Ruleset int64 `json:"ruleset_id"`
	}
	// An older server, or a plan without rulesets, has none to show.
	if err := g.Call(ctx, http.MethodGet, "rules/branches/"+url.PathEscape(branch)+"?per_page=100", nil, &rules); err != nil && !github.IsHidden(err) {
		return probe.Fail(err.Error(), github.TryAgain), true
	}
	for _, rule := range rules {
		if !slices.Contains(binding, rule.Type) {
			continue
		}
		var ruleset struct {
			Name   string
			Bypass string `json:"current_user_can_bypass"`
		}
		if err := g.Call(ctx, http.MethodGet, fmt.Sprintf("rulesets/%d?includes_parents=true", rule.Ruleset), nil, &ruleset); err != nil {
			return probe.Fail(err.Error(), github.TryAgain), true
		}
		detail := fmt.Sprintf("ruleset %q has the rule %s on %s", ruleset.Name, rule.Type, branch)
		switch ruleset.Bypass {
		case "always", "exempt":
		case "":
			return probe.Warn(detail+", and GitHub does not say who may bypass it", "see that "+g.login+" is on its bypass list"), true
		default:
			return probe.Fail(detail, "put "+g.login+` on its bypass list, with "Always allow"`), true
		}
	}
	return probe.Finding{}, false
}

// obstacles lists the settings of a classic protection rule that would refuse the queue's push.
func (g *prober) obstacles(p *gh.Protection) (obstacles []string) {
	if g.admin && !p.GetEnforceAdmins().GetEnabled() {
		return nil
	}
	// A team's members cannot be seen, so any team is given the benefit of the doubt.
	admits := func(users []*gh.User, teams []*gh.Team, apps []*gh.App) bool {
		return len(teams) > 0 && !g.Account.IsApp() ||
			slices.ContainsFunc(users, func(u *gh.User) bool { return u.GetLogin() == g.login }) ||
			slices.ContainsFunc(apps, func(a *gh.App) bool { return a.GetSlug()+"[bot]" == g.login })
	}
	note := func(applies bool, obstacle string) {
		if applies {
			obstacles = append(obstacles, obstacle)
		}
	}
	bypass := p.GetRequiredPullRequestReviews().GetBypassPullRequestAllowances()
	note(p.RequiredPullRequestReviews != nil && (bypass == nil || !admits(bypass.Users, bypass.Teams, bypass.Apps)), "requires a pull request")
	note(len(p.GetRequiredStatusChecks().GetContexts())+len(p.GetRequiredStatusChecks().GetChecks()) > 0, "requires status checks")
	note(p.Restrictions != nil && !admits(p.Restrictions.Users, p.Restrictions.Teams, p.Restrictions.Apps), "restricts who may push")
	note(p.GetRequiredSignatures().GetEnabled(), "requires signed commits")
	note(p.GetLockBranch().GetEnabled(), "locks the branch")
	note(g.strategy == entity.Merge && p.GetRequireLinearHistory().GetEnabled(), "forbids merge commits")
	return obstacles
}
