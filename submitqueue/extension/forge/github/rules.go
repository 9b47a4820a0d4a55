package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// What the rules that only GitHub can judge ask for.
const (
	codeOwners = "a code owner's approval"
	lastPush   = "an approval from someone other than the last to push"
)

var errHiddenRule = errors.New("GitHub hides the protection rule")

// Rules implements [forge.Forge]. A branch is bound by its classic protection and by every
// ruleset, all at once.
func (f *Forge) Rules(ctx context.Context, branch string) (forge.Rules, error) {
	var rules forge.Rules
	err := f.addProtection(ctx, branch, &rules)
	if err == nil || errors.Is(err, errHiddenRule) {
		f.api.NoteWithheld("the protection of branch "+branch, err)
	}
	if err != nil {
		return forge.Rules{}, errs.Outage(err)
	}
	if err := f.addRulesets(ctx, branch, &rules); err != nil {
		return forge.Rules{}, errs.Outage(err)
	}
	return rules, nil
}

// addIf adds an item to a list that lacks it.
func addIf[T comparable](applies bool, list *[]T, item T) {
	if applies && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

const protectionQuery = `query($owner: String!, $name: String!, $ref: String!) {
	repository(owner: $owner, name: $name) {
		ref(qualifiedName: $ref) {
			branchProtectionRule {
				requiresApprovingReviews requiredApprovingReviewCount requiresCodeOwnerReviews requireLastPushApproval dismissesStaleReviews
				requiresConversationResolution requiresLinearHistory requiresSignatures: requiresCommitSignatures
				requiresDeployments restrictsPushes lockBranch
			}
			refUpdateRule { pattern }
		}
	}
}`

// A protectionRule is a classic rule.
type protectionRule struct {
	RequiredApprovingReviewCount int
	DismissesStaleReviews        bool

	RequiresApprovingReviews, RequiresCodeOwnerReviews, RequireLastPushApproval, RequiresConversationResolution bool
	RequiresLinearHistory, RequiresSignatures, RequiresDeployments, RestrictsPushes, LockBranch                 bool
}

// addProtection adds the branch's classic protection. Anyone may read whether it has any, and
// its checks. A lock, required deployments and much else need the permission Administration.
func (f *Forge) addProtection(ctx context.Context, branch string, rules *forge.Rules) error {
	var summary struct {
		// Protected is also set by a ruleset.
		Protected  bool
		Protection struct {
			Enabled  bool
			Required struct {
				Level    string `json:"enforcement_level"`
				Contexts []string
				Checks   []struct {
					Context string
					App     int64 `json:"app_id"`
				}
			} `json:"required_status_checks"`
		}
	}
	if err := f.api.Call(ctx, http.MethodGet, "branches/"+url.PathEscape(branch), nil, &summary); err != nil || !summary.Protected && !summary.Protection.Enabled {
		return err
	}
	if required := summary.Protection.Required; required.Level != "off" {
		for _, c := range required.Checks {
			addIf(true, &rules.Checks, forge.RequiredCheck{Name: c.Context, App: max(c.App, 0)}) // Any app is -1, or null.
		}
		for _, name := range required.Contexts {
			addIf(len(required.Checks) == 0, &rules.Checks, forge.RequiredCheck{Name: name})
		}
	}
	var found struct {
		Ref struct {
			BranchProtectionRule *protectionRule
			RefUpdateRule        *struct{}
		}
	}
	if err := f.queryRepository(ctx, "the branches", protectionQuery, variables{"ref": "refs/heads/" + branch}, &found, "branchProtectionRule"); err != nil {
		return err
	}
	p := found.Ref.BranchProtectionRule
	if p == nil && (summary.Protection.Enabled || found.Ref.RefUpdateRule != nil) {
		return fmt.Errorf("%w of %q from the queue; %s", errHiddenRule, branch, f.api.Account.HowToReadProtection())
	} else if p == nil {
		return nil
	}
	rules.Protected, rules.Locked = p.RequiresApprovingReviews || p.RestrictsPushes, p.LockBranch
	rules.ResolvedThreads, rules.Signatures = p.RequiresConversationResolution, p.RequiresSignatures
	if p.RequiresApprovingReviews {
		rules.Approvals, rules.DismissesStale = p.RequiredApprovingReviewCount, p.DismissesStaleReviews
		addIf(p.RequiresCodeOwnerReviews, &rules.ReviewRules, codeOwners)
		addIf(p.RequireLastPushApproval, &rules.ReviewRules, lastPush)
	}
	addIf(p.RequiresLinearHistory, &rules.Forbidden, entity.Merge)
	addIf(p.RequiresDeployments, &rules.Others, "the required deployments")
	return nil
}

// A rule is one rule of an active ruleset.
type rule struct {
	Type       string
	Parameters json.RawMessage
	Ruleset    int64 `json:"ruleset_id"`
}

func (f *Forge) addRulesets(ctx context.Context, branch string, rules *forge.Rules) error {
	listed, err := f.listRules(ctx, branch)
	for _, r := range listed {
		if err := f.addRule(ctx, r, rules); err != nil {
			return fmt.Errorf("rule %s: %w", r.Type, err)
		}
	}
	return err
}

func (f *Forge) listRules(ctx context.Context, branch string) (all []rule, _ error) {
	// On a plan without rulesets the answer is 403, which is no trouble to report.
	ctx = upstream.Optional(ctx)
	for page := 1; ; page++ {
		var listed []rule
		path := fmt.Sprintf("rules/branches/%s?per_page=%d&page=%d", url.PathEscape(branch), fullPage, page)
		err := f.api.Call(ctx, http.MethodGet, path, nil, &listed)
		if page == 1 && hasNoRulesets(err) {
			return nil, nil
		}
		if all = append(all, listed...); err != nil || len(listed) < fullPage {
			return all, err
		}
	}
}

// hasNoRulesets recognises the answers of an older server, and of a plan without rulesets.
func hasNoRulesets(err error) bool {
	return github.Status(err) == http.StatusNotFound || github.Status(err) == http.StatusForbidden && strings.Contains(err.Error(), "Upgrade to GitHub")
}

func (f *Forge) addRule(ctx context.Context, r rule, rules *forge.Rules) error {
	switch r.Type {
	case "creation", "deletion", "non_fast_forward", "branch_name_pattern", "copilot_code_review":
		// These forbid nothing that a landing does.
	case "update", "merge_queue":
		rules.Protected = true
	case "required_signatures":
		rules.Signatures = true
	case "required_linear_history":
		addIf(true, &rules.Forbidden, entity.Merge)
	case "pull_request":
		return r.addReviewsTo(rules)
	case "required_status_checks":
		var p struct {
			Checks []struct {
				Context string
				App     int64 `json:"integration_id"`
			} `json:"required_status_checks"`
		}
		if err := json.Unmarshal(r.Parameters, &p); err != nil {
			return err
		}
		for _, c := range p.Checks {
			addIf(true, &rules.Checks, forge.RequiredCheck{Name: c.Context, App: c.App})
		}
	default:
		// GitHub itself refuses what breaks a rule, unless the queue may bypass it.
		var ruleset struct {
			Bypass string `json:"current_user_can_bypass"`
		}
		if err := f.api.Call(ctx, http.MethodGet, fmt.Sprintf("rulesets/%d?includes_parents=true", r.Ruleset), nil, &ruleset); err != nil {
			return err
		}
		addIf(ruleset.Bypass != "never", &rules.Others, "the rule "+r.Type)
	}
	return nil
}

func (r rule) addReviewsTo(rules *forge.Rules) error {
	var p struct {
		Approvals  int               `json:"required_approving_review_count"`
		CodeOwners bool              `json:"require_code_owner_review"`
		Dismisses  bool              `json:"dismiss_stale_reviews_on_push"`
		LastPush   bool              `json:"require_last_push_approval"`
		Threads    bool              `json:"required_review_thread_resolution"`
		Methods    []entity.Strategy `json:"allowed_merge_methods"`
		Teams      []struct {
			Approvals int `json:"minimum_approvals"`
		} `json:"required_reviewers"`
	}
	if err := json.Unmarshal(r.Parameters, &p); err != nil {
		return err
	}
	rules.Protected, rules.Approvals, rules.ResolvedThreads = true, max(rules.Approvals, p.Approvals), rules.ResolvedThreads || p.Threads
	rules.DismissesStale = rules.DismissesStale || p.Dismisses
	addIf(p.CodeOwners, &rules.ReviewRules, codeOwners)
	addIf(p.LastPush, &rules.ReviewRules, lastPush)
	for _, team := range p.Teams {
		// GitHub's verdict on reviews leaves this rule out.
		addIf(team.Approvals > 0, &rules.Others, "the approvals of the required teams")
	}
	for _, s := range []entity.Strategy{entity.Merge, entity.Rebase, entity.Squash} {
		addIf(len(p.Methods) > 0 && !slices.Contains(p.Methods, s), &rules.Forbidden, s)
	}
	return nil
}
