package doctor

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
)

// protection looks for what would refuse the queue's push to trunk. That push is
// of unsigned commits that no pull request holds, and that may have no checks.
func (g *forge) protection(ctx context.Context) Finding {
	if f, found := g.rulesets(ctx); found {
		return f
	}
	protection, _, err := g.Repositories.GetBranchProtection(ctx, g.Owner, g.Repo, g.branch)
	switch {
	case errors.Is(err, gh.ErrBranchNotProtected):
	case isHidden(err):
		var branch struct{ Protection struct{ Enabled bool } }
		if err := g.call(ctx, http.MethodGet, "branches/"+url.PathEscape(g.branch), nil, &branch); err != nil {
			return fail(err.Error(), tryAgain)
		}
		if branch.Protection.Enabled {
			return warn(g.branch+" has a protection rule that cannot be read without the permission Administration: read",
				"see that the rule lets "+g.login+" push directly")
		}
	case err != nil:
		return fail(err.Error(), tryAgain)
	default:
		if obstacles := g.obstacles(protection); len(obstacles) > 0 {
			return fail(fmt.Sprintf("the protection of %s %s", g.branch, strings.Join(obstacles, ", ")),
				"move those rules to a ruleset, and put "+g.login+" on its bypass list")
		}
	}
	return ok("no rule keeps %s from pushing to %s", g.login, g.branch)
}

// rulesets finds the first rule that binds the queue.
func (g *forge) rulesets(ctx context.Context) (_ Finding, found bool) {
	binding := []string{
		"update", "pull_request", "required_status_checks", "required_signatures", "required_deployments", "merge_queue", "workflows", "code_scanning",
	}
	if g.queue.Strategy == entity.Merge {
		binding = append(binding, "required_linear_history")
	}
	var rules []struct {
		Type    string
		Ruleset int64 `json:"ruleset_id"`
	}
	// An older server, or a plan without rulesets, has none to show.
	if err := g.call(ctx, http.MethodGet, "rules/branches/"+url.PathEscape(g.branch)+"?per_page=100", nil, &rules); err != nil && !isHidden(err) {
		return fail(err.Error(), tryAgain), true
	}
	for _, rule := range rules {
		if !slices.Contains(binding, rule.Type) {
			continue
		}
		var ruleset struct {
			Name   string
			Bypass string `json:"current_user_can_bypass"`
		}
		if err := g.call(ctx, http.MethodGet, fmt.Sprintf("rulesets/%d?includes_parents=true", rule.Ruleset), nil, &ruleset); err != nil {
			return fail(err.Error(), tryAgain), true
		}
		detail := fmt.Sprintf("ruleset %q has the rule %s on %s", ruleset.Name, rule.Type, g.branch)
		switch ruleset.Bypass {
		case "always", "exempt":
		case "":
			return warn(detail+", and GitHub does not say who may bypass it", "see that "+g.login+" is on its bypass list"), true
		default:
			return fail(detail, "put "+g.login+` on its bypass list, with "Always allow"`), true
		}
	}
	return Finding{}, false
}

// obstacles lists what a classic protection rule has against the queue.
func (g *forge) obstacles(p *gh.Protection) (obstacles []string) {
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
	note(g.queue.Strategy == entity.Merge && p.GetRequireLinearHistory().GetEnabled(), "forbids merge commits")
	return obstacles
}
