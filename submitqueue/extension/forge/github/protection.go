package github

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/landingprobe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// A survey collects what a repository's settings allow on trunk.
type survey struct {
	*prober
	trunk probe.Trunk
	landingprobe.Rights
	// restrictions has a finding for each rule that keeps some people from moving trunk.
	// It is ok if the rule is known to let only the queue through, and otherwise a failure.
	restrictions []probe.Finding
}

// rights is a [landingprobe.Reader].
func (g *prober) rights(ctx context.Context, trunk probe.Trunk, rules forge.Rules) (landingprobe.Rights, error) {
	s := &survey{prober: g, trunk: trunk}
	if err := errors.Join(s.readRulesets(ctx), s.readProtection(ctx), s.readChecks(ctx, rules)); err != nil {
		return s.Rights, err
	}
	allowed := map[entity.Strategy]*bool{entity.Merge: g.repo.AllowMergeCommit, entity.Squash: g.repo.AllowSquashMerge, entity.Rebase: g.repo.AllowRebaseMerge}
	if setting := allowed[g.strategy]; setting != nil && !*setting {
		s.Merge = append(s.Merge, probe.Fail(fmt.Sprintf("the repository does not allow %s merging", g.strategy), "allow it in the repository's settings, or set another strategy"))
	}
	if rules.Signatures && g.strategy == entity.Rebase {
		s.Merge = append(s.Merge, probe.Fail(trunk.Branch+" requires signed commits, and GitHub does not sign a rebase", "set strategy: merge"))
	}
	s.judgeRestrictions()
	return s.Rights, nil
}

// judgeRestrictions is content with one rule that lets only the queue through, since whoever
// moves trunk must pass them all.
func (s *survey) judgeRestrictions() {
	if len(s.restrictions) == 0 {
		s.Others = append(s.Others, probe.Fail("no rule keeps others from moving "+s.trunk.Branch+", so a merge could land on a base that was not built", s.howToRestrict()))
	} else if !slices.ContainsFunc(s.restrictions, func(f probe.Finding) bool { return f.Status == probe.StatusOK }) {
		s.Others = append(s.Others, s.restrictions...)
	}
}

func (s *survey) howToRestrict() string {
	return `add a ruleset that has only "Restrict updates", with only ` + s.login + " on its bypass list"
}

// inBoth records what stands in either way of landing.
func (s *survey) inBoth(f probe.Finding) { s.Push, s.Merge = append(s.Push, f), append(s.Merge, f) }

// readChecks finds out whether the credential can see the required checks pass.
func (s *survey) readChecks(ctx context.Context, rules forge.Rules) error {
	if !slices.ContainsFunc(rules.Checks, func(c forge.RequiredCheck) bool { return !strings.EqualFold(c.Name, forge.StatusName) }) {
		return nil
	}
	_, _, err := s.Checks.ListCheckRunsForRef(ctx, s.Owner, s.Repo, string(s.trunk.Head), nil)
	if github.IsHidden(err) {
		s.inBoth(probe.Fail(s.trunk.Branch+" requires checks, which "+s.login+" cannot read", s.Account.HowToReadChecks()))
		return nil
	}
	return err
}

// readProtection reads the classic protection rule.
func (s *survey) readProtection(ctx context.Context) error {
	branch := s.trunk.Branch
	p, _, err := s.Repositories.GetBranchProtection(ctx, s.Owner, s.Repo, branch)
	switch {
	case errors.Is(err, gh.ErrBranchNotProtected):
		return nil
	case github.IsHidden(err):
		return nil // It has none, or else the rules could not have been read.
	case err != nil:
		return err
	}
	if p.Restrictions != nil {
		s.restrictions = append(s.restrictions, probe.Fail("the protection of "+branch+" lets administrators move it", s.howToRestrict()))
	}
	if !s.isAdmin() || p.GetEnforceAdmins().GetEnabled() {
		s.judgeProtection(p)
	}
	return nil
}

// judgeProtection lists the settings that would refuse the queue. Its push is of commits that
// no pull request holds, and that may have no checks.
func (s *survey) judgeProtection(p *gh.Protection) {
	note := func(way *[]probe.Finding, applies bool, obstacle string) {
		if applies {
			*way = append(*way, probe.Fail("the protection of "+s.trunk.Branch+" "+obstacle, "move those rules to a ruleset; "+s.howToBypass()))
		}
	}
	// admits warns where only a team is named, since its members cannot be seen.
	admits := func(users []*gh.User, teams []*gh.Team, apps []*gh.App) bool {
		named := slices.ContainsFunc(users, func(u *gh.User) bool { return u.GetLogin() == s.login }) ||
			slices.ContainsFunc(apps, func(a *gh.App) bool { return a.GetSlug()+"[bot]" == s.login })
		if named || len(teams) == 0 || s.Account.IsApp() {
			return named
		}
		s.Push = append(s.Push, probe.Warn("the protection of "+s.trunk.Branch+" lets a team through, whose members cannot be read", "see that "+s.login+" is one of them"))
		return true
	}
	bypass, checks := p.GetRequiredPullRequestReviews().GetBypassPullRequestAllowances(), p.GetRequiredStatusChecks()
	note(&s.Push, p.RequiredPullRequestReviews != nil && (bypass == nil || !admits(bypass.Users, bypass.Teams, bypass.Apps)), "requires a pull request")
	note(&s.Push, len(checks.GetContexts())+len(checks.GetChecks()) > 0, "requires status checks")
	note(&s.Merge, checks != nil && checks.Strict, "requires branches to be up to date")
	keptOut := p.Restrictions != nil && !admits(p.Restrictions.Users, p.Restrictions.Teams, p.Restrictions.Apps)
	note(&s.Push, keptOut, "restricts who may push")
	note(&s.Merge, keptOut, "restricts who may push")
}

// howToBypass advises the mode "exempt", since reports differ on whether "always" serves an App.
func (s *survey) howToBypass() string {
	return "put " + s.login + ` on the ruleset's bypass list, in the mode "Exempt" (or "Always allow", on a server that lacks it)`
}
