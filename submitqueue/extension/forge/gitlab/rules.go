package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// pipelineCheck is the one check that GitLab can require: the merge request's pipeline as a whole.
const pipelineCheck = "pipeline"

// Rules implements [forge.Forge]. A merge request can have further rules of its own, for which
// its [forge.Standing] answers.
func (f *Forge) Rules(ctx context.Context, branch string) (forge.Rules, error) {
	// This comes first, because it fails if the token cannot see the project. A 404 after it
	// means that the server or the tier lacks a feature.
	project, err := f.project(ctx)
	if err != nil {
		return forge.Rules{}, err
	}
	rules := forge.Rules{ResolvedThreads: project.OnlyAllowMergeIfAllDiscussionsAreResolved, Forbidden: forbiddenBy(project)}
	if project.OnlyAllowMergeIfPipelineSucceeds {
		rules.Checks = []forge.RequiredCheck{{Name: pipelineCheck}}
	}
	if project.OnlyAllowMergeIfAllStatusChecksPassed {
		rules.Others = []string{mergeChecks["STATUS_CHECKS_MUST_PASS"]}
	}
	for _, add := range []func(context.Context, string, *forge.Rules) error{f.addProtection, f.addApprovalRules, f.addPushRules} {
		if err := add(ctx, branch, &rules); err != nil {
			return forge.Rules{}, errs.Outage(err)
		}
	}
	return rules, nil
}

// forbiddenBy goes by what a project demands of its history. That merge commits are its method
// does not forbid a history without them.
func forbiddenBy(project *gl.Project) (forbidden []entity.Strategy) {
	switch project.SquashOption {
	case gl.SquashOptionAlways:
		return []entity.Strategy{entity.Merge, entity.Rebase}
	case gl.SquashOptionNever:
		forbidden = append(forbidden, entity.Squash)
	}
	if project.MergeMethod != gl.NoFastForwardMerge {
		forbidden = append(forbidden, entity.Merge)
	}
	return forbidden
}

// addProtection asks the branch whether it is protected, since a group's rule can do that too.
func (f *Forge) addProtection(ctx context.Context, name string, rules *forge.Rules) error {
	branch, err := f.branch(ctx, name)
	if err != nil || !branch.Protected {
		return err
	}
	rules.Protected = true
	protections, err := f.protectionsOf(ctx, name)
	if slices.ContainsFunc(protections, func(p *gl.ProtectedBranch) bool { return p.CodeOwnerApprovalRequired }) {
		rules.ReviewRules = append(rules.ReviewRules, "a code owner's approval")
	}
	return err
}

// protectionsOf returns every rule whose name or wildcard covers a branch.
func (f *Forge) protectionsOf(ctx context.Context, branch string) (found []*gl.ProtectedBranch, _ error) {
	for p, err := range gitlab.All(ctx, func(o ...gl.RequestOptionFunc) ([]*gl.ProtectedBranch, *gl.Response, error) {
		return f.api.ProtectedBranches.ListProtectedBranches(f.api.Project, &gl.ListProtectedBranchesOptions{ListOptions: gitlab.FullPage}, o...)
	}) {
		if err != nil {
			return nil, err
		}
		if covers(p, branch) {
			found = append(found, p)
		}
	}
	return found, nil
}

func covers(p *gl.ProtectedBranch, branch string) bool {
	matched, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(p.Name), `\*`, ".*")+"$", branch) // A quoted name compiles.
	return matched
}

// addApprovalRules adds the rules of the paid tiers. GitLab holds every merge request to a rule
// for all branches, even a stacked one, so its verdict is enough for those.
func (f *Forge) addApprovalRules(ctx context.Context, branch string, rules *forge.Rules) error {
	for rule, err := range gitlab.All(ctx, func(o ...gl.RequestOptionFunc) ([]*gl.ProjectApprovalRule, *gl.Response, error) {
		return f.api.Projects.GetProjectApprovalRules(f.api.Project, &gl.GetProjectApprovalRulesListsOptions{ListOptions: gitlab.FullPage}, o...)
	}) {
		if gitlab.Status(err) == http.StatusNotFound {
			return nil
		} else if err != nil {
			return err
		}
		forAll := !rule.AppliesToAllProtectedBranches && len(rule.ProtectedBranches) == 0
		forThis := rule.AppliesToAllProtectedBranches && rules.Protected ||
			slices.ContainsFunc(rule.ProtectedBranches, func(p *gl.ProtectedBranch) bool { return covers(p, branch) })
		switch {
		case rule.ApprovalsRequired == 0 || !forAll && !forThis:
		case rule.RuleType == "any_approver":
			rules.Approvals = max(rules.Approvals, int(rule.ApprovalsRequired))
		case forThis:
			rules.ReviewRules = append(rules.ReviewRules, fmt.Sprintf("the approvals of the rule %.64q", rule.Name))
		default:
			rules.Protected = true
		}
	}
	settings, _, err := f.api.Projects.GetApprovalConfiguration(f.api.Project, gl.WithContext(ctx))
	rules.DismissesStale = err == nil && settings.ResetApprovalsOnPush
	return err
}

// addPushRules may fail to see them. They bind the queue's own push in any case, so to know them
// only makes for an earlier and clearer refusal.
func (f *Forge) addPushRules(ctx context.Context, _ string, rules *forge.Rules) error {
	pushRules, _, err := f.api.Projects.GetProjectPushRules(f.api.Project, gl.WithContext(upstream.Optional(ctx)))
	if gitlab.IsHidden(err) {
		return nil
	}
	rules.Signatures = pushRules != nil && pushRules.RejectUnsignedCommits
	return err
}
