package gitea

import (
	"context"
	"net/url"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// A protection is the whole of a branch's rule. The SDK's type lacks one field.
type protection struct {
	sdk.BranchProtection
	IgnoreStaleApprovals bool `json:"ignore_stale_approvals"`
}

// readBranch returns a branch, and its rule if it has one that the account may read. Only an
// administrator of the repository is told the rule's name.
func (f *Forge) readBranch(ctx context.Context, name string) (*sdk.Branch, *protection, error) {
	branch, _, err := f.account.api(ctx).GetRepoBranch(f.owner, f.name, name)
	if err != nil || branch.EffectiveBranchProtectionName == "" {
		return branch, nil, errs.Outage(err)
	}
	var rule protection
	_, err = f.account.get(ctx, f.path("branch_protections/%s", url.PathEscape(branch.EffectiveBranchProtectionName)), nil, &rule)
	return branch, &rule, errs.Outage(err)
}

// Rules implements [forge.Forge].
//
// Anyone may read how many approvals and which checks a branch needs. Of the settings that are
// hidden from the account, those on reviews are taken to be on. Required signatures and protected
// files need no such guess, since the server holds even the queue's own push to them.
func (f *Forge) Rules(ctx context.Context, name string) (forge.Rules, error) {
	branch, rule, err := f.readBranch(ctx, name)
	if err != nil || !branch.Protected {
		return forge.Rules{}, err
	}
	rules := forge.Rules{Protected: true, Approvals: int(branch.RequiredApprovals), FreshApprovals: true, RequestedReviews: true}
	if rule != nil {
		// The server marks an approval as stale some seconds after it shows the new head.
		rules.FreshApprovals = rule.DismissStaleApprovals || rule.IgnoreStaleApprovals
		rules.RequestedReviews, rules.Signatures = rule.BlockOnOfficialReviewRequests, rule.RequireSignedCommits
	}
	if branch.EnableStatusCheck {
		for _, pattern := range branch.StatusCheckContexts {
			rules.Checks = append(rules.Checks, forge.RequiredCheck{Name: pattern, Glob: true})
		}
		if len(rules.Checks) == 0 {
			rules.Checks = []forge.RequiredCheck{{Name: "*", Glob: true}}
		}
	}
	return rules, nil
}
